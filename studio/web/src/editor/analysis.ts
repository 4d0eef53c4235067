import { computed, effect, signal } from "@preact/signals";
import { connection, post } from "../api/client";
import type { Analysis, Source } from "../api/studio";
import { messageOf } from "../ui/useAction";
import { current, source } from "./buffers";

const TYPING_PAUSE_MS = 150;

/** The latest answer, and the text that its offsets are in. */
export const analysed = signal<{ source: Source; analysis: Analysis } | undefined>(undefined);
export const analysisError = signal<string | undefined>(undefined);

/** It lags behind the text while the user types, but is never another file's. */
export const analysis = computed(() =>
  analysed.value?.source.path === source.value.path ? analysed.value.analysis : undefined,
);
export const isFresh = computed(
  () => analysis.value !== undefined && analysed.value?.source.text === source.value.text,
);

let running: AbortController | undefined;
let timer: number | undefined;

export async function analyse() {
  clearTimeout(timer);
  running?.abort();
  running = new AbortController();
  const [asked, { signal }] = [source.value, running];
  try {
    analysed.value = { source: asked, analysis: await post<Analysis>("/studio/analyse", asked, signal) };
    analysisError.value = undefined;
  } catch (error) {
    if (!signal.aborted) analysisError.value = messageOf(error);
  }
}

export function analyseAsTyped() {
  effect(() => {
    if (!current.value || connection.value !== "up") return;
    clearTimeout(timer);
    timer = window.setTimeout(analyse, analysis.peek() ? TYPING_PAUSE_MS : 0);
  });
}
