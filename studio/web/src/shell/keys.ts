import { useLayoutEffect, useRef } from "preact/hooks";
import { modal } from "./modal";

const isMac = /Mac|iPhone|iPad/.test(navigator.platform);

/** A shortcut as this keyboard labels it. */
export const keyName = (name: string) => name.replace("Mod", isMac ? "⌘" : "Ctrl").replace("Alt", isMac ? "⌃⌥" : "Alt");

function nameOf(event: KeyboardEvent): string {
  const mod = isMac ? event.metaKey : event.ctrlKey;
  // On a Mac, Option alone types symbols such as `#`, and the event names the symbol in place of the key.
  const alt = event.altKey && (!isMac || event.ctrlKey);
  const key = alt ? event.code.replace(/^(Digit|Key)/, "").replace("Period", ".") : event.key;
  const isSymbol = /^[^a-z0-9]$/i.test(key);
  const parts = [mod && "Mod", alt && "Alt", event.shiftKey && !isSymbol && "Shift"];
  return [...parts, key.length === 1 ? key.toUpperCase() : key].filter(Boolean).join("+");
}

/** Shortcuts for as long as the component is shown. One without Mod or Alt yields to a text field. */
export function useKeys(actions: Record<string, () => unknown>) {
  const latest = useRef(actions);
  latest.current = actions;
  useLayoutEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      if (event.defaultPrevented || modal.value || !event.key) return;
      const name = nameOf(event);
      const typing = (event.target as Element).closest("input:not([type=range]), select, textarea, .cm-editor");
      const action = latest.current[name];
      if (!action || (typing && (!/^(Mod|Alt)/.test(name) || name.endsWith("+Z")))) return;
      event.preventDefault();
      action();
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
}
