import type { ComponentChildren } from "preact";
import { Icon, type IconName } from "./Icon";

interface Props {
  icon?: IconName;
  /** The name of a button that shows only its icon. */
  label?: string;
  hint?: string;
  kind?: "primary" | "danger" | "quiet";
  submit?: boolean;
  disabled?: boolean;
  pressed?: boolean;
  onClick?: () => void;
  children?: ComponentChildren;
}

export function Button({ icon, label, hint, kind, submit, disabled, pressed, onClick, children }: Props) {
  return (
    <button
      type={submit ? "submit" : "button"}
      class={`button ${kind ?? (children ? "" : "quiet")} ${children ? "" : "square"}`}
      aria-label={label}
      title={label && hint ? `${label} (${hint})` : (label ?? hint)}
      disabled={disabled}
      aria-pressed={pressed}
      onClick={onClick}
    >
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}
