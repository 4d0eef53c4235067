// The form that deploys the open program. It always shows the service's dry run first.

import { useState } from "preact/hooks";
import { hasStatus, post } from "../api/client";
import { type Deployed, type Deployment, getProgram, PROGRAM_NAME, type ProgramInfo, putProgram } from "../api/service";
import { source } from "../editor/buffers";
import { Button } from "../ui/Button";
import { Check, TextField } from "../ui/Field";
import { Badge, notify, Problem } from "../ui/Notice";
import { Prose } from "../ui/Prose";
import { useAction } from "../ui/useAction";
import { useLoad } from "../ui/useLoad";
import { target, targetName, watched } from "./target";

/** The name that each file was last deployed under, or opened from. */
export const deployedAs = new Map<string, string>();

const nameFor = (path: string) => deployedAs.get(path) ?? path.replace(/^.*\/|\.flow$/g, "").replace(/[^\w.-]/g, "-");
const paramsIn = (text: string) => [...text.matchAll(/^param\s+([\p{L}\p{N}_]+)[^=\n]*=\s*(.*)$/gmu)];

function PlanView({ plan, version, warnings }: Deployed) {
  const rows = [
    ...plan.reset.map(({ machine, reason }) => ({ machine, tone: "bad" as const, fate: "reset", reason })),
    ...plan.kept.map((machine) => ({
      machine,
      tone: "good" as const,
      fate: "kept",
      reason: "Every key carries on where it is.",
    })),
    ...plan.added.map((machine) => ({ machine, tone: "accent" as const, fate: "new", reason: "It starts empty." })),
  ];
  return (
    <>
      <p class="muted">
        {plan.replaces
          ? `Version ${version} would take over from version ${version - 1} at one point in the sequence.`
          : "There is no program of this name yet, so there is no state to lose."}
        {rows.length === 0 && " It has no machine that keeps state."}
      </p>
      <ul class="plan">
        {rows.map(({ machine, tone, fate, reason }) => (
          <li key={fate + machine}>
            <Badge tone={tone}>{fate}</Badge>
            <code>{machine}</code>
            <Prose text={reason} />
          </li>
        ))}
      </ul>
      {warnings && <pre class="listing">{warnings}</pre>}
    </>
  );
}

export function Release({ programs, onDeployed }: { programs: ProgramInfo[]; onDeployed: () => void }) {
  const { path, text } = source.value;
  const [name, setName] = useState(nameFor(path));
  const [typed, setTyped] = useState<Record<string, string>>({});
  const [agreedTo, setAgreedTo] = useState<string>();
  const { run, busy, error } = useAction();
  const version = programs.find((program) => program.name === name)?.version;

  const dryRun = useLoad([source.value, name, typed, version, target.value?.kind], async (signal) => {
    if (!PROGRAM_NAME.test(name)) throw new Error("A name has up to 64 letters, digits, dots, dashes and underscores.");
    const running = await getProgram(name, signal).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
    });
    // What the running version was given stays in force, unless it is changed here.
    const declared = paramsIn(text).map(([, param]) => param);
    const given = Object.entries({ ...running?.params, ...typed }).filter(
      ([param, value]) => value.trim() && declared.includes(param),
    );
    const params = Object.fromEntries(given);
    const body = {
      ...(await post<Deployment>("/studio/deployment", { ...source.value, params }, signal)),
      params,
      record: running?.record,
    };
    return { body, ...(await putProgram(name, { query: { dry_run: true }, body, signal })) };
  });
  const resets = dryRun.value?.plan.reset ?? [];
  // Agreement is to these resets of this version, and to no others.
  const terms = JSON.stringify([name, version, resets]);
  const mayDeploy = dryRun.value && !dryRun.loading && !busy && (resets.length === 0 || agreedTo === terms);

  function deploy(event: Event) {
    event.preventDefault();
    if (!mayDeploy) return;
    run(async () => {
      const deployed = await putProgram(name, {
        query: { reset: resets.length > 0 },
        body: dryRun.value?.body,
      }).finally(dryRun.reload);
      deployedAs.set(path, name);
      watched.value = name;
      notify(`Deployed ${name}, version ${deployed.version}.`);
      onDeployed();
    });
  }
  return (
    <form class="card stack" aria-label="Deployment" onSubmit={deploy}>
      <h2>
        Deploy <span class="mono">{path}</span>
      </h2>
      <div class="fields bare">
        <TextField
          label="Name"
          required
          value={name}
          suggestions={programs.map((program) => program.name)}
          onChange={setName}
        />
        {paramsIn(text).map(([, param = "", initial]) => (
          <TextField
            key={param}
            label={param}
            hint="param"
            placeholder={initial}
            value={typed[param] ?? dryRun.value?.body.params[param] ?? ""}
            onChange={(value) => setTyped({ ...typed, [param]: value })}
          />
        ))}
      </div>
      <section class="stack" aria-label="Plan" aria-busy={dryRun.loading}>
        <h3>What happens to the state</h3>
        {dryRun.value && <PlanView {...dryRun.value} />}
        <Problem error={dryRun.error} />
      </section>
      {resets.length > 0 && (
        <Check
          label="Reset that state. It cannot be brought back."
          value={agreedTo === terms}
          onChange={(on) => setAgreedTo(on ? terms : undefined)}
        />
      )}
      <Problem error={error} />
      <div class="row">
        <Button kind={resets.length > 0 ? "danger" : "primary"} submit disabled={!mayDeploy}>
          {resets.length > 0 ? "Reset and deploy" : "Deploy"}
        </Button>
        <span class="muted">to {targetName()}, as it stands in the editor</span>
      </div>
    </form>
  );
}
