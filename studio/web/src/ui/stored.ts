import { effect, type Signal, signal } from "@preact/signals";

/** A text that outlives the page, if the browser lets it. */
export function stored(name: string, initial: string, where: "localStorage" | "sessionStorage"): Signal<string> {
  const key = `tappet.${name}`;
  const value = signal(initial);
  try {
    value.value = window[where].getItem(key) ?? initial;
  } catch {
    return value;
  }
  effect(() => {
    try {
      window[where].setItem(key, value.value);
    } catch {
      // The storage is full: the value lasts as long as the page.
    }
  });
  return value;
}
