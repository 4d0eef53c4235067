import { useState } from "preact/hooks";
import type { Session, TestBlock } from "../api/debug";
import { applyEdits, editor } from "../editor/editor";
import { closeModal } from "../shell/modal";
import { show } from "../shell/view";
import { FormDialog } from "../ui/Dialog";
import { type Choice, SelectField, TextField } from "../ui/Field";
import { count, shortKey } from "../ui/format";
import { notify, Problem } from "../ui/Notice";
import { useLoad } from "../ui/useLoad";
import { ask, explained, hasBreakpoint, key, step, streamName, toggleBreakpoint, until } from "./run";
import { SampleFields } from "./SampleFields";
import { chooseSamples, inputs, samples } from "./samples";

export function ChooseSamples() {
  const [chosen, setChosen] = useState(samples.value);
  const [more, setMore] = useState(until.value);
  async function use() {
    until.value = more.trim();
    chooseSamples(chosen);
  }
  return (
    <FormDialog
      title="Run on a sample"
      action="Use it"
      disabled={chosen.length === 0}
      onSubmit={use}
      onClose={closeModal}
    >
      <SampleFields inputs={inputs.value} value={chosen} onChange={setChosen} />
      <TextField
        label="Run the clock on"
        hint="after the sample, so that timers fire"
        placeholder="5m"
        value={more}
        onChange={setMore}
      />
    </FormDialog>
  );
}

export function AddBreakpoint({ session }: { session: Session }) {
  const [entered, setEntered] = useState("");
  const [stream, setStream] = useState("");
  const [wantedKey, setKey] = useState(key.value);
  const states = session.nodes
    .filter(({ stateful }) => stateful)
    .flatMap(({ name, states }) =>
      [...states, "done"].map((state): Choice => [JSON.stringify({ node: name, state }), `${name} → ${state}`]),
    );
  const streams = [...new Set(session.streams.map(({ name }) => name))];
  async function add() {
    const wanted = { ...JSON.parse(entered || "{}"), key: wantedKey.trim() || undefined, stream: stream || undefined };
    if (!hasBreakpoint(wanted)) toggleBreakpoint(wanted);
  }
  return (
    <FormDialog
      title="Add a breakpoint"
      action="Add breakpoint"
      disabled={!entered && !stream && !wantedKey.trim()}
      onSubmit={add}
      onClose={closeModal}
    >
      <p class="muted">It stops at a step where all that you fill in holds.</p>
      <SelectField
        label="A state is entered"
        value={entered}
        choices={[["", "any"], ...states]}
        onChange={setEntered}
      />
      <SelectField
        label="A stream has an event"
        value={stream}
        choices={[["", "any"], ...streams]}
        onChange={setStream}
      />
      <TextField
        label="The key is"
        hint="its values, with commas between"
        placeholder="any"
        value={wantedKey}
        onChange={setKey}
      />
    </FormDialog>
  );
}

function scopes(): { label: string; query: Record<string, string | number> }[] {
  const event = explained.value;
  return [
    ...(event
      ? [
          {
            label: `The events that caused this one of ${streamName(event.stream)}`,
            query: { stream: event.stream, index: event.index },
          },
        ]
      : []),
    ...(key.value ? [{ label: `The events of the key ${shortKey(key.value)}`, query: { key: key.value } }] : []),
    { label: `Everything up to step ${count(step.value)}`, query: { step: step.value } },
  ];
}

export function SaveTest() {
  const choices = scopes();
  const [name, setName] = useState("what the debugger showed");
  const [scope, setScope] = useState(choices[0]?.label ?? "");
  const query = choices.find(({ label }) => label === scope)?.query;
  // The name is left out of the key: each answer costs a run.
  const preview = useLoad(query, (signal) => ask<TestBlock>("test", { ...query, name: "…" }, signal));
  async function add() {
    const { text } = await ask<TestBlock>("test", { ...query, name });
    const whole = editor.state.doc.toString();
    applyEdits([{ from: whole.trimEnd().length, to: whole.length, insert: `\n\n${text.trim()}\n` }]);
    show("compose");
    notify("The test is at the end of the program.");
  }
  return (
    <FormDialog
      title="Save as a test"
      action="Add to the program"
      wide
      disabled={!preview.value || preview.loading}
      onSubmit={add}
      onClose={closeModal}
    >
      <TextField label="Name" required value={name} onChange={setName} />
      <SelectField label="It sends" value={scope} choices={choices.map(({ label }) => label)} onChange={setScope} />
      {preview.value && <pre class="listing">{preview.value.text}</pre>}
      <Problem error={preview.error} />
    </FormDialog>
  );
}
