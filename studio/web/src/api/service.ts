// The parts of the service's API that the page uses. `server/openapi.json` describes it.

import { session } from "../shell/session";
import { hasStatus, type Options, request, send } from "./client";

export interface Deployment {
  source: string;
  file?: string;
  files?: Record<string, string>;
  params?: Record<string, string>;
  record?: boolean;
}

export interface Plan {
  replaces: boolean;
  kept: string[];
  added: string[];
  reset: { machine: string; reason: string }[];
}

export interface Deployed {
  plan: Plan;
  warnings: string | null;
  version: number;
}

export interface ProgramInfo {
  name: string;
  version: number;
  inputs: string[];
  outputs: string[];
  failure: string | null;
}

export type Program = ProgramInfo & Required<Deployment>;

export interface Percentiles {
  p50_seconds: number;
  p90_seconds: number;
  p99_seconds: number;
  max_seconds: number;
}

export interface StageStatus {
  name: string;
  events: number;
  events_per_second: number;
  latency: Percentiles | null;
  keys: number;
  hot_keys: { key: string; share: number }[];
}

export interface SliceStatus {
  stage: string;
  slice: number;
  role: "primary" | "secondary";
  mode: "active" | "passive" | "rebuilding";
}

export interface NodeStatus {
  name: string;
  state: "up" | "draining" | "apart" | "down";
  load: number;
  slices: SliceStatus[];
}

export interface ProgramStatus {
  name: string;
  version: number;
  failure: string | null;
  now: string | null;
  events: number;
  events_per_second: number;
  outputs: number;
  outputs_per_second: number;
  rejects: Record<string, number>;
  held_events: number;
  keys: number;
  state_bytes: number;
  latency: Percentiles | null;
  stages: StageStatus[];
  nodes: NodeStatus[];
}

export interface ConnectorStatus {
  kind: "source" | "sink";
  name: string;
  address: string;
  messages: number;
  lag: number | null;
  problem: string | null;
}

export interface Status {
  failure: string | null;
  lag_bytes: number;
  lag_seconds: number;
  programs: ProgramStatus[];
  connectors: ConnectorStatus[];
}

export const PROGRAM_NAME = /^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$/;

const root = () => `${session.value?.service}/v1`;
const programAt = (name: string) => `${root()}/programs/${encodeURIComponent(name)}`;

export const getStatus = (program: string, signal: AbortSignal) =>
  request<Status>("GET", `${root()}/status`, { query: { program }, signal });

export const listPrograms = async (signal?: AbortSignal) =>
  (await request<{ programs: ProgramInfo[] }>("GET", `${root()}/programs`, { signal })).programs;

export const getProgram = (name: string, signal?: AbortSignal) => request<Program>("GET", programAt(name), { signal });
export const putProgram = (name: string, options: Options) => request<Deployed>("PUT", programAt(name), options);
export const removeProgram = (name: string) => request("DELETE", programAt(name));

export interface FeedLine {
  id: number;
  json: string;
}

/** Reads server-sent events until `enough` says so. The first has only the id that the feed starts after. */
async function readFeed(path: string, options: Options, enough: (line: FeedLine) => boolean): Promise<FeedLine[]> {
  const reader = (await send("GET", path, options)).body?.pipeThrough(new TextDecoderStream()).getReader();
  const lines: FeedLine[] = [];
  let unfinished = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const blocks = (unfinished + read.value).split("\n\n");
    unfinished = blocks.pop() ?? "";
    for (const block of blocks) {
      const field = (name: string) =>
        block
          .split("\n")
          .find((row) => row.startsWith(name))
          ?.slice(name.length)
          .trim();
      if (field("id:") === undefined) continue;
      const line = { id: Number(field("id:")), json: field("data:") ?? "" };
      lines.push(line);
      if (!enough(line)) continue;
      await reader?.cancel();
      return lines;
    }
  }
  return lines;
}

/** The newest lines of a feed, newest first. To follow it whole could be millions of lines a second. */
export async function latestLines(program: string, feed: "outputs" | "rejects", most: number, signal: AbortSignal) {
  const path = `${programAt(program)}/${feed}`;
  const last = (await readFeed(path, { signal }, () => true))[0]?.id ?? 0;
  if (last === 0) return [];
  const readFrom = (query: Options["query"]) => readFeed(path, { query, signal }, ({ id }) => id >= last);
  const lines = await readFrom({ after: Math.max(0, last - most) }).catch((error) => {
    if (hasStatus(error, 410)) return readFrom({ from: "start" });
    throw error;
  });
  return lines.filter(({ json }) => json).reverse();
}
