import { signal } from "@preact/signals";

export const VIEWS = { compose: "Compose", debug: "Debug", deploy: "Deploy", monitor: "Monitor" } as const;
export type View = keyof typeof VIEWS;

function inAddress(): View {
  const name = location.hash.slice(1);
  return Object.hasOwn(VIEWS, name) ? (name as View) : "compose";
}

export const view = signal(inAddress());
addEventListener("popstate", () => (view.value = inAddress()));

export function show(next: View) {
  if (next !== view.value) history.pushState(null, "", `#${next}`);
  view.value = next;
}
