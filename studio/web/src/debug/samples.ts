// Which samples each program runs on. The debugger and the monitor's load share the choice.

import { computed } from "@preact/signals";
import type { StartRequest } from "../api/debug";
import { analysis } from "../editor/analysis";
import { currentPath } from "../editor/buffers";
import { filesOf, session } from "../shell/session";
import { stored } from "../ui/stored";

export type Samples = StartRequest["samples"];

const saved = stored("samples.1", "{}", "localStorage");
const byProgram = computed<Record<string, Samples>>(() => JSON.parse(saved.value));
const program = () => `${session.value?.folder}/${currentPath.value}`;
const stem = (path: string) => path.replace(/(\.[^./]*)+$/, "");

export const inputs = computed(() =>
  (analysis.value?.graph.nodes ?? []).filter(({ kind }) => kind === "input").map(({ title }) => title),
);

/** Until the user chooses: the file that is named like the program, or else the only one. */
export const samples = computed<Samples>(() => {
  const files = filesOf("sample");
  const chosen = (byProgram.value[program()] ?? []).filter(
    ({ path, input }) => files.some((file) => file.path === path) && (!input || inputs.value.includes(input)),
  );
  if (chosen.length > 0) return chosen;
  const guess =
    files.find(({ path }) => stem(path) === stem(currentPath.value)) ?? (files.length === 1 ? files[0] : undefined);
  return guess ? [{ path: guess.path }] : [];
});

export function chooseSamples(chosen: Samples) {
  saved.value = JSON.stringify({ ...byProgram.value, [program()]: chosen });
}

/** A sample for one input joins those of the others. One for them all replaces them. */
export function rememberSample(sample: Samples[number]) {
  const others = samples.value.filter(({ input }) => input && sample.input && input !== sample.input);
  chooseSamples([...others, sample]);
}

export const describeSamples = (chosen: Samples) => chosen.map(({ path }) => path.split("/").at(-1)).join(", ");
