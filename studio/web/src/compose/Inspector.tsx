// The panel under the diagram, for what is selected in it.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Arguments, Edit, GraphNode, Machine, Transition, TransitionText } from "../api/studio";
import { analysis } from "../editor/analysis";
import { useKeys } from "../shell/keys";
import { Button } from "../ui/Button";
import { SelectField } from "../ui/Field";
import { Badge, Problem } from "../ui/Notice";
import { useAction } from "../ui/useAction";
import { freePort } from "./dialogs";
import { FieldList, Parameters } from "./Parameters";
import { edit, nodeId, nodes, outputOf, part, showMachine, streamChoices, streamOf, streamValue } from "./selection";
import { TransitionFields } from "./TransitionForm";

interface FrameProps {
  title: string;
  kind: string;
  removal: Edit | undefined;
  /** What Apply does, once something has been changed. */
  change?: Edit;
  actions?: ComponentChildren;
  children: (make: (change: Edit) => void) => ComponentChildren;
}

function deselect() {
  nodeId.value = part.value = undefined;
}

function Frame({ title, kind, removal, change, actions, children }: FrameProps) {
  const { run, busy, error } = useAction();
  const make = (wanted: Edit) => run(() => edit(wanted));
  const remove = () => removal && !busy && run(() => edit(removal).then(deselect));
  useKeys({ Delete: remove, Backspace: remove, Escape: deselect });
  function submit(event: Event) {
    event.preventDefault();
    if (change) make(change);
  }
  return (
    <form class="inspector" aria-label="Inspector" onSubmit={submit}>
      <header class="bar">
        <h2 class="mono">{title}</h2>
        <Badge>{kind}</Badge>
        <span class="spacer" />
        {change && (
          <Button kind="primary" submit disabled={busy}>
            Apply
          </Button>
        )}
        {actions}
        {removal && <Button icon="trash" label="Remove" hint="Delete" onClick={remove} />}
        <Button icon="close" label="Deselect" hint="Esc" onClick={deselect} />
      </header>
      <Problem error={error} />
      <div class="fields">{children(make)}</div>
    </form>
  );
}

export function NodeInspector({ node }: { node: GraphNode }) {
  const written: Arguments = Object.fromEntries(node.arguments.map(({ name, value }) => [name, value ?? ""]));
  const [values, setValues] = useState(written);
  const changed = Object.entries(values).filter(([name, value]) => value !== written[name]);
  const feeding = (port: string | undefined) => {
    const edge = analysis.value?.graph.edges.find((edge) => edge.to === node.id && edge.port === port);
    return edge ? streamValue(edge.from) : "";
  };
  const choices = streamChoices(nodes.value.filter(({ id }) => id !== node.id));
  const free = freePort(node);
  const { machine } = node;
  return (
    <Frame
      title={node.title}
      kind={node.kind === "by" ? "key" : node.kind}
      removal={{ kind: "remove", node: node.id }}
      change={
        changed.length > 0
          ? { kind: "set_arguments", node: node.id, arguments: Object.fromEntries(changed) }
          : undefined
      }
      actions={machine && <Button onClick={() => showMachine(machine)}>Show states</Button>}
    >
      {(make) => (
        <>
          <Parameters
            parameters={node.arguments}
            values={values}
            fields={outputOf(feeding(node.ports[0]))?.fields ?? []}
            onChange={setValues}
          />
          {[...node.ports, ...(free ? [free] : [])].map((port) => (
            <SelectField
              key={port}
              label={port === free ? "Also reads" : node.ports.length === 1 ? "Reads" : port}
              value={feeding(port)}
              choices={free || !feeding(port) ? [["", "nothing"], ...choices] : choices}
              onChange={(value) =>
                make(
                  value
                    ? { kind: "connect", from: streamOf(value), to: node.id, port }
                    : { kind: "disconnect", to: node.id, port },
                )
              }
            />
          ))}
          {node.outputs.map(({ name, fields }) => (
            <FieldList key={name} title={name ?? "Gives"} fields={fields} />
          ))}
          <FieldList title="Key" fields={node.outputs[0]?.key} />
        </>
      )}
    </Frame>
  );
}

export function StateInspector({ machine, name }: { machine: Machine; name: string }) {
  const isDeclared = machine.states.some((state) => state.name === name && state.range);
  const removal: Edit = { kind: "remove_state", machine: machine.id, name };
  const variables = machine.variables.length > 0 ? `Variables: ${machine.variables.join(", ")}.` : "";
  return (
    <Frame
      title={name}
      kind={machine.kind === "pattern" ? "step" : "state"}
      removal={machine.editable && isDeclared ? removal : undefined}
    >
      {() => (
        <p class="muted whole">
          {machine.states[0]?.name === name && "An instance starts here. "}
          {variables}
        </p>
      )}
    </Frame>
  );
}

export function TransitionInspector({
  machine,
  index,
  transition,
}: {
  machine: Machine;
  index: number;
  transition: Transition;
}) {
  const { trigger, guard, to, action } = transition;
  const [text, setText] = useState<TransitionText>({ trigger, guard, to, action });
  const changed = JSON.stringify(text) !== JSON.stringify({ trigger, guard, to, action });
  const place = { machine: machine.id, index };
  return (
    <Frame
      title={`${transition.from ?? "any state"}${to ? ` → ${to}` : ""}`}
      kind="transition"
      removal={machine.editable ? { kind: "remove_transition", ...place } : undefined}
      change={changed ? { kind: "set_transition", ...place, ...text } : undefined}
    >
      {() => (
        <fieldset disabled={!machine.editable}>
          <TransitionFields machine={machine} value={text} onChange={setText} />
        </fieldset>
      )}
    </Frame>
  );
}
