import { useState } from "preact/hooks";
import type { Target, TargetChoice } from "../api/studio";
import { closeModal, openModal } from "../shell/modal";
import { FormDialog } from "../ui/Dialog";
import { SelectField } from "../ui/Field";
import { plural } from "../ui/format";
import { Warning } from "../ui/Notice";
import { askTarget } from "./target";

function Switch({ to, lost }: { to: Target["kind"]; lost: number }) {
  const [nodes, setNodes] = useState("3");
  const choice: TargetChoice = to === "cluster" ? { kind: to, nodes: Number(nodes) } : { kind: to };
  const title = {
    embedded: "Use the studio’s own service",
    cluster: "Start a local cluster",
    remote: "Use the remote service",
  }[to];
  return (
    <FormDialog
      title={title}
      action={to === "cluster" ? "Start the cluster" : "Switch"}
      onSubmit={() => askTarget("PUT", "target", choice)}
      onClose={closeModal}
    >
      {to === "cluster" && (
        <>
          <p>
            Each node is a process on this machine, and each slice has a copy on two of them. They stop with the studio.
          </p>
          <SelectField label="Nodes" value={nodes} choices={["2", "3", "4", "5", "6", "7", "8"]} onChange={setNodes} />
        </>
      )}
      {lost > 0 ? (
        <Warning text={`This stops ${plural(lost, "program")} and drops the state.`} />
      ) : (
        <p class="muted">Nothing that runs is stopped.</p>
      )}
    </FormDialog>
  );
}

export function Targets({ target, running }: { target: Target; running: number }) {
  const choices = [
    { kind: "embedded", title: "This studio", about: "A service in the studio’s own process" },
    {
      kind: "cluster",
      title: "Local cluster",
      about:
        target.kind === "cluster"
          ? `${plural(target.nodes.length, "node")} on this machine`
          : "Nodes on this machine, which you can kill",
    },
    { kind: "remote", title: "Remote service", about: target.remote ?? "Start the studio with --server URL" },
  ] as const;
  const pick = (to: Target["kind"]) => {
    if (to !== target.kind) openModal(<Switch to={to} lost={target.kind === "remote" ? 0 : running} />);
  };
  return (
    <fieldset class="targets" aria-label="Target">
      {choices.map(({ kind, title, about }) => (
        <button
          key={kind}
          type="button"
          aria-pressed={target.kind === kind}
          disabled={kind === "remote" && !target.remote}
          onClick={() => pick(kind)}
        >
          <strong>{title}</strong>
          <small>{about}</small>
        </button>
      ))}
    </fieldset>
  );
}
