import { useId } from "preact/hooks";

interface Props {
  label: string;
  value: string;
  onChange: (value: string) => void;
  hint?: string;
  required?: boolean;
}

interface TextProps extends Props {
  placeholder?: string;
  suggestions?: string[];
  pattern?: string;
  secret?: boolean;
}

export function TextField({ label, value, onChange, hint, suggestions, secret, ...rest }: TextProps) {
  const id = useId();
  const common = {
    ...rest,
    id,
    value,
    class: "mono",
    autocomplete: "off",
    spellcheck: false,
    "aria-describedby": hint && `${id}-hint`,
    onInput: (event: Event) => onChange((event.currentTarget as HTMLInputElement).value),
  };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {hint && <small id={`${id}-hint`}>{hint}</small>}
      {secret ? <input {...common} type="password" /> : <input {...common} type="text" list={`${id}-list`} />}
      <datalist id={`${id}-list`}>
        {suggestions?.map((text) => (
          <option key={text} value={text} />
        ))}
      </datalist>
    </div>
  );
}

/** A value, or a value and how it is shown. */
export type Choice = string | [string, string];

export function Options({ choices }: { choices: Choice[] }) {
  return choices.map((choice) => {
    const [value, label] = typeof choice === "string" ? [choice, choice] : choice;
    return (
      <option key={value} value={value}>
        {label}
      </option>
    );
  });
}

export function SelectField({ label, value, onChange, hint, required, choices }: Props & { choices: Choice[] }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {hint && <small>{hint}</small>}
      <select id={id} value={value} required={required} onChange={(event) => onChange(event.currentTarget.value)}>
        <Options choices={choices} />
      </select>
    </div>
  );
}

export function Check({ label, value, onChange }: { label: string; value: boolean; onChange: (on: boolean) => void }) {
  return (
    <label class="check">
      <input type="checkbox" checked={value} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}
