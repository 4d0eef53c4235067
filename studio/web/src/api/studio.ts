// The routes under /studio, as `studio/src` serves them.
//
// The page is at `/`, and its files at `/assets/NAME`. `tappet studio` prints `http://HOST:PORT/#token=TOKEN`.
// Every route below needs `Authorization: Bearer TOKEN`; under `tappet serve` it is the client's own token,
// or none if the service needs none. Bodies and answers are JSON unless said otherwise.
//
// The page runs under this policy:
//   default-src 'none'; script-src 'self'; style-src 'self' 'nonce-N'; img-src 'self' data:; font-src 'self';
//   connect-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'
// Each `__NONCE__` in index.html is replaced by N.

/** The body of every answer whose status is 400 or more, as in the service's API. */
export interface Refusal {
  error: { code: string; message: string };
}

// The session

/** GET /studio/session */
export interface Session {
  /** Under `serve` there are no file routes, and no target, load or group routes. */
  mode: "studio" | "serve";
  version: string;
  /** The folder's own name, for the title. */
  folder: string | null;
  /** The path of the program that the command named. It may not exist yet. */
  program: string | null;
  /** What goes before each path of the service's API: `/service`, or nothing under `serve`. */
  service: string;
  /** Whether `--group` was given. */
  group: boolean;
  limits: { program_bytes: number; sample_bytes: number };
}

// Files. A path is relative to the folder, with `/` between its parts.

export interface FileEntry {
  path: string;
  kind: "program" | "sample";
  bytes: number;
}

/** GET /studio/files. Under `serve` it lists only the client's uploaded samples. */
export interface Listing {
  files: FileEntry[];
  /** Whether there were more than are listed. */
  cut_short: boolean;
}

/** GET /studio/file?path=PATH, for a `.flow` file. 404 if there is none. */
export interface FileText {
  text: string;
  /** A hash of the bytes on disk. */
  version: string;
}

/** PUT /studio/file?path=PATH gives `Saved`, or 409 if the file on disk is not at `version`. */
export interface Save {
  text: string;
  /** The version that was read, or null to create the file. */
  version: string | null;
}

export interface Saved {
  version: string;
}

/**
 * POST /studio/samples?name=NAME, with the file's bytes as the body, keeps it in `samples/`. A name that
 * other bytes already have gets a number. DELETE /studio/samples?path=PATH drops an upload, only under `serve`.
 * POST /studio/infer?path=PATH gives the same for a sample that is already there.
 */
export interface Sample {
  path: string;
  bytes: number;
  /** The `event` and `input` declarations that fit it, for the edit `add_declarations`. */
  declaration: string | null;
  /** Why there is no declaration. */
  problem: string | null;
}

// Analysis. Every offset counts UTF-16 units of the `text` that was sent.

/** A program as it stands in the editor, saved or not. */
export interface Source {
  path: string;
  text: string;
  /** Texts for `use`, by path, which come before the folder's. Under `serve` there are no others. */
  files?: Record<string, string>;
  /** Overrides of `param`s. */
  params?: Record<string, string>;
}

export interface Range {
  from: number;
  to: number;
}

/** A range in some file. `file` is null for the text that was sent. */
export interface Location extends Range {
  file: string | null;
  /** From 1. */
  line: number;
}

/** POST /studio/analyse, with a `Source`. It is 200 whatever the text. */
export interface Analysis {
  /** Whether there are no errors. */
  ok: boolean;
  diagnostics: Diagnostic[];
  /** Drawn from the syntax, so it is there despite errors. Types and stages are then partly missing. */
  graph: Graph;
  /** The machines and patterns of the text and of its used files, and the library's that it uses. */
  machines: Machine[];
  palette: PaletteEntry[];
  /** The names of the `event` types in scope. */
  events: string[];
}

/** A mistake in a used file has the range of the `use`, and its own place in `related`. */
export interface Diagnostic extends Range {
  severity: "error" | "warning";
  title: string;
  /** What is said of the range itself. It may be empty. */
  label: string;
  notes: string[];
  hint: string | null;
  related: (Location & { message: string })[];
  /** The replacement that the hint suggests. */
  fix: TextEdit | null;
}

export interface Graph {
  nodes: GraphNode[];
  edges: GraphEdge[];
}

