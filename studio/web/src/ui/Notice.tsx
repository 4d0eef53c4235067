import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { Button } from "./Button";
import { Icon, type IconName } from "./Icon";
import { messageOf } from "./useAction";

export type Tone = "good" | "warn" | "bad" | "accent" | "plain";

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Problem({ error, children }: { error: string | undefined; children?: ComponentChildren }) {
  if (!error) return null;
  return (
    <div class="notice bad" role="alert">
      <Icon name="error" />
      <p>{error}</p>
      {children}
    </div>
  );
}

export function Warning({ text, children }: { text: string; children?: ComponentChildren }) {
  return (
    <div class="notice warn" role="status">
      <Icon name="warning" />
      <p>{text}</p>
      {children}
    </div>
  );
}

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

const TOAST_MS = 4000;
const toast = signal<{ text: string; failed: boolean } | undefined>(undefined);

export function notify(text: string) {
  const shown = { text, failed: false };
  toast.value = shown;
  setTimeout(() => {
    if (toast.value === shown) toast.value = undefined;
  }, TOAST_MS);
}

/** For a failure that has no place of its own on the page. It stays until it is dismissed. */
export function report(error: unknown) {
  toast.value = { text: messageOf(error), failed: true };
}

export function Toast() {
  const shown = toast.value;
  return (
    <div aria-live="polite">
      {shown && (
        <div class={`toast ${shown.failed ? "failed" : ""}`}>
          <Icon name={shown.failed ? "error" : "check"} />
          <p>{shown.text}</p>
          <Button icon="close" label="Dismiss" onClick={() => (toast.value = undefined)} />
        </div>
      )}
    </div>
  );
}
