// Gives the compiler's answers the shapes that CodeMirror wants.

import { autocompletion, type CompletionContext } from "@codemirror/autocomplete";
import type { Diagnostic as Mark } from "@codemirror/lint";
import type { EditorState } from "@codemirror/state";
import { type EditorView, hoverTooltip } from "@codemirror/view";
import { post } from "../api/client";
import type { Completions, Diagnostic, Hover, Position } from "../api/studio";
import { source } from "./buffers";

export function positionIn(state: EditorState, offset: number): Position {
  return { ...source.value, text: state.doc.toString(), offset };
}

function about(code: string, doc: string): HTMLElement {
  const box = Object.assign(document.createElement("div"), { className: "cm-about" });
  if (code) box.appendChild(document.createElement("code")).textContent = code;
  const pieces = doc
    .split("`")
    .map((piece, index) => (index % 2 ? Object.assign(document.createElement("code"), { textContent: piece }) : piece));
  if (doc) box.appendChild(document.createElement("p")).append(...pieces);
  return box;
}

async function complete(context: CompletionContext) {
  if (!context.explicit && !context.matchBefore(/([\p{L}_][\p{L}\p{N}_]*|\.|\| |-> )$/u)) return null;
  const found = await post<Completions>("/studio/complete", positionIn(context.state, context.pos)).catch(() => null);
  if (!found) return null;
  const options = found.items.map(({ label, detail, doc }) => ({
    label,
    detail: detail.startsWith(`${label}(`) ? detail.slice(label.length) : detail,
    info: doc ? () => about("", doc) : undefined,
  }));
  return { from: found.from, options, validFor: /^[\p{L}\p{N}_]*$/u };
}

async function hover(view: EditorView, offset: number) {
  const found = await post<Hover | null>("/studio/hover", positionIn(view.state, offset)).catch(() => null);
  return (
    found && { pos: found.from, end: found.to, above: true, create: () => ({ dom: about(found.code, found.doc) }) }
  );
}

export const assistance = [autocompletion({ override: [complete], icons: false }), hoverTooltip(hover)];

/** All that a diagnostic says below its title. */
export function explanation({ label, notes, hint, related }: Diagnostic): string[] {
  const places = related.map(({ file, line, message }) => `${file ? `${file}:` : "line "}${line}: ${message}`);
  return [label, ...notes, ...places, hint ?? ""].filter(Boolean);
}

export function markOf(diagnostic: Diagnostic): Mark {
  const { from, to, severity, title, fix } = diagnostic;
  const message = [title, ...explanation(diagnostic)].join("\n");
  if (!fix) return { from, to, severity, message };
  // The mark moves with the text, and the fix must move with it.
  const apply = (view: EditorView, start: number) =>
    view.dispatch({ changes: { from: fix.from + start - from, to: fix.to + start - from, insert: fix.insert } });
  return { from, to, severity, message, actions: [{ name: "Fix", apply }] };
}
