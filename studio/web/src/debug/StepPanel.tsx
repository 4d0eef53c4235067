import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Session, Step, Turn } from "../api/debug";
import { Button } from "../ui/Button";
import { count, moment, shortKey } from "../ui/format";
import { Empty, Problem } from "../ui/Notice";
import { useLoad } from "../ui/useLoad";
import { EventText, outcomeOf, telling } from "./EventText";
import { ask, focus, key, nodeName, step } from "./run";
import { TurnView } from "./TurnView";

const TURNS_A_PAGE = 50;

/** The turn that was asked for, or else the first of a machine that keeps state. */
function likeliest(turns: Turn[], session: Session): number {
  const { node, key, state } = focus.value;
  const fits = (turn: Turn) =>
    turn.node === node &&
    (!key || turn.key === key || shortKey(turn.key ?? "") === key) &&
    (!state || turn.tried.some(({ taken, to }) => taken && to === state));
  const preferences: ((turn: Turn) => boolean | undefined)[] = [
    (turn) => fits(turn) && turn.emitted.length > 0,
    fits,
    (turn) => session.nodes[turn.node]?.stateful,
    () => true,
  ];
  return preferences.map((wanted) => turns.findIndex(wanted)).find((index) => index >= 0) ?? 0;
}

/** A step may have thousands of turns. Then they are narrowed to the one that was asked for, if it has any. */
async function loadStep(offset: number, signal: AbortSignal): Promise<Step> {
  const query = { step: step.value, key: key.value || null, offset };
  const whole = await ask<Step>("step", query, signal);
  const { node, key: whose } = focus.value;
  if (whole.total <= TURNS_A_PAGE || node == null) return whole;
  const narrow = await ask<Step>("step", { ...query, node, key: whose ?? query.key }, signal);
  return narrow.total > 0 ? narrow : whole;
}

export function StepPanel({ session }: { session: Session }) {
  const place = JSON.stringify([step.value, key.value, focus.value]);
  const [chosen, setChosen] = useState<{ place: string; offset: number; turn?: number }>();
  const { offset = 0, turn: picked } = chosen?.place === place ? chosen : {};
  const {
    value: shown,
    error,
    loading,
  } = useLoad([place, offset, session.steps > 0], async (signal) =>
    session.steps > 0 ? loadStep(offset, signal) : undefined,
  );
  const ref = useRef<HTMLOListElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: only a new step scrolls the list
  useLayoutEffect(() => {
    ref.current?.querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
  }, [shown]);
  if (error) return <Problem error={error} />;
  if (!shown) return <Empty icon="clock" title="No steps yet" />;

  const turns = telling(shown.turns);
  const index = picked ?? likeliest(turns, session);
  const turn = turns[index];
  return (
    <section class="step-panel" aria-label="Step" aria-busy={loading}>
      <header class="bar">
        <h2>Step {count(shown.step)}</h2>
        <span class="muted mono cut spacer">{moment(shown.now)}</span>
        {shown.total > TURNS_A_PAGE && (
          <>
            <small class="muted">{count(shown.total)} turns</small>
            <Button
              icon="previous"
              label="Earlier turns of the step"
              disabled={offset === 0}
              onClick={() => setChosen({ place, offset: offset - TURNS_A_PAGE })}
            />
            <Button
              icon="next"
              label="Later turns of the step"
              disabled={offset + TURNS_A_PAGE >= shown.total}
              onClick={() => setChosen({ place, offset: offset + TURNS_A_PAGE })}
            />
          </>
        )}
      </header>
      <p class="cause">
        {shown.event ? (
          <EventText event={shown.event} now={shown.now} />
        ) : shown.kind === "end" ? (
          "The input ends."
        ) : (
          "Timers are due."
        )}
      </p>
      <ol ref={ref} class="turns" aria-label="Turns of the step">
        {turns.map((each, position) => (
          <li key={position}>
            <button
              type="button"
              class="item"
              aria-pressed={position === index}
              onClick={() => setChosen({ place, offset, turn: position })}
            >
              <b class="mono">{nodeName(each.node)}</b>
              {each.key && <code class="cut key">{shortKey(each.key)}</code>}
              <small class="cut">{outcomeOf(each)}</small>
            </button>
          </li>
        ))}
      </ol>
      {turn ? (
        <TurnView turn={turn} />
      ) : (
        <p class="none">{key.value ? "The key has no turn in this step." : "No machine ran in this step."}</p>
      )}
    </section>
  );
}
