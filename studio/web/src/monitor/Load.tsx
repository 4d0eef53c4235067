import { useState } from "preact/hooks";
import { getProgram } from "../api/service";
import type { LoadChoice, Target } from "../api/studio";
import { SampleFields } from "../debug/SampleFields";
import { samples } from "../debug/samples";
import { askTarget } from "../deploy/target";
import { closeModal, openModal } from "../shell/modal";
import { Button } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import { SelectField } from "../ui/Field";
import { count } from "../ui/format";
import { report } from "../ui/Notice";

const RATES = [1, 10, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000];

function StartLoad({ name, inputs }: { name: string; inputs: string[] }) {
  const [chosen, setChosen] = useState(samples.value.filter(({ input }) => !input || inputs.includes(input)));
  const [rate, setRate] = useState("1000");
  async function start() {
    const { file, source, files, params } = await getProgram(name);
    const choice: LoadChoice = {
      source: { path: file, text: source, files, params },
      samples: chosen,
      rate: Number(rate),
    };
    await askTarget("PUT", "load", choice);
  }
  return (
    <FormDialog
      title={`Send a load to ${name}`}
      action="Start"
      disabled={chosen.length === 0}
      onSubmit={start}
      onClose={closeModal}
    >
      <p class="muted">The sample is replayed in a loop, and each event gets the time at which it is sent.</p>
      <SampleFields inputs={inputs} value={chosen} onChange={setChosen} />
      <SelectField
        label="Events a second"
        value={rate}
        choices={RATES.map((each) => [`${each}`, count(each)])}
        onChange={setRate}
      />
    </FormDialog>
  );
}

export function LoadControls({ load, name, inputs }: { load: Target["load"]; name: string; inputs: string[] }) {
  if (!load)
    return (
      <Button icon="play" onClick={() => openModal(<StartLoad name={name} inputs={inputs} />)}>
        Send a load
      </Button>
    );
  const lower = RATES.findLast((rate) => rate < load.rate);
  const higher = RATES.find((rate) => rate > load.rate);
  const pace = (rate: number | undefined) => askTarget("PATCH", "load", { rate }).catch(report);
  return (
    <>
      <output aria-label="Load">
        <span class="muted">Load</span> {count(load.rate)} events/s
      </output>
      <Button icon="minus" disabled={!lower} onClick={() => pace(lower)}>
        Lower
      </Button>
      <Button icon="plus" disabled={!higher} onClick={() => pace(higher)}>
        Raise
      </Button>
      <Button icon="stop" onClick={() => askTarget("DELETE", "load").catch(report)}>
        Stop
      </Button>
    </>
  );
}
