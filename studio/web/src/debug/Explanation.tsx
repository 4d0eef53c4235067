// The panel under the table: why an event came, or why a key gave none.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Causes, Event, Page, Session, Turn, Why } from "../api/debug";
import { Button } from "../ui/Button";
import { count, plural, shortKey } from "../ui/format";
import { Problem } from "../ui/Notice";
import { Prose } from "../ui/Prose";
import { useLoad } from "../ui/useLoad";
import { EventText, isRoutine, outcomeOf, telling } from "./EventText";
import { ask, explained, focus, goTo, nodeName, pickKey, step } from "./run";

const TURNS_A_PAGE = 50;

function Line({
  at,
  node,
  whose,
  children,
}: {
  at: number;
  node?: number;
  whose?: string | null;
  children: ComponentChildren;
}) {
  const isCurrent = at === step.value && (focus.value.node ?? undefined) === node;
  return (
    <li>
      <button type="button" class="item" aria-pressed={isCurrent} onClick={() => goTo(at, { node, key: whose })}>
        <small class="step">{count(at)}</small>
        {children}
      </button>
    </li>
  );
}

function TurnLine({ turn }: { turn: Turn }) {
  const cause = turn.cause === "timers" ? "on a timer" : (turn.tried[0]?.trigger ?? "");
  return (
    <Line at={turn.step} node={turn.node} whose={turn.key}>
      <code class="cut">
        <b>{nodeName(turn.node)}</b> <span class="muted">{cause}</span> {outcomeOf(turn)}
      </code>
    </Line>
  );
}

function verdictOn({ total, inputs, reproduces, minimal }: Causes): string {
  const shown = inputs.length < total ? ` The last ${count(inputs.length)} are listed.` : "";
  if (!reproduces)
    return `It depends on ${plural(total, "input event")}, but they alone do not give the same event.${shown}`;
  const these = total === 1 ? "This input event alone gives it" : `These ${count(total)} input events alone give it`;
  return `${these}${minimal && total > 1 ? ", and each is needed" : ""}.${shown}`;
}

export function CausesPanel({ event }: { event: Event }) {
  const query = { stream: event.stream, index: event.index };
  const { value: causes, error, loading } = useLoad(query, (signal) => ask<Causes>("causes", query, signal));
  return (
    <section class="explanation" aria-label="Causes" aria-busy={loading}>
      <header class="bar">
        <h2>Causes</h2>
        <span class="cut spacer">
          <EventText event={event} />
        </span>
        <Button icon="close" label="Close the causes" onClick={() => (explained.value = undefined)} />
      </header>
      <div class="scroll">
        <Problem error={error} />
        {loading && <p class="lead muted">Tracing it back…</p>}
        {causes && !loading && (
          <>
            <p class="lead">{verdictOn(causes)}</p>
            <ol aria-label="Input events">
              {causes.inputs.map((input) => (
                <Line key={`${input.stream} ${input.index}`} at={input.step}>
                  <span class="cut">
                    <EventText event={input} />
                  </span>
                </Line>
              ))}
            </ol>
            <h3>Its path</h3>
            <ol aria-label="Path">
              {telling(causes.path).map((turn, index) => (
                <TurnLine key={index} turn={turn} />
              ))}
            </ol>
          </>
        )}
      </div>
    </section>
  );
}

function History({ whose, revision }: { whose: string; revision: boolean }) {
  const [offset, setOffset] = useState(0);
  const query = { key: whose, offset, limit: TURNS_A_PAGE };
  const { value: page, error } = useLoad([query, revision], (signal) => ask<Page<Turn>>("turns", query, signal));
  if (!page?.total) return <Problem error={error} />;
  const lastOffset = Math.floor((page.total - 1) / TURNS_A_PAGE) * TURNS_A_PAGE;
  return (
    <>
      <h3>
        <span class="spacer">
          Turns {count(page.offset + 1)} to {count(page.offset + page.rows.length)} of {count(page.total)}
        </span>
        {lastOffset > 0 && (
          <>
            <Button
              icon="previous"
              label="Earlier turns"
              disabled={offset === 0}
              onClick={() => setOffset(offset - TURNS_A_PAGE)}
            />
            <Button
              icon="next"
              label="Later turns"
              disabled={offset >= lastOffset}
              onClick={() => setOffset(offset + TURNS_A_PAGE)}
            />
            <Button
              icon="last"
              label="Last turns"
              disabled={offset >= lastOffset}
              onClick={() => setOffset(lastOffset)}
            />
          </>
        )}
      </h3>
      <ol aria-label="Turns">
        {telling(page.rows).map((turn, index) => (
          <TurnLine key={index} turn={turn} />
        ))}
      </ol>
    </>
  );
}

export function KeyPanel({ session, whose }: { session: Session; whose: string }) {
  const { value: why, error } = useLoad([whose, session.running], (signal) => ask<Why>("why", { key: whose }, signal));
  return (
    <section class="explanation" aria-label="The key’s story">
      <header class="bar">
        <h2>Key</h2>
        <code class="cut spacer">{shortKey(why?.key ?? whose)}</code>
        <Button icon="close" label="Drop the key" onClick={() => pickKey("")} />
      </header>
      <div class="scroll">
        <Problem error={error} />
        {why && (
          <div class="lead">
            <Prose text={why.verdict} />
          </div>
        )}
        <ul aria-label="Stages">
          {why?.nodes
            .filter(({ faults, last }) => faults > 0 || !isRoutine(last))
            .map(({ node, events, ignored, faults, emitted, last }) => (
              <Line key={node} at={last.step} node={node} whose={last.key}>
                <b class="mono">{nodeName(node)}</b>
                <span class="cut">
                  {count(events)} in, {count(ignored)} ignored, {faults > 0 && `${plural(faults, "fault")}, `}
                  {count(emitted)} out{last.after && `; ends in ${last.after.state}`}
                </span>
              </Line>
            ))}
        </ul>
        <History whose={whose} revision={session.running} />
      </div>
    </section>
  );
}
