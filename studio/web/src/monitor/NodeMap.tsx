import type { NodeStatus, SliceStatus } from "../api/service";
import { askTarget, target } from "../deploy/target";
import { Button } from "../ui/Button";
import { Badge, Problem, type Tone } from "../ui/Notice";
import { useAction } from "../ui/useAction";

const STATE_TONES: Record<NodeStatus["state"], Tone> = { up: "good", draining: "warn", apart: "warn", down: "bad" };
const LOOKS = ["primary", "active", "passive", "rebuilding"] as const;

const lookOf = ({ role, mode }: SliceStatus) => (role === "primary" && mode === "active" ? "primary" : mode);

/** Every node has a place for every slice, so that a copy is seen to move straight across. */
function Node({ node, stages }: { node: NodeStatus; stages: Map<string, number> }) {
  const { run, busy, error } = useAction();
  const process = target.value?.nodes.find(({ name }) => name === node.name);
  const verb = process?.up ? "kill" : "start";
  return (
    <section class={`cluster-node ${node.state}`} aria-label={`Node ${node.name}`}>
      <header class="row">
        <strong class="mono cut">{node.name}</strong>
        <Badge tone={STATE_TONES[node.state]}>{node.state}</Badge>
        <span class="muted spacer">{node.state !== "down" && `${Math.round(100 * node.load)}% load`}</span>
        {process && (
          <Button
            disabled={busy}
            hint={process.up ? `kill -9 ${process.pid}` : undefined}
            onClick={() => run(() => askTarget("POST", `nodes/${encodeURIComponent(node.name)}/${verb}`))}
          >
            {process.up ? "Kill" : "Start"}
          </Button>
        )}
      </header>
      <Problem error={error} />
      <dl>
        {[...stages].map(([stage, slices]) => (
          <div key={stage}>
            <dt class="cut" title={stage}>
              {stage}
            </dt>
            <dd>
              {Array.from({ length: slices }, (_, index) => {
                const copy = node.slices.find((each) => each.stage === stage && each.slice === index);
                if (!copy) return <span key={index} class="slice" />;
                const label = `${stage} slice ${index}: ${lookOf(copy)}`;
                return (
                  <span key={index} class={`slice ${lookOf(copy)}`} role="img" aria-label={label} title={label}>
                    {index}
                  </span>
                );
              })}
            </dd>
          </div>
        ))}
      </dl>
    </section>
  );
}

export function NodeMap({ nodes, stageOrder }: { nodes: NodeStatus[]; stageOrder: string[] }) {
  if (nodes.length === 0) return null;
  const copies = nodes.flatMap(({ slices }) => slices);
  copies.sort((a, b) => stageOrder.indexOf(a.stage) - stageOrder.indexOf(b.stage) || a.stage.localeCompare(b.stage));
  const stages = new Map<string, number>();
  for (const { stage, slice } of copies) stages.set(stage, Math.max(stages.get(stage) ?? 0, slice + 1));
  return (
    <section class="card stack" aria-label="Nodes and slices">
      <header class="row">
        <h2 class="spacer">Nodes and slices</h2>
        {LOOKS.map((look) => (
          <span key={look} class="legend">
            <span class={`slice ${look}`} />
            {look}
          </span>
        ))}
      </header>
      <div class="cluster">
        {nodes.map((node) => (
          <Node key={node.name} node={node} stages={stages} />
        ))}
      </div>
    </section>
  );
}