export interface GraphNode {
  /** `input:trades`, `output:volume`, or `volume/2` for that declaration's third step. */
  id: string;
  /** An `operator` is the library's or a reusable pipe. */
  kind: "input" | "output" | "by" | "operator" | "machine" | "pattern";
  /** The input's or output's name, or what is called: `filter`, `by`, `Overheat`. */
  title: string;
  /** The rest on one line: the event type, or the arguments that are not streams. */
  detail: string;
  /** The `let` whose last step this is. */
  name: string | null;
  range: Range;
  /** The streams that it reads. An output has one, called `stream`. */
  ports: string[];
  /** The streams that it makes. An output passes its stream on. */
  outputs: NodeOutput[];
  /** The parameters that are not streams. `value` is the source text, or null if the default applies. */
  arguments: (Parameter & { value: string | null })[];
  /** The compiled stages that it became, as the debugger and the monitor name them. */
  stages: string[];
  /** The `id` of its state diagram in `machines`. */
  machine: string | null;
}

export interface NodeOutput {
  /** Null unless the machine names its outputs. */
  name: string | null;
  /** The compiled stream's number, its fields (up to 256) and its key's. They are null and empty after an error. */
  stream: number | null;
  fields: Field[];
  key: Field[];
}

export interface Field {
  name: string;
  type: string;
}

/** A stream, by the node that makes it. */
export interface StreamRef {
  node: string;
  output?: string | null;
}

export interface GraphEdge {
  from: StreamRef;
  to: string;
  port: string;
  shared: boolean;
}

export interface Machine {
  /** Its name, after `FILE:` if it is in another file. */
  id: string;
  name: string;
  /** A pattern's states are its steps. */
  kind: "machine" | "pattern";
  location: Location;
  /** Whether states and transitions can be added: it is a machine in the text that was sent. */
  editable: boolean;
  /** Its stream parameters, which `on` can name. */
  streams: string[];
  variables: string[];
  /** An instance starts in the first. A machine that declares none has one, `Start`, without a range. */
  states: { name: string; range: Range | null }[];
  /** In written order, which for a machine is that of its compiled transitions. Ranges are in `location.file`. */
  transitions: Transition[];
}

export interface Transition {
  /** Null if it applies in every state. */
  from: string | null;
  /** A state, `done`, or null if it stays. */
  to: string | null;
  /** `on reading`, `after 5m`, `at until`, `on end`, `when` or `always`. */
  trigger: string;
  guard: string | null;
  /** The source between the braces. */
  action: string | null;
  emits: boolean;
  range: Range;
}

export interface PaletteEntry {
  name: string;
  kind: "by" | "operator" | "machine" | "pattern";
  /** `library`, `program`, or a used file's path. */
  origin: string;
  /** A heading: `Streams`, `Windows`, `Joins`, `This program`, or the used file's path. */
  group: string;
  signature: string;
  doc: string;
  parameters: Parameter[];
}

export interface Parameter {
  name: string;
  /** A `function` is written with a leading dot, as in `.price > 0`. */
  kind: "stream" | "function" | "summary" | "value";
  /** As declared: `duration`, `fn -> bool`, `Reading`. */
  type: string;
  default: string | null;
  /** A value to show as a placeholder. */
  example: string;
}

/** POST /studio/complete, /studio/hover and /studio/definition take this. */
export interface Position extends Source {
  offset: number;
}

/** From /studio/complete. An item replaces the text from `from` to the offset. They are not filtered by it. */
export interface Completions {
  from: number;
  items: Completion[];
}

export interface Completion {
  label: string;
  kind: "keyword" | "type" | "stream" | "operator" | "function" | "field" | "state" | "variable";
  /** Its type or signature. */
  detail: string;
  doc: string;
}

/** From /studio/hover, or null. /studio/definition gives a `Definition` or null. */
export interface Hover extends Range {
  /** In the language: a signature, or `name: type`. */
  code: string;
  /** Plain text, in which `backticks` mark code. */
  doc: string;
}

export interface Definition extends Location {
  /** The whole file, if it is the library's and so cannot be opened. */
  library_text: string | null;
}

/** Edits are in order and do not overlap. All their offsets are in the text that was sent. */
export interface TextEdit extends Range {
  insert: string;
}

/**
 * From POST /studio/format, with a `Source`, and POST /studio/edit, with a `Source` and `edit: Edit`.
 * They are 422 if the edit cannot be made, or would not parse. It may still leave a type error.
 */
export interface Edited {
  edits: TextEdit[];
  /** The node that was added or changed, by its id in the new text. */
  node: string | null;
}

