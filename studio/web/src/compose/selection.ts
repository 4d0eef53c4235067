import { computed, effect, signal } from "@preact/signals";
import { post } from "../api/client";
import type { Edit, Edited, GraphNode, NodeOutput, StreamRef } from "../api/studio";
import { analyse, analysis, isFresh } from "../editor/analysis";
import { currentPath, source } from "../editor/buffers";
import { applyEdits, select } from "../editor/editor";
import type { Part } from "../graph/States";
import type { Choice } from "../ui/Field";

export const nodeId = signal<string | undefined>(undefined);
/** The machine whose diagram is shown in place of the pipeline. */
export const machineId = signal<string | undefined>(undefined);
export const part = signal<Part | undefined>(undefined);

export const nodes = computed(() => analysis.value?.graph.nodes ?? []);
export const node = computed(() => nodes.value.find(({ id }) => id === nodeId.value));
export const machine = computed(() => analysis.value?.machines.find(({ id }) => id === machineId.value));

effect(() => {
  if (currentPath.value) nodeId.value = machineId.value = part.value = undefined;
});

export function selectNode(picked: GraphNode | undefined) {
  nodeId.value = picked?.id;
  if (picked) select(picked.range.from, picked.range.to);
}

export function selectPart(picked: Part | undefined) {
  part.value = picked;
  if (!picked || machine.value?.location.file !== null) return;
  const { states, transitions } = machine.value;
  const shown =
    picked.transition === undefined ? states.find(({ name }) => name === picked.state) : transitions[picked.transition];
  if (shown?.range) select(shown.range.from, shown.range.to);
}

export function showMachine(id: string | undefined) {
  machineId.value = id;
  part.value = undefined;
}

async function rewrite(route: string, extra: object, scroll: boolean): Promise<Edited> {
  const asked = source.value;
  const edited = await post<Edited>(route, { ...asked, ...extra });
  if (source.value.text !== asked.text || source.value.path !== asked.path) {
    throw new Error("The text changed meanwhile, so the edit was not made.");
  }
  applyEdits(edited.edits, scroll);
  await analyse();
  return edited;
}

/** Changes the text as the edit says, and selects what it made. */
export async function edit(change: Edit) {
  // Ids count steps and transitions, so one from an older text may name something else.
  if (!isFresh.value && !change.kind.startsWith("add_")) {
    await analyse();
    throw new Error("The picture was behind the text. Try again.");
  }
  nodeId.value = (await rewrite("/studio/edit", { edit: change }, true)).node ?? undefined;
}

export const format = () => rewrite("/studio/format", {}, false);

/** A stream as the value of a `select`. */
export const streamValue = ({ node, output }: StreamRef) => JSON.stringify({ node, output: output ?? null });
export const streamOf = (value: string): StreamRef => JSON.parse(value);

export function firstStream(of: GraphNode | undefined): string {
  return of ? streamValue({ node: of.id, output: of.outputs[0]?.name }) : "";
}

export function outputOf(value: string): NodeOutput | undefined {
  const wanted = value ? streamOf(value) : undefined;
  return nodes.value.find(({ id }) => id === wanted?.node)?.outputs.find(({ name }) => name === wanted?.output);
}

/** A step without a name is called by the pipe that leads to it, as far back as `steps`. */
function nameOf({ id, kind, name, title, detail }: GraphNode, steps = 2): string {
  if (kind === "input" || kind === "output") return title;
  if (name) return name;
  const from = analysis.value?.graph.edges.find(({ to }) => to === id)?.from;
  const before = nodes.value.find((each) => each.id === from?.node);
  const start = before && steps > 0 ? nameOf(before, steps - 1) + (from?.output ? `.${from.output}` : "") : "…";
  return `${start} | ${kind === "by" ? `by ${detail}` : title}`;
}

export function streamChoices(among: GraphNode[]): Choice[] {
  return among.flatMap((made) =>
    made.outputs.map(
      ({ name }): Choice => [streamValue({ node: made.id, output: name }), nameOf(made) + (name ? `.${name}` : "")],
    ),
  );
}
