import { useState } from "preact/hooks";
import type { Machine, TransitionText } from "../api/studio";
import { closeModal } from "../shell/modal";
import { FormDialog } from "../ui/Dialog";
import { SelectField, TextField } from "../ui/Field";
import { edit, part } from "./selection";

const declaredStates = (machine: Machine) => machine.states.filter(({ range }) => range).map(({ name }) => name);

interface Props {
  machine: Machine;
  value: TransitionText;
  onChange: (value: TransitionText) => void;
}

export function TransitionFields({ machine, value, onChange }: Props) {
  const triggers = [...machine.streams.map((name) => `on ${name}`), "after 5m", "at ", "on end", "when", "always"];
  const set = (name: keyof TransitionText) => (text: string) => onChange({ ...value, [name]: text || null });
  return (
    <>
      <TextField
        label="Trigger"
        required
        value={value.trigger}
        suggestions={triggers}
        onChange={(trigger) => onChange({ ...value, trigger })}
      />
      <TextField label="Guard" hint="optional" value={value.guard ?? ""} onChange={set("guard")} />
      <SelectField
        label="To"
        value={value.to ?? ""}
        choices={[["", "stays in its state"], ...declaredStates(machine), "done"]}
        onChange={set("to")}
      />
      <label class="field whole">
        <span>Action</span>
        <small>optional</small>
        <textarea
          class="mono"
          aria-label="Action"
          spellcheck={false}
          rows={Math.min(5, (value.action ?? "").split("\n").length)}
          placeholder="emit { ..key }"
          value={value.action ?? ""}
          onInput={(event) => set("action")(event.currentTarget.value)}
        />
      </label>
    </>
  );
}

export function AddTransition({ machine }: { machine: Machine }) {
  const states = declaredStates(machine);
  const [from, setFrom] = useState(states.find((name) => name === part.value?.state) ?? states[0] ?? "");
  const trigger = `on ${machine.streams[0] ?? "end"}`;
  const [text, setText] = useState<TransitionText>({ trigger, guard: null, to: null, action: null });
  const add = () =>
    edit({ kind: "add_transition", machine: machine.id, from: from || null, ...text }).then(
      () => (part.value = undefined),
    );
  return (
    <FormDialog
      title={`Add a transition to ${machine.name}`}
      action="Add transition"
      onSubmit={add}
      onClose={closeModal}
    >
      <SelectField label="From" value={from} choices={[...states, ["", "any state"]]} onChange={setFrom} />
      <TransitionFields machine={machine} value={text} onChange={setText} />
    </FormDialog>
  );
}
