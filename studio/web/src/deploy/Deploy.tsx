import { getProgram, listPrograms, type ProgramInfo, removeProgram } from "../api/service";
import { analysis } from "../editor/analysis";
import { currentPath } from "../editor/buffers";
import { openText } from "../editor/files";
import { closeModal, openModal } from "../shell/modal";
import { hasFolder } from "../shell/session";
import { show } from "../shell/view";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { Badge, Empty, Problem, report } from "../ui/Notice";
import { useLoad } from "../ui/useLoad";
import { deployedAs, Release } from "./Release";
import { Targets } from "./Targets";
import { readTarget, target, watched } from "./target";

const REFRESH_MS = 3000;

async function edit(name: string) {
  const { file, source, files } = await getProgram(name);
  for (const [path, text] of Object.entries(files)) await openText(path, text);
  await openText(file || `${name}.flow`, source);
  deployedAs.set(currentPath.value, name);
  show("compose");
}

function monitor(name: string) {
  watched.value = name;
  show("monitor");
}

function Running({ program, onRemoved }: { program: ProgramInfo; onRemoved: () => void }) {
  const { name, version, inputs, outputs, failure } = program;
  const remove = () =>
    openModal(
      <FormDialog
        title={`Remove ${name}?`}
        action="Remove"
        danger
        onSubmit={() => removeProgram(name).then(onRemoved)}
        onClose={closeModal}
      >
        <p>It stops, and its state and its outputs are deleted.</p>
      </FormDialog>,
    );
  return (
    <li class="stack">
      <div class="row">
        <strong class="mono cut">{name}</strong>
        <Badge>version {version}</Badge>
        <Badge tone={failure ? "bad" : "good"}>{failure ? "halted" : "running"}</Badge>
        <span class="spacer" />
        {!hasFolder() && <Button icon="code" label={`Edit ${name}`} onClick={() => edit(name).catch(report)} />}
        <Button icon="pulse" label={`Monitor ${name}`} onClick={() => monitor(name)}>
          Monitor
        </Button>
        <Button icon="trash" label={`Remove ${name}`} onClick={remove} />
      </div>
      <code class="muted">
        {inputs.join(", ")} → {outputs.join(", ")}
      </code>
      <Problem error={failure ?? undefined} />
    </li>
  );
}

export function Deploy() {
  const found = useLoad(null, readTarget);
  const listed = useLoad(target.value?.kind, listPrograms, REFRESH_MS);
  const programs = listed.value ?? [];
  const hasOutput = analysis.value?.graph.nodes.some(({ kind }) => kind === "output");
  return (
    <div class="scroll">
      <div class="sheet narrow">
        <Problem error={found.error} />
        {target.value && <Targets target={target.value} running={programs.length} />}
        <div class="deploy">
          {analysis.value?.ok && hasOutput ? (
            <Release key={currentPath.value} programs={programs} onDeployed={listed.reload} />
          ) : (
            <div class="card">
              {analysis.value && (
                <Empty icon="code" title={analysis.value.ok ? "The program has no output" : "The program has errors"}>
                  <Button onClick={() => show("compose")}>Go to the editor</Button>
                </Empty>
              )}
            </div>
          )}
          <section class="card stack" aria-label="Running programs">
            <h2>Running</h2>
            <Problem error={listed.error} />
            {listed.value?.length === 0 && <p class="muted">Nothing yet.</p>}
            <ul class="programs">
              {programs.map((program) => (
                <Running key={program.name} program={program} onRemoved={listed.reload} />
              ))}
            </ul>
          </section>
        </div>
      </div>
    </div>
  );
}
