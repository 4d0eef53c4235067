import { Dialog } from "../ui/Dialog";
import { keyName } from "./keys";
import { closeModal } from "./modal";
import { session } from "./session";

const SHORTCUTS: Record<string, Record<string, string>> = {
  Anywhere: {
    "Compose, Debug, Deploy, Monitor": "Alt+1 … Alt+4",
    "Open or create a program": "Mod+P",
    Save: "Mod+S",
    "Run on the sample": "Mod+Enter",
    "This list": "?",
  },
  Editor: {
    Complete: "Ctrl+Space",
    "Show the type": "Mod+I",
    "Go to the definition": "Alt+.",
    "Next problem": "F8",
    Format: "Alt+Shift+F",
    "Run the tests": "Alt+T",
    "Go to the diagram, and back": "Alt+G Alt+E",
    "Leave the editor": "Esc Tab",
  },
  Diagram: {
    "Add an input, step, output, machine": "I A O M",
    "Add a state, a transition": "S T",
    "Remove what is selected": "Delete",
    "Zoom in, zoom out, fit": "+ - 0",
    Pan: "← ↑ → ↓",
  },
  Debugger: {
    "Step back, step forward": "← →",
    "Previous, next breakpoint": "Shift+← Shift+→",
    "Add a breakpoint": "B",
    "Pick a key": "/",
    "Move in a table": "↑ ↓ Home End",
  },
};

export function Shortcuts() {
  return (
    <Dialog title="Keyboard" wide onClose={closeModal}>
      <div class="shortcuts">
        {Object.entries(SHORTCUTS).map(([title, rows]) => (
          <section key={title}>
            <h3>{title}</h3>
            {Object.entries(rows).map(([action, keys]) => (
              <p key={action}>
                <span class="spacer">{action}</span>
                {keys.split(" ").map((key) => (key === "…" ? key : <kbd key={key}>{keyName(key)}</kbd>))}
              </p>
            ))}
          </section>
        ))}
      </div>
      <footer class="muted">
        <span class="spacer">Tappet {session.value?.version}</span>
        <a href="/assets/licenses.txt" target="_blank" rel="noreferrer">
          Licences
        </a>
      </footer>
    </Dialog>
  );
}
