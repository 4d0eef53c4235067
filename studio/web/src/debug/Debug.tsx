import { useEffect } from "preact/hooks";
import type { Session } from "../api/debug";
import { analysis, isFresh } from "../editor/analysis";
import { keyName, useKeys } from "../shell/keys";
import { openModal } from "../shell/modal";
import { show } from "../shell/view";
import { Button } from "../ui/Button";
import { count, plural } from "../ui/format";
import { Empty, Problem, report, Warning } from "../ui/Notice";
import { Split } from "../ui/Split";
import { ChooseSamples, SaveTest } from "./dialogs";
import { Events, Rejects } from "./Events";
import { CausesPanel, KeyPanel } from "./Explanation";
import { continueTo, explained, goTo, key, origin, run, runError, start, step, stepBy, stream, wanted } from "./run";
import { Sidebar } from "./Sidebar";
import { StepPanel } from "./StepPanel";
import { describeSamples, samples } from "./samples";

const chooseSamples = () => openModal(<ChooseSamples />);

function Stepper({ session }: { session: Session }) {
  const last = Math.max(0, session.steps - 1);
  const actions = {
    ArrowLeft: () => stepBy(-1).catch(report),
    ArrowRight: () => stepBy(1).catch(report),
    "Shift+ArrowLeft": () => continueTo(-1).catch(report),
    "Shift+ArrowRight": () => continueTo(1).catch(report),
  };
  useKeys(actions);
  const jump = (event: Event) => goTo(Math.round(Number((event.currentTarget as HTMLInputElement).value)) || 0);
  return (
    <>
      <div class="row tight">
        <Button icon="backward" label="Continue backwards" hint="Shift+←" onClick={actions["Shift+ArrowLeft"]} />
        <Button icon="previous" label="Step back" hint="←" onClick={actions.ArrowLeft} />
        <Button icon="next" label="Step forward" hint="→" onClick={actions.ArrowRight} />
        <Button icon="forward" label="Continue" hint="Shift+→" onClick={actions["Shift+ArrowRight"]} />
      </div>
      <input
        class="spacer"
        type="range"
        aria-label="Position in the run"
        min={0}
        max={last}
        value={step.value}
        onInput={jump}
      />
      <input
        class="step-number"
        type="number"
        aria-label="Step number"
        min={0}
        max={last}
        value={step.value}
        onInput={jump}
      />
      <span class="muted">of {count(last)}</span>
      <Button icon="flask" disabled={session.steps === 0} onClick={() => openModal(<SaveTest />)}>
        Save as test
      </Button>
    </>
  );
}

function Recording({ session }: { session: Session }) {
  const index = stream.value;
  const shown = index === "rejects" ? undefined : session.streams[index];
  return (
    <div class="recording">
      <Sidebar session={session} />
      <Split name="the events" initial={57}>
        <div class="pane">
          {shown && index !== "rejects" ? (
            <Events key={index} session={session} index={index} stream={shown} />
          ) : (
            <Rejects session={session} />
          )}
          {explained.value ? (
            <CausesPanel event={explained.value} />
          ) : (
            key.value && <KeyPanel key={key.value} session={session} whose={key.value} />
          )}
          {!explained.value && !key.value && shown?.kind === "output" && shown.events > 0 && (
            <footer class="status">Click an event to see what caused it.</footer>
          )}
        </div>
        <div class="pane">
          <StepPanel session={session} />
        </div>
      </Split>
    </div>
  );
}

export function Debug() {
  const canRun = isFresh.value && analysis.value?.ok && samples.value.length > 0;
  const request = JSON.stringify(wanted.value);
  const isCurrent = request === JSON.stringify(origin.value?.request);
  useEffect(() => {
    if (canRun && !isCurrent) start();
  }, [canRun, isCurrent]);
  useKeys({ "Mod+Enter": () => canRun && start() });

  if (analysis.value && !analysis.value.ok) {
    return (
      <Empty icon="error" title="The program has errors">
        <p>It can run once they are fixed.</p>
        <Button kind="primary" onClick={() => show("compose")}>
          Show them
        </Button>
      </Empty>
    );
  }
  if (samples.value.length === 0) {
    return (
      <Empty icon="file" title="Run the program on a sample">
        <p>Choose a data file, or drop one here. Every step is recorded, so you can go back as well as forward.</p>
        <Button kind="primary" onClick={chooseSamples}>
          Choose a sample
        </Button>
      </Empty>
    );
  }
  const session = isCurrent ? run.value : undefined;
  return (
    <>
      <div class="bar toolbar">
        <Button icon="file" hint="Choose the sample" onClick={chooseSamples}>
          <span class="cut">{describeSamples(samples.value)}</span>
        </Button>
        <Button icon="play" label="Run again" hint={keyName("Mod+Enter")} disabled={!canRun} onClick={start} />
        <output class="muted" aria-label="Run" aria-busy={session?.running ?? !runError.value}>
          {session
            ? `${plural(session.events, "event")}${session.running ? " so far…" : ""}`
            : runError.value
              ? ""
              : "Starting…"}
        </output>
        {session && <Stepper session={session} />}
      </div>
      <Problem error={runError.value} />
      {session?.stopped && <Warning text={session.stopped} />}
      {session && <Recording key={session.id} session={session} />}
    </>
  );
}