/** Values are source text. An empty one leaves the parameter to its default. */
export type Arguments = Record<string, string>;

/** A step that a second one is to read moves into a `let`. That renames its stages, which a deployment then resets. */
export type Edit =
  /** Whole declarations, such as a sample's. Names that are taken get a number. */
  | { kind: "add_declarations"; text: string }
  /** With `fields`, it declares the event too. */
  | { kind: "add_input"; name: string; event: string; fields?: Field[] }
  | { kind: "add_output"; name: string; from: StreamRef }
  /**
   * `from` feeds its first stream parameter, and `streams` the others; `merge` takes any names there.
   * It goes into the pipe, so that what read `from` now reads it. With `branch`, or after an input or one of
   * several outputs, it starts a new `let` instead, called `name` or else something free.
   */
  | {
      kind: "add_operator";
      operator: string;
      from: StreamRef;
      streams?: Record<string, StreamRef>;
      arguments: Arguments;
      branch?: boolean;
      name?: string;
    }
  /** Parameters that are left out stay as they are. */
  | { kind: "set_arguments"; node: string; arguments: Arguments }
  /** Steps that fed the port are kept as a `let`. A `merge` gets one more stream if the port is new. */
  | { kind: "connect"; from: StreamRef; to: string; port: string }
  /** Drops one of a `merge`'s streams. Any other port must read something. */
  | { kind: "disconnect"; to: string; port: string }
  /** What read a step then reads its first stream. An output's steps stay. An input must be unread. */
  | { kind: "remove"; node: string }
  /** `parameters` is source text, such as `reading: Reading, limit: float = 90.0`. */
  | { kind: "add_machine"; name: string; parameters: string; state: string }
  | { kind: "add_state"; machine: string; name: string }
  /** It takes the transitions that lead there with it. */
  | { kind: "remove_state"; machine: string; name: string }
  | ({ kind: "add_transition"; machine: string; from: string | null } & TransitionText)
  | ({ kind: "set_transition"; machine: string; index: number } & TransitionText)
  | { kind: "remove_transition"; machine: string; index: number };

export type TransitionText = Pick<Transition, "to" | "trigger" | "guard" | "action">;

/** POST /studio/test, with a `Source`, runs its `test` blocks. 422 if it does not compile. */
export interface TestResults {
  tests: { name: string; range: Range | null; failure: string | null }[];
}

// Deploying and monitoring go through the service's own API, at `session.service`, with the same token.
// POST /studio/deployment, with a `Source`, gives the body that the API takes to deploy it, used files included.

/**
 * GET /studio/target. PUT /studio/target, with a `TargetChoice`, gives it too, once the new target answers.
 * Leaving the embedded service or the local cluster stops it, and drops its programs.
 */
export interface Target {
  kind: "embedded" | "cluster" | "remote";
  /** The address that `--server` gave, whether or not it is the target now. */
  remote: string | null;
  /** The local cluster's. POST /studio/nodes/NAME/kill and /studio/nodes/NAME/start give the `Target`. */
  nodes: { name: string; up: boolean; pid: number | null }[];
  load: Load | null;
}

export type TargetChoice = { kind: "embedded" | "remote" } | { kind: "cluster"; nodes: number };

/**
 * PUT /studio/load replays samples in a loop, each event with the time at which it is sent, and gives the `Target`.
 * PATCH /studio/load, with only `rate`, changes the pace. DELETE /studio/load stops it. Not for a remote target.
 */
export interface LoadChoice {
  /** The deployed program, which says how to read the samples. */
  source: Source;
  /** As `--input` takes them: a sample with no `input` feeds the only one, or goes by its `stream` field. */
  samples: { path: string; input?: string | null }[];
  /** Events a second, from 1 to 1,000,000. */
  rate: number;
}

export interface Load {
  rate: number;
  /** Events that the service has acknowledged. */
  sent: number;
  /** Whole passes through the samples. */
  turns: number;
  /** Why the last events were not taken. */
  problem: string | null;
}

/** GET /studio/group, or 404 without `--group`. */
export interface Group {
  /** How many faulty replicas it withstands. */
  faults: number;
  replicas: GroupReplica[];
}

export interface GroupReplica {
  name: string;
  address: string;
  up: boolean;
  problem: string | null;
  /** Totals since it started. */
  votes: number;
  synchronisations: number;
  unconfirmed: number;
  counters: Record<string, number>;
}
