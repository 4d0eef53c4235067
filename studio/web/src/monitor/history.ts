// The service gives only the present, so the plots are of what this page has seen.

import type { ProgramStatus, Status } from "../api/service";

const KEPT_SECONDS = 300;
/** A longer silence is a gap in the line: the page was elsewhere. */
const GAP_SECONDS = 10;

export interface Reading {
  time: number;
  status?: Status;
  program?: ProgramStatus;
}

let kept: { of: string; readings: Reading[] } = { of: "", readings: [] };

export function record(of: string, status: Status, program: ProgramStatus): Reading[] {
  const time = Date.now() / 1000;
  const readings =
    kept.of === of ? kept.readings.filter((old) => old.time > time - KEPT_SECONDS && old.time < time) : [];
  const last = readings.at(-1);
  if (last && time - last.time > GAP_SECONDS) readings.push({ time: last.time + 1 });
  kept = { of, readings: [...readings, { time, status, program }] };
  return kept.readings;
}
