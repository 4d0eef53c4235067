// The one CodeMirror view. Each buffer has a state of its own, and so its own undo history.

import { acceptCompletion, closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab, isolateHistory } from "@codemirror/commands";
import { bracketMatching, indentOnInput } from "@codemirror/language";
import { nextDiagnostic, setDiagnostics } from "@codemirror/lint";
import { highlightSelectionMatches, search, searchKeymap } from "@codemirror/search";
import { Compartment, EditorState } from "@codemirror/state";
import {
  activateHover,
  drawSelection,
  EditorView,
  highlightActiveLine,
  highlightActiveLineGutter,
  highlightSpecialChars,
  keymap,
  lineNumbers,
  placeholder,
} from "@codemirror/view";
import { effect, signal, untracked } from "@preact/signals";
import type { TextEdit } from "../api/studio";
import { stored } from "../ui/stored";
import { analysis, isFresh } from "./analysis";
import { assistance, markOf } from "./assist";
import { type Buffer, changeBuffer, current } from "./buffers";
import { hangingIndent, keepCursorInView } from "./comfort";
import { flowLanguage } from "./language";
import { editorTheme } from "./theme";

export const cursor = signal({ line: 1, column: 1 });
export const longLines = stored("long-lines", "wrap", "localStorage");

const wrapping = new Compartment();
const wrap = () => (longLines.value === "wrap" ? [EditorView.lineWrapping, hangingIndent] : []);

function showHover(view: EditorView): boolean {
  activateHover(view, view.state.selection.main.head, 1, {
    until: (change) => change.docChanged || !!change.selection,
  });
  return true;
}

const nonce = EditorView.cspNonce.of(document.querySelector<HTMLElement>("meta[name=style-nonce]")?.nonce ?? "");

const extensions = [
  nonce,
  EditorView.contentAttributes.of({ "aria-label": "Program" }),
  // The page takes a dropped file as a sample; the editor would paste it.
  EditorView.domEventHandlers({ drop: (event) => (event.dataTransfer?.files.length ?? 0) > 0 }),
  EditorView.clickAddsSelectionRange.of((event) => event.altKey),
  EditorState.allowMultipleSelections.of(true),
  lineNumbers(),
  highlightActiveLine(),
  highlightActiveLineGutter(),
  highlightSpecialChars(),
  highlightSelectionMatches(),
  drawSelection(),
  history(),
  indentOnInput(),
  bracketMatching(),
  closeBrackets(),
  search({ top: true }),
  placeholder("Write a program here, or build it on the right."),
  keymap.of([
    { key: "Tab", run: acceptCompletion },
    { key: "F8", run: nextDiagnostic },
    { key: "Mod-i", run: showHover },
    ...closeBracketsKeymap,
    ...defaultKeymap.filter(({ key }) => key !== "Mod-Enter"),
    ...searchKeymap,
    ...historyKeymap,
    indentWithTab,
  ]),
  flowLanguage,
  assistance,
  editorTheme,
];

export const editor = new EditorView({ root: document, extensions: nonce });
keepCursorInView(editor);

const states = new Map<string, EditorState>();
let shownPath: string | undefined;

function trackCursor({ doc, selection }: EditorState) {
  const line = doc.lineAt(selection.main.head);
  cursor.value = { line: line.number, column: selection.main.head - line.from + 1 };
}

function stateOf({ path, text, readOnly }: Buffer): EditorState {
  const listener = EditorView.updateListener.of(({ docChanged, selectionSet, state }) => {
    if (docChanged) changeBuffer(path, { text: state.doc.toString() });
    if (docChanged || selectionSet) trackCursor(state);
  });
  const own = [listener, wrapping.of(wrap()), EditorState.readOnly.of(readOnly ?? false)];
  return EditorState.create({ doc: text, extensions: [extensions, own] });
}

function showBuffer(buffer: Buffer) {
  if (buffer.path !== shownPath) {
    if (shownPath !== undefined) states.set(shownPath, editor.state);
    shownPath = buffer.path;
    editor.setState(states.get(buffer.path) ?? stateOf(buffer));
    const effects = [wrapping.reconfigure(wrap()), EditorView.scrollIntoView(editor.state.selection.main.head)];
    editor.dispatch({ effects });
    trackCursor(editor.state);
  }
  if (editor.state.doc.toString() === buffer.text) return;
  // The text came from elsewhere, such as the disk. Undo brings back what was here.
  editor.dispatch({
    changes: { from: 0, to: editor.state.doc.length, insert: buffer.text },
    selection: { anchor: Math.min(editor.state.selection.main.head, buffer.text.length) },
    annotations: isolateHistory.of("full"),
  });
}

effect(() => {
  const buffer = current.value;
  if (buffer) untracked(() => showBuffer(buffer));
});

effect(() => editor.dispatch({ effects: wrapping.reconfigure(wrap()) }));

effect(() => {
  if (!isFresh.value || !analysis.value) return;
  const marks = analysis.value.diagnostics.map(markOf);
  editor.dispatch(setDiagnostics(editor.state, marks));
});

/** Makes the edits as one step of undo, and scrolls to the first. */
export function applyEdits(edits: TextEdit[], scroll = true) {
  const [first] = edits;
  if (!first || editor.state.readOnly) return;
  const selection = scroll ? { anchor: first.from + first.insert.trimEnd().length } : undefined;
  editor.dispatch({ changes: edits, selection, scrollIntoView: scroll, annotations: isolateHistory.of("full") });
}

export function select(from: number, to = from) {
  const within = (offset: number) => Math.min(offset, editor.state.doc.length);
  const effects = EditorView.scrollIntoView(within(from), { y: "nearest", yMargin: 120 });
  editor.dispatch({ selection: { anchor: within(to), head: within(from) }, effects });
}
