// The open programs, as plain data. The text is the only truth: all else is worked out from it.

import { computed, effect, signal } from "@preact/signals";
import type { Source } from "../api/studio";
import { stored } from "../ui/stored";

export interface Buffer {
  path: string;
  text: string;
  /** What was last read or saved. */
  saved: string;
  /** The file's version at that time, or null if there is no file. */
  version: string | null;
  /** The file's line ending. In the page it is always a line feed. */
  newline: "\n" | "\r\n";
  /** Library code, which is shown but is not a file. */
  readOnly?: boolean;
}

export const buffers = signal<Buffer[]>([]);
export const currentPath = stored("path", "", "sessionStorage");
export const current = computed(() => buffers.value.find((buffer) => buffer.path === currentPath.value));
export const isChanged = (buffer: Buffer) => buffer.text !== buffer.saved;

export function bufferOf(path: string, text: string, version: string | null): Buffer {
  const plain = text.replace(/\r\n?/g, "\n");
  return { path, text: plain, saved: plain, version, newline: text.includes("\r\n") ? "\r\n" : "\n" };
}

export function putBuffer(buffer: Buffer) {
  buffers.value = [...buffers.value.filter(({ path }) => path !== buffer.path), buffer];
}

export function changeBuffer(path: string, change: Partial<Buffer>) {
  buffers.value = buffers.value.map((buffer) => (buffer.path === path ? { ...buffer, ...change } : buffer));
}

const unsaved = computed(() =>
  buffers.value.filter((buffer) => !buffer.readOnly && (isChanged(buffer) || buffer.version === null)),
);

/** The current program as the server takes it. A `use` sees what has not been saved yet. */
export const source = computed<Source>(() => {
  const others = unsaved.value.filter((buffer) => buffer !== current.value);
  const files = Object.fromEntries(others.map(({ path, text }) => [path, text]));
  return { path: currentPath.value, text: current.value?.text ?? "", files };
});

/** Brings back what was unsaved when the tab was last reloaded, and keeps it from now on. */
export function keepDrafts(place: string) {
  const drafts = stored(`drafts.1.${place}`, "[]", "sessionStorage");
  buffers.value = JSON.parse(drafts.peek());
  effect(() => {
    drafts.value = JSON.stringify(unsaved.value);
  });
  addEventListener("beforeunload", (event) => {
    if (buffers.value.some(isChanged)) event.preventDefault();
  });
}
