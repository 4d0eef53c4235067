import { getStatus, listPrograms } from "../api/service";
import { readTarget, target, targetName, watched } from "../deploy/target";
import { session } from "../shell/session";
import { show } from "../shell/view";
import { Button } from "../ui/Button";
import { Options } from "../ui/Field";
import { moment } from "../ui/format";
import { Badge, Empty, Problem, Warning } from "../ui/Notice";
import { useLoad } from "../ui/useLoad";
import { Figures } from "./Figures";
import { record } from "./history";
import { LoadControls } from "./Load";
import { NodeMap } from "./NodeMap";
import { Connectors, Feeds, Replicas, Stages } from "./tables";

const REFRESH_MS = 1000;

async function read(signal: AbortSignal) {
  const [programs] = await Promise.all([listPrograms(signal), readTarget()]);
  const info = programs.find(({ name }) => name === watched.value) ?? programs[0];
  const status = info && (await getStatus(info.name, signal));
  const program = status?.programs.find(({ name }) => name === info?.name);
  if (!info || !status || !program) return { programs };
  return {
    programs,
    live: { info, status, program, readings: record(`${targetName()} ${info.name}`, status, program) },
  };
}

export function Monitor() {
  const { value, error } = useLoad(watched.value, read, REFRESH_MS);
  const group = session.value?.group && <Replicas />;
  if (!value?.live) {
    return (
      <div class="scroll">
        <div class="sheet">
          <Problem error={error} />
          {group}
          {value && (
            <Empty icon="pulse" title={`Nothing runs on ${targetName()}`}>
              <p>Deploy a program to see its throughput, latency and state here.</p>
              <Button kind="primary" onClick={() => show("deploy")}>
                Go to Deploy
              </Button>
            </Empty>
          )}
        </div>
      </div>
    );
  }
  const { info, status, program, readings } = value.live;
  const { load, kind } = target.value ?? {};
  return (
    <>
      <div class="bar toolbar">
        <select
          class="mono"
          aria-label="Monitored program"
          value={program.name}
          onChange={(event) => (watched.value = event.currentTarget.value)}
        >
          <Options choices={value.programs.map(({ name }) => name)} />
        </select>
        <Badge>version {program.version}</Badge>
        <Badge tone={error ? "warn" : program.failure ? "bad" : "good"}>
          {error ? "no answer" : program.failure ? "halted" : "running"}
        </Badge>
        <span class="muted cut spacer">
          on {targetName()}
          {program.now && `, with its clock at ${moment(program.now).slice(0, 19)}`}
        </span>
        {kind && kind !== "remote" && <LoadControls load={load ?? null} name={info.name} inputs={info.inputs} />}
      </div>
      <div class="scroll">
        <div class="sheet">
          <Problem error={error ?? status.failure ?? program.failure ?? undefined} />
          {load?.problem && <Warning text={`The load is not being taken: ${load.problem}`} />}
          <Figures status={status} program={program} readings={readings} />
          <NodeMap nodes={program.nodes} stageOrder={program.stages.map(({ name }) => name)} />
          <Stages stages={program.stages} />
          {group}
          <Connectors connectors={status.connectors} />
          <Feeds key={program.name} program={program.name} />
        </div>
      </div>
    </>
  );
}
