// The debugger's state: one recorded run, and the place in it that is being looked at.

import { batch, computed, signal } from "@preact/signals";
import { get, type Options, post, request } from "../api/client";
import type { Breakpoint, Event, Found, SeekRequest, Session, StartRequest } from "../api/debug";
import type { Analysis } from "../api/studio";
import { analysis } from "../editor/analysis";
import { source } from "../editor/buffers";
import { notify } from "../ui/Notice";
import { messageOf } from "../ui/useAction";
import { samples } from "./samples";

const POLL_MS = 250;

export const until = signal("");
export const wanted = computed<StartRequest>(() => ({
  ...source.value,
  samples: samples.value,
  until: until.value || null,
}));

export const run = signal<Session | undefined>(undefined);
/** What the run was started from. The editor may have moved on. */
export const origin = signal<{ request: StartRequest; analysis: Analysis | undefined } | undefined>(undefined);
export const runError = signal<string | undefined>(undefined);

export const step = signal(0);
export const stream = signal<number | "rejects">(0);
export const key = signal("");
/** The event whose causes are shown. */
export const explained = signal<Event | undefined>(undefined);
/** Which of the step's turns to show first. */
export const focus = signal<{ node?: number | null; key?: string | null; state?: string | null }>({});

/** By name, because positions change with the program and breakpoints outlast a run. */
export interface NamedBreakpoint {
  node?: string;
  state?: string;
  key?: string;
  stream?: string;
}

export const breakpoints = signal<NamedBreakpoint[]>([]);

export const ask = <T>(route: string, query: Options["query"], signal?: AbortSignal) =>
  get<T>(`/studio/debug/${run.value?.id}/${route}`, query, signal);

export const nodeName = (node: number | null) => run.value?.nodes[node ?? -1]?.name ?? "";
export const streamName = (index: number) => run.value?.streams[index]?.name ?? "";

/** The compiled program calls each output of a machine by the machine's name. The source tells them apart. */
function withOutputNames(session: Session): Session {
  const streams = [...session.streams];
  for (const { name: machine, title, outputs } of origin.value?.analysis?.graph.nodes ?? []) {
    for (const { name, stream } of outputs) {
      const found = streams[stream ?? -1];
      if (name && stream !== null && found?.kind === "inner")
        streams[stream] = { ...found, name: `${machine ?? title}.${name}` };
    }
  }
  return { ...session, streams };
}

function begin(session: Session, before: Session | undefined) {
  const shown = stream.value === "rejects" ? undefined : before?.streams[stream.value];
  const same = session.streams.findIndex(({ name, kind }) => name === shown?.name && kind === shown.kind);
  run.value = session;
  stream.value =
    same >= 0
      ? same
      : Math.max(
          0,
          session.streams.findIndex(({ kind }) => kind === "output"),
        );
  explained.value = undefined;
  goTo(0);
}

export async function start() {
  const started = { request: wanted.value, analysis: analysis.value };
  const before = run.value;
  const isOvertaken = () => origin.value !== started;
  const end = (session: Session) => request("DELETE", `/studio/debug/${session.id}`).catch(() => undefined);
  batch(() => {
    if (origin.value?.request.path !== started.request.path) [key.value, breakpoints.value] = ["", []];
    origin.value = started;
    run.value = runError.value = undefined;
  });
  try {
    if (before) await end(before);
    let session = await post<Session>("/studio/debug", started.request);
    if (isOvertaken()) return void end(session);
    batch(() => begin(withOutputNames(session), before));
    for (let wait = 20; session.running; wait = Math.min(2 * wait, POLL_MS)) {
      await new Promise((resolve) => setTimeout(resolve, wait));
      if (isOvertaken()) return;
      session = await get<Session>(`/studio/debug/${session.id}`);
      if (!isOvertaken()) run.value = withOutputNames(session);
    }
  } catch (error) {
    if (!isOvertaken()) runError.value = messageOf(error);
  }
}

export function goTo(to: number, on: typeof focus.value = {}) {
  batch(() => {
    step.value = Math.max(0, Math.min(to, (run.value?.steps ?? 0) - 1));
    focus.value = on;
  });
}

export function pickKey(picked: string) {
  batch(() => {
    key.value = picked;
    explained.value = undefined;
  });
}

/** Undefined if this run has no such node, state or stream. */
export function resolve({ node, state, key, stream }: NamedBreakpoint): Breakpoint | undefined {
  const position = (list: { name: string }[] = [], wanted?: string) =>
    wanted === undefined ? null : list.findLastIndex(({ name }) => name === wanted);
  const found = { node: position(run.value?.nodes, node), stream: position(run.value?.streams, stream), state, key };
  const hasState =
    state === undefined || state === "done" || run.value?.nodes[found.node ?? -1]?.states.includes(state);
  return found.node === -1 || found.stream === -1 || !hasState ? undefined : found;
}

const isSame = (a: NamedBreakpoint, b: NamedBreakpoint) => JSON.stringify(a) === JSON.stringify(b);

export const hasBreakpoint = (wanted: NamedBreakpoint) => breakpoints.value.some((each) => isSame(each, wanted));

export function toggleBreakpoint(wanted: NamedBreakpoint) {
  const all = breakpoints.value;
  breakpoints.value = hasBreakpoint(wanted) ? all.filter((each) => !isSame(each, wanted)) : [...all, wanted];
}

async function seek(backwards: boolean, among: Breakpoint[], otherwise: string) {
  const body: SeekRequest = { from: step.value, backwards, breakpoints: among };
  const found = await post<Found>(`/studio/debug/${run.value?.id}/seek`, body);
  if (found.step === null) return notify(`${otherwise} ${backwards ? "before" : "after"} this step.`);
  const hit = among[found.breakpoint ?? 0];
  goTo(found.step, { ...hit, node: hit?.node ?? run.value?.streams[hit?.stream ?? -1]?.node });
}

/** With a key picked, a step is the next one of that key. */
export async function stepBy(by: 1 | -1) {
  if (key.value) await seek(by < 0, [{ key: key.value }], "The key does nothing");
  else goTo(step.value + by);
}

/** With no breakpoint set, it stops at each output. */
export function continueTo(by: 1 | -1) {
  const set = breakpoints.value.flatMap((each) => resolve(each) ?? []);
  const outputs = run.value?.streams.flatMap(({ kind }, stream) => (kind === "output" ? [{ stream }] : [])) ?? [];
  return set.length > 0 ? seek(by < 0, set, "No breakpoint matches") : seek(by < 0, outputs, "There is no output");
}
