// Opens and saves programs. Without a folder, they live in the tab and are saved as downloads.

import { signal } from "@preact/signals";
import { get, hasStatus, post, request } from "../api/client";
import type { Definition, FileText, Save, Saved } from "../api/studio";
import { filesOf, hasFolder, listFiles, session } from "../shell/session";
import { show } from "../shell/view";
import { analyse } from "./analysis";
import { positionIn } from "./assist";
import { bufferOf, buffers, changeBuffer, current, currentPath, isChanged, putBuffer } from "./buffers";
import { editor, select } from "./editor";

/** The path of a program that has changed both here and on disk. */
export const conflict = signal<string | undefined>(undefined);

const find = (path: string) => buffers.value.find((buffer) => buffer.path === path);

async function read(path: string): Promise<FileText | undefined> {
  if (!hasFolder()) return undefined;
  return get<FileText>("/studio/file", { path }).catch((error) => {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  });
}

/** Takes up what another program has written, unless that would lose an edit. */
async function catchUp(path: string) {
  const before = find(path);
  if (before?.readOnly) return;
  const file = await read(path);
  const buffer = find(path);
  if (buffer?.version !== before?.version) return;
  if (!buffer) putBuffer(bufferOf(path, file?.text ?? "", file?.version ?? null));
  else if (!file) changeBuffer(path, { version: null, saved: buffer.version ? "" : buffer.saved });
  else if (file.version === buffer.version) return;
  else if (isChanged(buffer)) conflict.value = path;
  else putBuffer(bufferOf(path, file.text, file.version));
}

/** A path that has no file starts an empty program. */
export async function openProgram(path: string) {
  await catchUp(path);
  currentPath.value = path;
}

export async function openFirstProgram() {
  const known = (path: string) => find(path) || filesOf("program").some((file) => file.path === path);
  const last = known(currentPath.value) ? currentPath.value : undefined;
  await openProgram(last ?? session.value?.program ?? filesOf("program")[0]?.path ?? "main.flow");
}

/** Opens a text that is not from the folder. It is unsaved, and Undo brings back what it replaced. */
export async function openText(path: string, text: string) {
  await openProgram(path);
  changeBuffer(path, { text: bufferOf(path, text, null).text });
}

export async function catchUpWithFolder() {
  await Promise.all([listFiles(), catchUp(currentPath.value)]);
  await analyse();
}

function download(path: string, text: string) {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: path.split("/").at(-1) }).click();
  URL.revokeObjectURL(href);
}

async function write() {
  if (!current.value || current.value.readOnly) return;
  const { path, text, version, newline } = current.value;
  const body: Save = { text: text.replaceAll("\n", newline), version };
  if (!hasFolder()) {
    download(path, body.text);
    changeBuffer(path, { saved: text });
    return;
  }
  try {
    const saved = await request<Saved>("PUT", "/studio/file", { query: { path }, body });
    changeBuffer(path, { saved: text, version: saved.version });
    if (version === null) await listFiles();
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    conflict.value = path;
  }
}

let saving = Promise.resolve();

/** One at a time, or a second would name the version that the first replaces. */
export function save(): Promise<void> {
  saving = saving.then(write, write);
  return saving;
}

export async function resolveConflict(keep: "mine" | "theirs") {
  const path = currentPath.value;
  const file = await read(path);
  conflict.value = undefined;
  if (keep === "theirs") return putBuffer(bufferOf(path, file?.text ?? "", file?.version ?? null));
  changeBuffer(path, { version: file?.version ?? null });
  await save();
}

export async function goToLine(path: string, line: number) {
  await openProgram(path);
  show("compose");
  const { from, to } = editor.state.doc.line(Math.max(1, Math.min(line, editor.state.doc.lines)));
  requestAnimationFrame(() => {
    select(from, to);
    editor.focus();
  });
}

export async function goToDefinition(offset: number) {
  const found = await post<Definition | null>("/studio/definition", positionIn(editor.state, offset));
  if (!found) return;
  if (found.file === null) return select(found.from, found.to);
  if (found.library_text === null) return goToLine(found.file, found.line);
  const path = `library: ${found.file}`;
  putBuffer({ ...bufferOf(path, found.library_text, null), readOnly: true });
  await goToLine(path, found.line);
}
