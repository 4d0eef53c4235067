import type { ComponentChildren } from "preact";
import type { ProgramStatus, Status } from "../api/service";
import { bytes, compact, count, plural, seconds } from "../ui/format";
import { Plot, type Series } from "../ui/Plot";
import type { Reading } from "./history";

/** The plots are at least this wide, so that the first readings do not fill them. */
const SPAN_SECONDS = 30;

function Figure({
  title,
  value,
  note,
  alarming,
  children,
}: {
  title: string;
  value: string;
  note: string;
  alarming?: boolean;
  children?: ComponentChildren;
}) {
  return (
    <section class="card figure" aria-label={title}>
      <h3>{title}</h3>
      <p>
        <strong class={alarming ? "error" : ""}>{value}</strong> <span class="muted">{note}</span>
      </p>
      {children}
    </section>
  );
}

export function Figures({
  status,
  program,
  readings,
}: {
  status: Status;
  program: ProgramStatus;
  readings: Reading[];
}) {
  const start = (readings.at(-1)?.time ?? 0) - SPAN_SECONDS;
  const shown: Reading[] = (readings[0]?.time ?? 0) > start ? [{ time: start }, ...readings] : readings;
  const times = shown.map(({ time }) => time);
  const line = (
    label: string,
    colour: string,
    look: Series["look"],
    value: (reading: Reading) => number | undefined,
  ) => ({
    label,
    colour,
    look,
    values: shown.map((reading) => value(reading) ?? null),
  });
  const rejects = Object.entries(program.rejects).filter(([, number]) => number > 0);
  const rejected = rejects.reduce((sum, [, number]) => sum + number, 0);
  const { latency } = program;
  return (
    <div class="figures">
      <Figure
        title="Throughput"
        value={compact(program.events_per_second)}
        note={`events/s in, ${compact(program.outputs_per_second)} out`}
      >
        <Plot
          label="Throughput over time"
          times={times}
          series={[
            line("in", "accent", "area", (at) => at.program?.events_per_second),
            line("out", "good", "area", (at) => at.program?.outputs_per_second),
          ]}
          format={compact}
          fromZero
        />
      </Figure>
      <Figure
        title="Latency"
        value={latency ? seconds(latency.p50_seconds) : "–"}
        note={latency ? `median, ${seconds(latency.p99_seconds)} at p99` : "no recent events"}
      >
        <Plot
          label="Latency over time"
          times={times}
          series={[
            line("p50", "violet", "area", (at) => at.program?.latency?.p50_seconds),
            line("p99", "violet", "faint", (at) => at.program?.latency?.p99_seconds),
          ]}
          format={seconds}
          fromZero
        />
      </Figure>
      <div class="small-figures">
        <Figure title="Events" value={count(program.events)} note={`gave ${plural(program.outputs, "output")}`} />
        <Figure
          title="Lag"
          value={seconds(status.lag_seconds)}
          note={`${bytes(status.lag_bytes)} waiting, ${count(program.held_events)} held`}
        />
        <Figure title="State" value={bytes(program.state_bytes)} note={`in ${plural(program.keys, "key")}`} />
        <Figure
          title="Rejects"
          value={count(rejected)}
          alarming={rejected > 0}
          note={rejects.map(([kind, number]) => `${compact(number)} ${kind}`).join(", ")}
        />
      </div>
    </div>
  );
}
