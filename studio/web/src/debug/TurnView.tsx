// What one key of one machine did: its diagram, its guards, its variables and its timers.

import type { Instance, Tried, Turn } from "../api/debug";
import type { Machine } from "../api/studio";
import { goToLine } from "../editor/files";
import { headOf, States } from "../graph/States";
import { moment, readable, seconds } from "../ui/format";
import { Icon } from "../ui/Icon";
import { Badge, Problem, report } from "../ui/Notice";
import { EventText } from "./EventText";
import { nodeName, origin, toggleBreakpoint } from "./run";

/** A pattern's diagram is of its steps, and an `operator` has several machines, so neither has one here. */
function machineOf(node: number): Machine | undefined {
  const analysis = origin.value?.analysis;
  const drawn = analysis?.graph.nodes.find(({ stages }) => stages.includes(nodeName(node)));
  return analysis?.machines.find(({ id, kind }) => id === drawn?.machine && kind === "machine");
}

function TriedLine({ tried, machine }: { tried: Tried; machine: Machine | undefined }) {
  const { guard, taken, comparisons, to, file, line } = tried;
  const written = machine?.transitions[tried.transition];
  return (
    <li class="tried">
      <div class="row top">
        <Badge tone={taken ? "good" : "bad"}>{guard !== null ? `${guard}` : taken ? "taken" : "fault"}</Badge>
        <code class="spacer">
          {written ? headOf(written) : tried.trigger}
          {to && ` → ${to}`}
        </code>
        <button type="button" class="link" title={file} onClick={() => goToLine(file, line).catch(report)}>
          line {line}
        </button>
      </div>
      {comparisons.length > 0 && (
        <div class="comparisons">
          {comparisons.map(({ text, holds, line }, index) => (
            <code
              key={index}
              class={holds ? "passed" : "error"}
              title={`Line ${line} ${holds ? "holds" : "does not hold"}`}
            >
              <Icon name={holds ? "check" : "close"} />
              {readable(text)}
            </code>
          ))}
        </div>
      )}
    </li>
  );
}

function Variables({ before, after }: { before: Instance | null; after: Instance | null }) {
  const shown = (after ?? before)?.variables ?? [];
  if (shown.length === 0) return null;
  return (
    <>
      <h3>{after ? "Variables" : "Variables, before it was freed"}</h3>
      <dl aria-label="Variables">
        {shown.map(({ name, value, shared }, index) => {
          const old = before?.variables[index]?.value;
          const changed = old !== undefined && old !== value;
          return (
            <div key={index} class={changed ? "changed" : ""}>
              <dt title={shared ? "shared by every key" : undefined}>{shared ? `shared ${name}` : name}</dt>
              <dd>
                {changed && old.length <= 24 && <del>{readable(old)}</del>} {readable(value)}
              </dd>
            </div>
          );
        })}
      </dl>
    </>
  );
}

function Timers({ turn, machine }: { turn: Turn; machine: Machine | undefined }) {
  if (!turn.after?.timers.length) return null;
  return (
    <>
      <h3>Timers</h3>
      <dl aria-label="Timers">
        {turn.after.timers.map(({ transition, line, deadline }) => (
          <div key={transition}>
            <dt>{machine?.transitions[transition]?.trigger ?? `line ${line}`}</dt>
            <dd>
              {moment(deadline)}{" "}
              <span class="muted">in {seconds(Math.max(0, Date.parse(deadline) - Date.parse(turn.now)) / 1000)}</span>
            </dd>
          </div>
        ))}
      </dl>
    </>
  );
}

export function TurnView({ turn }: { turn: Turn }) {
  const machine = machineOf(turn.node);
  const outcomes = new Map<number, "taken" | "refused">();
  for (const { transition, taken } of turn.tried)
    if (taken || !outcomes.has(transition)) outcomes.set(transition, taken ? "taken" : "refused");
  const isFreed = turn.tried.some(({ taken, to }) => taken && to === "done");
  // A machine that declares no state has one, which the diagram names.
  const state = machine?.states.find(({ name }) => name === turn.after?.state) ?? machine?.states[0];
  const active = isFreed && !turn.after ? "done" : state?.name;
  return (
    <>
      {machine && (
        <States
          key={machine.id}
          machine={machine}
          compact
          active={active}
          outcomes={outcomes}
          onSelect={(part) => part?.state && toggleBreakpoint({ node: nodeName(turn.node), state: part.state })}
        />
      )}
      <div class="turn scroll">
        <Problem error={turn.faults.join("\n")} />
        <h3>{turn.tried.length > 0 ? "Transitions tried" : "No transition was tried"}</h3>
        <ol aria-label="Transitions tried">
          {turn.tried.map((tried, index) => (
            <TriedLine key={index} tried={tried} machine={machine} />
          ))}
        </ol>
        <Variables before={turn.before} after={turn.after} />
        <Timers turn={turn} machine={machine} />
        {turn.emitted.length > 0 && <h3>Emitted</h3>}
        <ol aria-label="Emitted">
          {turn.emitted.map((event, index) => (
            <li key={index}>
              <EventText event={event} now={turn.now} />
            </li>
          ))}
        </ol>
        {turn.event && (
          <>
            <h3>In answer to</h3>
            <EventText event={turn.event} now={turn.now} />
          </>
        )}
      </div>
    </>
  );
}
