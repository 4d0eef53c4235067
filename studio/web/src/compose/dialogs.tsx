// The small forms that each make one edit.

import { useState } from "preact/hooks";
import type { GraphNode, Machine } from "../api/studio";
import { analysis } from "../editor/analysis";
import { closeModal, openModal } from "../shell/modal";
import { FormDialog } from "../ui/Dialog";
import { SelectField, TextField } from "../ui/Field";
import { report } from "../ui/Notice";
import { edit, firstStream, node, nodes, part, showMachine, streamChoices, streamOf } from "./selection";

const NAME = "[\\p{L}_][\\p{L}\\p{N}_]*";

function NameField(props: { label?: string; value: string; placeholder: string; onChange: (name: string) => void }) {
  return <TextField label="Name" pattern={NAME} required {...props} />;
}

/** Splits `a: int, b: map<text, int>` at the commas that are not inside a type. */
function fieldsIn(text: string) {
  const pieces = [""];
  let depth = 0;
  for (const character of text) {
    depth += Number("<{".includes(character)) - Number(">}".includes(character));
    if (character === "," && depth === 0) pieces.push("");
    else pieces[pieces.length - 1] += character;
  }
  return pieces
    .filter((piece) => piece.trim())
    .map((piece) => {
      const [, name, type] = piece.match(/^\s*([^:]+?)\s*:\s*(\S.*?)\s*$/) ?? [];
      if (!name || !type) throw new Error(`Write “${piece.trim()}” as a name, a colon and a type, such as price: int.`);
      return { name, type };
    });
}

export function AddInput() {
  const events = analysis.value?.events ?? [];
  const [name, setName] = useState("");
  const [event, setEvent] = useState("");
  const [fields, setFields] = useState("time: time, ");
  const isNew = !events.includes(event);
  const add = async () => edit({ kind: "add_input", name, event, fields: isNew ? fieldsIn(fields) : undefined });
  return (
    <FormDialog title="Add an input" action="Add input" onSubmit={add} onClose={closeModal}>
      <NameField value={name} placeholder="trades" onChange={setName} />
      <TextField
        label="Event type"
        hint="a new one, or one that is declared"
        pattern={NAME}
        required
        value={event}
        placeholder="Trade"
        suggestions={events}
        onChange={setEvent}
      />
      {isNew && (
        <TextField
          label="Fields"
          hint="int, float, bool, text, time, duration"
          required
          value={fields}
          onChange={setFields}
        />
      )}
      <p class="muted">Or drop a data file on the page, and its declaration is written for you.</p>
    </FormDialog>
  );
}

export function AddOutput() {
  const [name, setName] = useState("");
  const [from, setFrom] = useState(firstStream(node.value ?? nodes.value.findLast(({ kind }) => kind !== "output")));
  const add = () => edit({ kind: "add_output", name, from: streamOf(from) });
  return (
    <FormDialog title="Add an output" action="Add output" onSubmit={add} onClose={closeModal}>
      <NameField value={name} placeholder="alerts" onChange={setName} />
      <SelectField label="Reads" required value={from} choices={streamChoices(nodes.value)} onChange={setFrom} />
    </FormDialog>
  );
}

export function AddMachine() {
  const input = nodes.value.find(({ kind }) => kind === "input");
  const type = input?.detail.match(/^[\p{L}\p{N}_]+/u)?.[0] ?? analysis.value?.events[0];
  const [name, setName] = useState("");
  const [parameters, setParameters] = useState(type ? `${type.toLowerCase()}: ${type}` : "");
  const [state, setState] = useState("Idle");
  const add = () => edit({ kind: "add_machine", name, parameters, state }).then(() => showMachine(name));
  return (
    <FormDialog title="Add a machine" action="Add machine" onSubmit={add} onClose={closeModal}>
      <NameField value={name} placeholder="Overheat" onChange={setName} />
      <TextField
        label="Parameters"
        hint="its streams, then its constants"
        required
        value={parameters}
        placeholder="reading: Reading, limit: float = 90.0"
        onChange={setParameters}
      />
      <NameField label="First state" value={state} placeholder="Idle" onChange={setState} />
    </FormDialog>
  );
}

export function AddState({ machine }: { machine: Machine }) {
  const [name, setName] = useState("");
  const add = () => edit({ kind: "add_state", machine: machine.id, name }).then(() => (part.value = undefined));
  return (
    <FormDialog title={`Add a state to ${machine.name}`} action="Add state" onSubmit={add} onClose={closeModal}>
      <NameField value={name} placeholder="Alarmed" onChange={setName} />
    </FormDialog>
  );
}

/** A `merge` takes any number of streams, so it always has a free port. */
export const freePort = (to: GraphNode) => (to.title === "merge" ? `stream${to.ports.length + 1}` : undefined);

function Connect({ from, to }: { from: GraphNode; to: GraphNode }) {
  const [stream, setStream] = useState(firstStream(from));
  const [port, setPort] = useState(freePort(to) ?? to.ports[0] ?? "");
  const join = () => edit({ kind: "connect", from: streamOf(stream), to: to.id, port });
  return (
    <FormDialog title={`Connect ${from.title} to ${to.title}`} action="Connect" onSubmit={join} onClose={closeModal}>
      <SelectField label="Stream" value={stream} choices={streamChoices([from])} onChange={setStream} />
      {!freePort(to) && <SelectField label="Parameter" value={port} choices={to.ports} onChange={setPort} />}
    </FormDialog>
  );
}

/** Asks only if there is a choice of stream or of port. */
export function connect(from: GraphNode, to: GraphNode) {
  const port = freePort(to) ?? (to.ports.length === 1 ? to.ports[0] : undefined);
  if (port === undefined || from.outputs.length > 1) openModal(<Connect from={from} to={to} />);
  else edit({ kind: "connect", from: streamOf(firstStream(from)), to: to.id, port }).catch(report);
}
