// The panel under the editor: the compiler's problems, and the results of the `test` blocks.

import { signal } from "@preact/signals";
import { post } from "../api/client";
import type { Diagnostic, Range, Source, TestResults } from "../api/studio";
import { analysis, analysisError, isFresh } from "../editor/analysis";
import { explanation } from "../editor/assist";
import { source } from "../editor/buffers";
import { applyEdits, cursor, editor, longLines, select } from "../editor/editor";
import { Button } from "../ui/Button";
import { plural } from "../ui/format";
import { Icon } from "../ui/Icon";
import { Problem } from "../ui/Notice";
import { Prose } from "../ui/Prose";

/** Results are shown only for the text that was tested. */
const tested = signal<(TestResults & { source: Source }) | undefined>(undefined);

export async function runTests() {
  const asked = source.value;
  tested.value = { ...(await post<TestResults>("/studio/test", asked)), source: asked };
}

function goTo(range: Range | null) {
  if (range) select(range.from, range.to);
  editor.focus();
}

function DiagnosticRow({ diagnostic }: { diagnostic: Diagnostic }) {
  const { severity, title, from, fix } = diagnostic;
  const { doc } = editor.state;
  return (
    <li class={severity}>
      <button type="button" class="finding" onClick={() => goTo(diagnostic)}>
        <Icon name={severity} />
        <div>
          <Prose text={title} />
          <div class="muted">
            <Prose text={explanation(diagnostic).join("\n")} />
          </div>
        </div>
        <small>line {doc.lineAt(Math.min(from, doc.length)).number}</small>
      </button>
      {fix && (
        <Button disabled={!isFresh.value} hint={`Write ${fix.insert}`} onClick={() => applyEdits([fix])}>
          Fix
        </Button>
      )}
    </li>
  );
}

function Tests({ tests }: TestResults) {
  return (
    <ul class="findings" aria-label="Tests">
      {tests.length === 0 && (
        <li class="none">There are no test blocks. The debugger can save what it shows as one.</li>
      )}
      {tests.map(({ name, range, failure }, index) => (
        <li key={index} class={failure ? "error" : "passed"}>
          <button type="button" class="finding" onClick={() => goTo(range)}>
            <Icon name={failure ? "error" : "check"} />
            <div>
              <p>{name}</p>
              {failure && <pre class="muted">{failure}</pre>}
            </div>
            <small>{failure ? "failed" : "passed"}</small>
          </button>
        </li>
      ))}
    </ul>
  );
}

function Place() {
  return (
    <span>
      Line {cursor.value.line}, column {cursor.value.column}
    </span>
  );
}

export function Findings() {
  const diagnostics = analysis.value?.diagnostics ?? [];
  const errors = diagnostics.filter(({ severity }) => severity === "error").length;
  const warnings = diagnostics.length - errors;
  const summary = [errors && plural(errors, "error"), warnings && plural(warnings, "warning")].filter(Boolean);
  const results = tested.value?.source === source.value ? tested.value : undefined;
  const wraps = longLines.value === "wrap";
  return (
    <>
      <Problem error={analysisError.value} />
      {results && <Tests tests={results.tests} />}
      {diagnostics.length > 0 && (
        <ul class="findings" aria-label="Problems">
          {diagnostics.map((diagnostic, index) => (
            <DiagnosticRow key={index} diagnostic={diagnostic} />
          ))}
        </ul>
      )}
      <footer class="status">
        <output
          class={errors ? "error" : warnings ? "warning" : "passed"}
          aria-label="Compiler"
          aria-busy={!isFresh.value}
        >
          {analysis.value && <Icon name={errors ? "error" : warnings ? "warning" : "check"} />}
          {analysis.value ? summary.join(", ") || "No problems" : "Checking…"}
        </output>
        <span class="spacer" />
        <Place />
        <button type="button" aria-pressed={wraps} onClick={() => (longLines.value = wraps ? "scroll" : "wrap")}>
          {wraps ? "Wrap on" : "Wrap off"}
        </button>
      </footer>
    </>
  );
}
