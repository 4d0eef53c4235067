import type { Arguments, Field, Parameter } from "../api/studio";
import { TextField } from "../ui/Field";

interface Props {
  parameters: Parameter[];
  values: Arguments;
  /** The fields of the events that the step reads. */
  fields: Field[];
  onChange: (values: Arguments) => void;
}

export function Parameters({ parameters, values, fields, onChange }: Props) {
  return parameters.map((parameter) => (
    <TextField
      key={parameter.name}
      label={parameter.name}
      hint={parameter.default === null ? parameter.type : `${parameter.type}, ${parameter.default} if empty`}
      value={values[parameter.name] ?? ""}
      placeholder={parameter.default ?? parameter.example}
      required={parameter.default === null}
      suggestions={parameter.kind === "function" ? fields.map(({ name }) => `.${name}`) : undefined}
      onChange={(value) => onChange({ ...values, [parameter.name]: value })}
    />
  ));
}

export function FieldList({ title, fields }: { title: string; fields: Field[] | undefined }) {
  if (!fields?.length) return null;
  return (
    <div class="field-list">
      <small>{title}</small>
      {fields.map(({ name, type }) => (
        <code key={name}>
          {name}
          <span class="muted">: {type}</span>
        </code>
      ))}
    </div>
  );
}
