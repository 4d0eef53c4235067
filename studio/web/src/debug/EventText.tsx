import type { Event, Turn } from "../api/debug";
import { moment, readable } from "../ui/format";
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

/** A `by` that only gave an event its key. There is nothing to learn from it. */
export const isRoutine = (turn: Turn) => turn.tried.length === 0 && turn.faults.length === 0 && turn.emitted.length > 0;

/** Leaves the routine turns out, unless there are no others. */
export const telling = (turns: Turn[]) => (turns.every(isRoutine) ? turns : turns.filter((turn) => !isRoutine(turn)));

/** What a turn came to, in a few words. */
export function outcomeOf({ tried, faults, emitted, before, after }: Turn): string {
  if (faults.length > 0) return "fault";
  const taken = tried.filter((each) => each.taken);
  if (taken.length === 0) {
    const failed = tried.flatMap(({ comparisons }) => comparisons).filter(({ holds }) => !holds);
    if (failed.length > 0) return `ignored: not ${failed.map(({ text }) => readable(text)).join("; not ")}`;
    if (tried.length > 0) return "ignored: no guard held";
    return emitted.length > 0 ? "passed on" : "no transition";
  }
  const to = taken.findLast((each) => each.to !== null)?.to;
  const move = to ? `${taken[0]?.from} → ${to}` : after ? "stayed" : before ? "freed" : "";
  return [move, emitted.length > 0 && "emitted"].filter(Boolean).join(", ");
}
