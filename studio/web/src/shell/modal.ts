import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";

/** The dialog that is open. */
export const modal = signal<ComponentChildren>(null);

export function closeModal() {
  modal.value = null;
}

export function openModal(dialog: ComponentChildren) {
  modal.value = dialog;
}
