// Colours and indentation only. Everything that needs the meaning of a program comes from the compiler.

import { HighlightStyle, StreamLanguage, type StringStream, syntaxHighlighting } from "@codemirror/language";
import { tags } from "@lezer/highlight";

const words = (text: string) => new Set(text.split(" "));
/** Keywords only at the start of a statement: a field may have any of these names. */
const OPENERS = words(
  "event input output let param fn extern machine pattern operator use context test var shared state on after at " +
    "when always emit return send wait expect require",
);
const KEYWORDS = words("if else for in and or not by done per within strict overlapping late early as from matching");
const CONSTANTS = words("true false null now key nothing");
const TYPES = words("int float bool text time duration list queue set map stream summary");

interface State {
  depth: number;
  previous: string;
}

function word(stream: StringStream, previous: string): string | null {
  const text = stream.current();
  if (previous === ".") return null;
  if (stream.match(/^\s*:/, false)) return null;
  const opens = ["", ";", "{", "(", ",", "shared", "extern", "if"].includes(previous);
  if (OPENERS.has(text) && opens && stream.match(/^(\s+[^\s=,}+*/<>]|\s*$)/, false)) return "keyword";
  if (KEYWORDS.has(text)) return "keyword";
  if (CONSTANTS.has(text)) return "atom";
  if (/^\p{Lu}/u.test(text)) return "typeName";
  if (stream.match("(", false)) return "variableName.function";
  return TYPES.has(text) && [":", "<", ",", "->"].includes(previous) ? "typeName" : null;
}

function token(stream: StringStream, state: State): string | null {
  if (stream.match(/^#.*/)) return "comment";
  if (stream.match(/^"(\\.|[^"\\])*"?/) || stream.match(/^'[^']*'?/)) return "string";
  if (stream.match(/^\d\w*(\.\d\w*)?/)) return "number";
  if (stream.match(/^[\p{L}_][\p{L}\p{N}_]*/u)) return word(stream, state.previous);
  if (stream.match(/^(->|=>|\|)/)) return "keyword";
  if (stream.match("..")) return "operator";
  const symbol = stream.next() ?? "";
  if ("([{".includes(symbol)) state.depth += 1;
  if (")]}".includes(symbol)) state.depth = Math.max(0, state.depth - 1);
  return "operator";
}

const flow = StreamLanguage.define<State>({
  name: "flow",
  startState: () => ({ depth: 0, previous: "" }),
  token(stream, state) {
    if (stream.sol()) state.previous = "";
    if (stream.eatSpace()) return null;
    const style = token(stream, state);
    state.previous = stream.current();
    return style;
  },
  indent(state, line, context) {
    const shift = /^[)\]}]/.test(line) ? -1 : line.startsWith("|") ? 1 : 0;
    return Math.max(0, state.depth + shift) * context.unit;
  },
  languageData: { commentTokens: { line: "#" }, indentOnInput: /^\s*[)\]}|]$/ },
});

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--violet)" },
  { tag: tags.comment, color: "var(--muted)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.number, tags.atom], color: "var(--warn)" },
  { tag: tags.typeName, color: "var(--teal)" },
  { tag: tags.function(tags.variableName), color: "var(--accent)" },
  { tag: tags.operator, color: "var(--muted)" },
]);

export const flowLanguage = [flow, syntaxHighlighting(colours)];
