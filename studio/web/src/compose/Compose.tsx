import { redo, redoDepth, undo, undoDepth } from "@codemirror/commands";
import { useLayoutEffect, useRef } from "preact/hooks";
import { analysis } from "../editor/analysis";
import { current, isChanged } from "../editor/buffers";
import { editor } from "../editor/editor";
import { conflict, goToDefinition, resolveConflict, save } from "../editor/files";
import { keyName, useKeys } from "../shell/keys";
import { hasFolder } from "../shell/session";
import { show } from "../shell/view";
import { Boundary } from "../ui/Boundary";
import { Button } from "../ui/Button";
import { report, Warning } from "../ui/Notice";
import { Split } from "../ui/Split";
import { Diagrams } from "./Diagrams";
import { Findings, runTests } from "./Findings";
import { format } from "./selection";

function Editor() {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    ref.current?.append(editor.dom);
    editor.dispatch({ effects: scroll });
    function followLink(event: MouseEvent) {
      const offset = (event.ctrlKey || event.metaKey) && editor.posAtCoords(event);
      if (typeof offset === "number") goToDefinition(offset).catch(report);
    }
    editor.dom.addEventListener("click", followLink);
    return () => {
      scroll = [editor.scrollSnapshot()];
      editor.dom.removeEventListener("click", followLink);
    };
  }, []);
  return <div ref={ref} class="editor" />;
}

/** Where the editor was when another view took its place. */
let scroll: ReturnType<typeof editor.scrollSnapshot>[] = [];

function focusDiagram() {
  const places = [".drawing [aria-pressed=true]", ".drawing button:enabled", ".tools button:enabled"];
  places
    .map((place) => document.querySelector<HTMLElement>(place))
    .find(Boolean)
    ?.focus();
}

function Toolbar() {
  const buffer = current.value;
  const actions = {
    "Mod+Z": () => undo(editor),
    "Mod+Shift+Z": () => redo(editor),
    "Alt+Shift+F": () => format().catch(report),
    "Alt+T": () => runTests().catch(report),
    "Alt+E": () => editor.focus(),
    "Alt+G": focusDiagram,
    "Alt+.": () => goToDefinition(editor.state.selection.main.head).catch(report),
    "Mod+Enter": () => show("debug"),
  };
  useKeys(actions);
  const canSave = buffer && !buffer.readOnly && (!hasFolder() || isChanged(buffer) || buffer.version === null);
  return (
    <div class="bar">
      <Button
        icon="undo"
        label="Undo"
        hint={keyName("Mod+Z")}
        disabled={!undoDepth(editor.state)}
        onClick={actions["Mod+Z"]}
      />
      <Button
        icon="redo"
        label="Redo"
        hint={keyName("Mod+Shift+Z")}
        disabled={!redoDepth(editor.state)}
        onClick={actions["Mod+Shift+Z"]}
      />
      <Button icon="tidy" kind="quiet" hint={keyName("Alt+Shift+F")} onClick={actions["Alt+Shift+F"]}>
        Format
      </Button>
      <Button
        icon="flask"
        kind="quiet"
        hint={keyName("Alt+T")}
        disabled={!analysis.value?.ok}
        onClick={actions["Alt+T"]}
      >
        Run tests
      </Button>
      <span class="spacer" />
      <Button hint={keyName("Mod+S")} disabled={!canSave} onClick={() => save().catch(report)}>
        {buffer?.readOnly ? "Read only" : !hasFolder() ? "Download" : canSave ? "Save" : "Saved"}
      </Button>
    </div>
  );
}

export function Conflict() {
  if (!conflict.value || conflict.value !== current.value?.path) return null;
  return (
    <Warning text={`${conflict.value} has changed on disk since it was opened here.`}>
      <Button onClick={() => resolveConflict("theirs").catch(report)}>Load it from disk</Button>
      <Button onClick={() => resolveConflict("mine").catch(report)}>Overwrite it</Button>
    </Warning>
  );
}

export function Compose() {
  return (
    <Split name="the editor" initial={50}>
      <div class="pane">
        <Toolbar />
        <Editor />
        <Findings />
      </div>
      <div class="pane">
        <Boundary>
          <Diagrams />
        </Boundary>
      </div>
    </Split>
  );
}
