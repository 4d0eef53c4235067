import { computed, effect, signal } from "@preact/signals";
import { stored } from "../ui/stored";

const query = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = signal(query.matches);
query.addEventListener("change", () => (systemIsDark.value = query.matches));

const chosen = stored("theme", "system", "localStorage");
effect(() => {
  document.documentElement.dataset.theme = chosen.value;
});

export const isDark = computed(() => (chosen.value === "system" ? systemIsDark.value : chosen.value === "dark"));

/** Switching back to what the system has follows the system again. */
export function toggleTheme() {
  chosen.value = isDark.value !== systemIsDark.value ? "system" : isDark.value ? "light" : "dark";
}

/** A colour of the theme, for a canvas, which cannot read CSS variables. */
export function colour(name: string): string {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
