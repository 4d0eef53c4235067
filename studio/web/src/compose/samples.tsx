// From a data file to its declaration.

import { useState } from "preact/hooks";
import { request } from "../api/client";
import type { Sample } from "../api/studio";
import { rememberSample } from "../debug/samples";
import { closeModal, openModal } from "../shell/modal";
import { filesOf, uploadSample } from "../shell/session";
import { Button } from "../ui/Button";
import { chooseFile } from "../ui/chooseFile";
import { FormDialog } from "../ui/Dialog";
import { SelectField } from "../ui/Field";
import { Problem } from "../ui/Notice";
import { useAction } from "../ui/useAction";
import { useLoad } from "../ui/useLoad";
import { edit, nodes, showMachine } from "./selection";

function Declare({ initial }: { initial: string }) {
  const [path, setPath] = useState(initial);
  const upload = useAction();
  const {
    value: sample,
    error,
    loading,
  } = useLoad(path, async (signal) =>
    path ? request<Sample>("POST", "/studio/infer", { query: { path }, signal }) : undefined,
  );
  const inputs = () => nodes.value.filter(({ kind }) => kind === "input").map(({ title }) => title);
  async function add() {
    const before = inputs();
    await edit({ kind: "add_declarations", text: sample?.declaration ?? "" });
    const added = inputs().filter((name) => !before.includes(name));
    rememberSample({ path, input: added.length === 1 ? added[0] : null });
    showMachine(undefined);
  }
  const uploadOne = (file: File) => upload.run(async () => setPath((await uploadSample(file)).path));
  return (
    <FormDialog
      title="Declare an input from data"
      action="Add to the program"
      wide
      disabled={loading || !sample?.declaration}
      onSubmit={add}
      onClose={closeModal}
    >
      <div class="row bottom">
        <SelectField
          label="Data file"
          value={path}
          choices={[["", "Choose a file"], ...filesOf("sample").map((file) => file.path)]}
          onChange={setPath}
        />
        <Button icon="upload" disabled={upload.busy} onClick={() => chooseFile(uploadOne)}>
          Upload…
        </Button>
      </div>
      {sample?.declaration && <pre class="listing">{sample.declaration}</pre>}
      <Problem error={upload.error ?? error ?? sample?.problem ?? undefined} />
    </FormDialog>
  );
}

export function declareFrom(path: string) {
  openModal(<Declare key={path} initial={path} />);
}

export const chooseData = () => declareFrom("");
