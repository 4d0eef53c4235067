// Two things that CodeMirror leaves to its user.

import type { Range } from "@codemirror/state";
import { Decoration, EditorView } from "@codemirror/view";

/** The rest of a wrapped line starts four columns further in than the line does. */
export const hangingIndent = EditorView.decorations.compute(["doc"], ({ doc }) => {
  const lines: Range<Decoration>[] = [];
  let from = 0;
  for (const text of doc.iterLines()) {
    const style = `text-indent: ${text.length - text.trimStart().length + 4}ch hanging`;
    if (text.length > 30) lines.push(Decoration.line({ attributes: { style } }).range(from));
    from += text.length + 1;
  }
  return Decoration.set(lines);
});

/** The list of problems grows from below, and must not cover the line that is being typed. */
export function keepCursorInView(view: EditorView) {
  const scroll = () => view.dispatch({ effects: EditorView.scrollIntoView(view.state.selection.main.head) });
  new ResizeObserver(() => view.hasFocus && scroll()).observe(view.dom);
}
