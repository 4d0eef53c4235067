// One stream, or the rejects: a plot over time, and the table.

import { useMemo, useState } from "preact/hooks";
import type { Event, Page, Plot as PlotData, Reject, Session, Stream } from "../api/debug";
import { Button } from "../ui/Button";
import { Options } from "../ui/Field";
import { compact, count, moment, plural, shortKey } from "../ui/format";
import { Badge, Problem } from "../ui/Notice";
import { Plot, type Series } from "../ui/Plot";
import { Prose } from "../ui/Prose";
import { useLoad } from "../ui/useLoad";
import { PagedTable } from "./PagedTable";
import { ask, explained, goTo, hasBreakpoint, key, step, toggleBreakpoint } from "./run";

const BUCKETS = 120;

const precise = (value: number) => (Math.abs(value) >= 1e5 ? compact(value) : `${Number(value.toPrecision(5))}`);

function seriesOf(data: PlotData | undefined, field: string): Series[] {
  if (!field) return [{ label: "events", colour: "accent", look: "bars", values: data?.counts ?? [] }];
  return (["min", "mean", "max"] as const).map((label) => ({
    label,
    colour: "accent",
    look: label === "mean" ? "line" : "faint",
    values: data?.[label] ?? [],
  }));
}

interface Scope {
  stream: number;
  key: string | null;
}

function StreamPlot({ scope, field, revision }: { scope: Scope; field: string; revision: number }) {
  const query = { ...scope, field: field || null, buckets: BUCKETS };
  const { value: data, error } = useLoad([query, revision], (signal) => ask<PlotData>("plot", query, signal));
  if (error) return <Problem error={error} />;
  const bucket = data?.steps.findLastIndex((first) => first <= step.value) ?? -1;
  return (
    <Plot
      label={field ? `${field} over time` : "Events over time"}
      times={data?.times ?? []}
      series={seriesOf(data, field)}
      format={(value) => (field || Number.isInteger(value) ? precise(value) : "")}
      fromZero={!field}
      mark={data?.times[bucket]}
      onPick={(index) => goTo(data?.steps[index] ?? 0)}
    />
  );
}

export function Events({ session, index, stream }: { session: Session; index: number; stream: Stream }) {
  const [field, setField] = useState("");

  const scope = { stream: index, key: key.value || null };
  const revision = session.running ? stream.events : -1;
  const { value: place } = useLoad([scope, step.value], (signal) =>
    ask<Page<Event>>("events", { ...scope, step: step.value, limit: 1 }, signal),
  );
  // biome-ignore lint/correctness/useExhaustiveDependencies: a row that was clicked is already in view
  const reveal = useMemo(() => {
    const clicked = explained.value?.stream === index && explained.value.step === step.value;
    return place && !clicked ? { index: place.offset } : undefined;
  }, [place]);
  const numeric = stream.fields.filter((each) => each.numeric).map(({ name }) => name);

  function pick(event: Event) {
    goTo(event.step, { node: stream.node, key: event.key });
    if (stream.kind !== "input") explained.value = event;
  }
  const cells = (event: Event) => [
    count(event.step),
    ...event.cells.map((cell, column) => (stream.fields[column]?.type.match(/^time\??$/) ? moment(cell) : cell)),
  ];
  return (
    <>
      <header class="bar">
        <h2 class="mono cut">{stream.name}</h2>
        <span class="muted">{plural(stream.events, "event")}</span>
        {scope.key && <Badge tone="accent">only {shortKey(scope.key)}</Badge>}
        <span class="spacer" />
        <select aria-label="Plot" value={field} onChange={(event) => setField(event.currentTarget.value)}>
          <Options
            choices={[["", "Plot events"], ...numeric.map((name): [string, string] => [name, `Plot ${name}`])]}
          />
        </select>
        <Button
          icon="dot"
          label="Break on this stream"
          pressed={hasBreakpoint({ stream: stream.name })}
          onClick={() => toggleBreakpoint({ stream: stream.name })}
        />
      </header>
      <StreamPlot scope={scope} field={field} revision={session.running ? session.steps : -1} />
      <PagedTable<Event>
        key={scope.key}
        label={`Events of ${stream.name}`}
        columns={[
          { name: "step", numeric: true },
          ...stream.fields.map(({ name, type, numeric }) => ({ name, hint: type, numeric })),
        ]}
        revision={revision}
        load={(offset, limit, signal) => ask("events", { ...scope, offset, limit }, signal)}
        cells={cells}
        isCurrent={(event) =>
          event.step === step.value &&
          (explained.value?.stream !== index ||
            explained.value.step !== event.step ||
            explained.value.index === event.index)
        }
        reveal={reveal}
        empty={
          session.running
            ? "Nothing yet."
            : scope.key
              ? "This key has no event here."
              : "This stream has no events. Pick a key to see why."
        }
        onPick={pick}
      />
    </>
  );
}

export function Rejects({ session }: { session: Session }) {
  const [picked, setPicked] = useState<Reject>();
  return (
    <>
      <header class="bar">
        <h2 class="mono">rejects</h2>
        <span class="muted">{plural(session.rejects, "record")}</span>
      </header>
      <PagedTable<Reject>
        label="Rejects"
        columns={[
          { name: "step", numeric: true },
          { name: "kind" },
          { name: "place" },
          { name: "cause" },
          { name: "record" },
        ]}
        revision={session.rejects}
        load={(offset, limit, signal) => ask("rejects", { offset, limit }, signal)}
        cells={({ step, kind, place, cause, record }) => [count(step), kind, place, cause, record ?? ""]}
        isCurrent={(reject) => JSON.stringify(reject) === JSON.stringify(picked)}
        empty="Nothing was rejected."
        onPick={(reject) => {
          setPicked(reject);
          goTo(reject.step);
        }}
      />
      {picked && (
        <section class="reject stack" aria-label="Reject">
          <code class="muted">{picked.place}</code>
          <Prose text={picked.cause} />
          {picked.record && <pre class="listing">{picked.record}</pre>}
        </section>
      )}
    </>
  );
}
