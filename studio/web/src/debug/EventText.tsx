import type { Event, Turn } from "../api/debug";
import { moment } from "../ui/format";
import { run } from "./run";

/** An event's fields on one line. Its time is left out if it is `now`, which is shown beside it. */
export function EventText({ event, now }: { event: Event; now?: string }) {
  const stream = run.value?.streams[event.stream];
  return (
    <code class="event" title={event.json}>
      <b>{stream?.name}</b>
      {event.cells.map((cell, index) => {
        const { name, type } = stream?.fields[index] ?? {};
        if (name === "time" && type === "time")
          return (
            cell !== now && (
              <span key={name} class="muted">
                {" "}
                {moment(cell).slice(11)}
              </span>
            )
          );
        return (
          <span key={name}>
            <span class="muted"> {name}:</span>&nbsp;{cell}
          </span>
        );
      })}
    </code>
  );
}

/** What a turn came to, in a few words. */
export function outcomeOf({ tried, faults, emitted, before, after }: Turn): string {
  if (faults.length > 0) return "fault";
  const taken = tried.filter((each) => each.taken);
  if (taken.length === 0) {
    const failed = tried.flatMap(({ comparisons }) => comparisons).filter(({ holds }) => !holds);
    if (failed.length > 0) return `ignored: not ${failed.map(({ text }) => text).join("; not ")}`;
    if (tried.length > 0) return "ignored: no guard held";
    return emitted.length > 0 ? "passed on" : "no transition";
  }
  const to = taken.findLast((each) => each.to !== null)?.to;
  const move = to ? `${taken[0]?.from} → ${to}` : before || after ? "stayed" : "";
  return [move, emitted.length > 0 && "emitted"].filter(Boolean).join(", ");
}
