// The debugger's routes. A session is one run of a program on a sample, recorded whole, so that the page can look at
// any part of it. Events, keys and variables come as JSON text, because an `int` may not fit a JavaScript number.

/** POST /studio/debug, which answers at once with a `Session` that is still running. */
export interface StartRequest {
  /** The program's path, and its text as the editor has it. */
  path: string;
  text: string;
  /** A sample with no `input` feeds the only input, or all of them by each record's `stream` field. */
  samples: { path: string; input?: string | null }[];
  /** A duration by which the clock runs on after the sample, such as "5m". */
  until?: string | null;
}

/** GET /studio/debug/{id}. Every other route works on what has run so far. DELETE ends the session. */
export interface Session {
  id: string;
  running: boolean;
  /** Why the run ended before the sample did: a failure, or a limit. */
  stopped: string | null;
  /** Steps are numbered from 0. Each input event is one, as is each instant with timers due, and the end. */
  steps: number;
  events: number;
  rejects: number;
  streams: Stream[];
  nodes: Node[];
}

/** Routes name a stream or a node by its position in the session's list. */
export interface Stream {
  /** The name of its input or output, or else of the node that makes it. */
  name: string;
  kind: "input" | "inner" | "output";
  /** The node that makes it. */
  node: number | null;
  fields: { name: string; type: string; numeric: boolean }[];
  events: number;
}

export interface Node {
  /** The stage's name, as the graph and the monitor have it. */
  name: string;
  /** Whether it keeps instances. */
  stateful: boolean;
  keyed: boolean;
  states: string[];
}

/** GET /studio/debug/{id}/events?stream&offset&limit&key&step. With `step`, the page starts at that step's first event. */
export interface Page<Row> {
  total: number;
  offset: number;
  /** At most 500. */
  rows: Row[];
}

export interface Event {
  stream: number;
  /** Its position in the stream. */
  index: number;
  step: number;
  /** Null if the stream has a single key. */
  key: string | null;
  /** Each field as plain text. */
  cells: string[];
  json: string;
}

/** GET /studio/debug/{id}/rejects?offset&limit gives a `Page<Reject>`. */
export interface Reject {
  /** The step of a fault, or the step after a record that was left out. */
  step: number;
  kind: string;
  place: string;
  cause: string;
  record: string | null;
}

/** GET /studio/debug/{id}/plot?stream&field&key&buckets. Without a `field` there are only counts. */
export interface Plot {
  /** Where each bucket starts, in seconds since 1970. The buckets span the whole run, for every stream. */
  times: number[];
  /** The first step of each bucket. */
  steps: number[];
  counts: number[];
  min: (number | null)[];
  mean: (number | null)[];
  max: (number | null)[];
}

/** GET /studio/debug/{id}/step?step&node&key&offset. `node` and `key` narrow the turns; 50 are given at a time. */
export interface Step {
  step: number;
  now: string;
  kind: "event" | "timers" | "end";
  /** The input event. */
  event: Event | null;
  total: number;
  turns: Turn[];
}

/** One key of one node handles one cause. */
export interface Turn {
  step: number;
  now: string;
  node: number;
  key: string | null;
  cause: "event" | "shared" | "timers" | "end";
  event: Event | null;
  /** The transitions that were tried, in order. Those that come after one that was taken are not tried. */
  tried: Tried[];
  /** Null where the key has no instance. */
  before: Instance | null;
  after: Instance | null;
  /** The first 20 events that it gave. */
  emitted: Event[];
  faults: string[];
}

export interface Tried {
  /** Its position among the machine's transitions, as they are written. */
  transition: number;
  /** Such as "on charge", "after" or "when". */
  trigger: string;
  /** Library code has the line of the call. */
  file: string;
  line: number;
  /** Null if it has no guard, or the guard faulted. */
  guard: boolean | null;
  /** What the guard compared, such as "3 >= 5". For a pattern, these are the guards of its steps. */
  comparisons: { line: number; text: string; holds: boolean }[];
  taken: boolean;
  from: string;
  /** A state or "done", or null if it stays. */
  to: string | null;
}

export interface Instance {
  state: string;
  /** A long value is cut short. */
  variables: { name: string; value: string; shared: boolean }[];
  timers: { transition: number; line: number; deadline: string }[];
}

/** Every part that is given must match. `state` is a state of `node` being entered, or "done". */
export interface Breakpoint {
  node?: number | null;
  state?: string | null;
  /** As in an `Event`, or only its values, separated by commas: `alice`. The same holds wherever a key is sent. */
  key?: string | null;
  /** An event on this stream. */
  stream?: number | null;
}

/** POST /studio/debug/{id}/seek gives the nearest step beyond `from` at which a breakpoint matches. */
export interface SeekRequest {
  /** Null starts before the first step, or after the last. */
  from: number | null;
  backwards: boolean;
  breakpoints: Breakpoint[];
}

export interface Found {
  step: number | null;
  breakpoint: number | null;
}

/** GET /studio/debug/{id}/keys?search gives up to 50 of these, the busiest first. */
export interface KeyCount {
  key: string;
  turns: number;
}

/** GET /studio/debug/{id}/turns?key&node&offset&limit gives a key's history as a `Page<Turn>`, 50 at a time. */

/** GET /studio/debug/{id}/why?key: what each node did with a key. */
export interface Why {
  key: string;
  /** A sentence or two on where its events stopped. */
  verdict: string;
  nodes: {
    node: number;
    events: number;
    /** Events for which no transition applied. */
    ignored: number;
    faults: number;
    emitted: number;
    last: Turn;
  }[];
}

/** GET /studio/debug/{id}/causes?stream&index: the input events that an event depends on. */
export interface Causes {
  event: Event;
  /** Whether running only these inputs gives the same event. */
  reproduces: boolean;
  /** Whether none of them can be left out. */
  minimal: boolean;
  total: number;
  /** The last 500. */
  inputs: Event[];
  /** The turns that carried it, from the first node to the one that gave it. */
  path: Turn[];
}

/**
 * GET /studio/debug/{id}/test?name with `stream` and `index`, or `key`, or `step` (everything up to it): a `test` block
 * that sends those events and expects what they give. It has been run, and passes.
 */
export interface TestBlock {
  text: string;
}
