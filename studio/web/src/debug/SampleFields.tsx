import { filesOf, listFiles, uploadSample } from "../shell/session";
import { Button } from "../ui/Button";
import { chooseFile } from "../ui/chooseFile";
import { type Choice, SelectField } from "../ui/Field";
import { bytes } from "../ui/format";
import { Problem } from "../ui/Notice";
import { useAction } from "../ui/useAction";
import { useLoad } from "../ui/useLoad";
import type { Samples } from "./samples";

interface Props {
  inputs: string[];
  value: Samples;
  onChange: (samples: Samples) => void;
}

export function SampleFields({ inputs, value, onChange }: Props) {
  const { run, busy, error } = useAction();
  const listed = useLoad(null, listFiles);
  const choices = filesOf("sample").map((file): Choice => [file.path, `${file.path} (${bytes(file.bytes)})`]);
  const several = inputs.length > 1;
  const pathFor = (input: string | null) =>
    value.find((sample) => !several || (sample.input ?? null) === input)?.path ?? "";
  function set(input: string | null, path: string) {
    const others = value.filter((sample) => several && (sample.input ?? null) !== input);
    onChange(path ? [...others, { path, input }] : others);
  }
  const upload = (file: File) => run(async () => set(null, (await uploadSample(file)).path));
  return (
    <>
      <div class="row bottom">
        <SelectField
          label="Sample"
          hint={several ? "for every input, by each record’s stream field" : undefined}
          value={pathFor(null)}
          choices={[["", "none"], ...choices]}
          onChange={(path) => set(null, path)}
        />
        <Button icon="upload" disabled={busy} onClick={() => chooseFile(upload)}>
          Upload…
        </Button>
      </div>
      {several && (
        <div class="fields bare">
          {inputs.map((input) => (
            <SelectField
              key={input}
              label={input}
              hint="its own file"
              value={pathFor(input)}
              choices={[["", "none"], ...choices]}
              onChange={(path) => set(input, path)}
            />
          ))}
        </div>
      )}
      <Problem error={error ?? listed.error} />
    </>
  );
}
