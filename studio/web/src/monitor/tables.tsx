import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { get } from "../api/client";
import { type ConnectorStatus, latestLines, type StageStatus } from "../api/service";
import type { Group } from "../api/studio";
import { compact, count, seconds, shortKey } from "../ui/format";
import { Badge, Problem, Warning } from "../ui/Notice";
import { Tabs } from "../ui/Tabs";
import { useLoad } from "../ui/useLoad";

const PERCENTILES = ["p50", "p90", "p99", "max"] as const;
const HOT_KEYS_SHOWN = 3;
const LINES_SHOWN = 12;
const REFRESH_MS = 2000;

function Table({
  title,
  columns,
  numbers,
  children,
}: {
  title: string;
  columns: string[];
  numbers: string[];
  children: ComponentChildren;
}) {
  return (
    <section class="card flush" aria-label={title}>
      <h2>{title}</h2>
      <table class="report">
        <thead>
          <tr>
            {columns.map((name) => (
              <th key={name} class={numbers.includes(name) ? "number" : ""}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </section>
  );
}

export function Stages({ stages }: { stages: StageStatus[] }) {
  const numbers = ["events/s", ...PERCENTILES, "keys"];
  if (stages.length === 0) return null;
  return (
    <Table title="Stages" columns={["stage", ...numbers, "hot keys"]} numbers={numbers}>
      {stages.map(({ name, events_per_second, latency, keys, hot_keys }) => (
        <tr key={name}>
          <td class="mono">{name}</td>
          <td class="number">{compact(events_per_second)}</td>
          {PERCENTILES.map((which) => (
            <td key={which} class="number">
              {latency ? seconds(latency[`${which}_seconds`]) : "–"}
            </td>
          ))}
          <td class="number">{count(keys)}</td>
          <td class="hot">
            {hot_keys
              .filter(({ key }) => key !== "{}")
              .slice(0, HOT_KEYS_SHOWN)
              .map(({ key, share }) => (
                <span key={key} title={key}>
                  <code class="cut">{shortKey(key)}</code>
                  <small>{share < 0.01 ? "<1" : Math.round(100 * share)}%</small>
                </span>
              ))}
          </td>
        </tr>
      ))}
    </Table>
  );
}

export function Connectors({ connectors }: { connectors: ConnectorStatus[] }) {
  if (connectors.length === 0) return null;
  return (
    <Table
      title="Connectors"
      columns={["name", "kind", "address", "messages", "lag", "state"]}
      numbers={["messages", "lag"]}
    >
      {connectors.map(({ kind, name, address, messages, lag, problem }) => (
        <tr key={kind + name + address}>
          <td class="mono">{name}</td>
          <td>{kind}</td>
          <td class="mono">{address}</td>
          <td class="number">{count(messages)}</td>
          <td class="number">{lag === null ? "–" : count(lag)}</td>
          <td>{problem ? <span class="error">{problem}</span> : <Badge tone="good">working</Badge>}</td>
        </tr>
      ))}
    </Table>
  );
}

export function Replicas() {
  const { value: group, error } = useLoad(null, (signal) => get<Group>("/studio/group", {}, signal), REFRESH_MS / 2);
  const numbers = ["votes", "synchronisations", "unconfirmed"] as const;
  if (!group) return <Problem error={error} />;
  const down = group.replicas.filter(({ up }) => !up).length;
  return (
    <>
      <Problem error={error} />
      {down > group.faults && (
        <Warning text={`${down} replicas do not answer, and the group withstands ${group.faults}.`} />
      )}
      <Table title="Byzantine group" columns={["replica", "state", ...numbers, "other counts"]} numbers={[...numbers]}>
        {group.replicas.map((replica) => (
          <tr key={replica.name}>
            <td class="mono" title={replica.address}>
              {replica.name}
            </td>
            <td>
              <Badge tone={replica.up ? "good" : "bad"}>{replica.up ? "up" : "down"}</Badge>
            </td>
            {numbers.map((name) => (
              <td key={name} class="number">
                {replica.up ? count(replica[name]) : "–"}
              </td>
            ))}
            <td class="others muted">
              {replica.problem ??
                Object.entries(replica.counters)
                  .filter(([name, value]) => value > 0 && !Object.hasOwn(replica, name))
                  .map(([name, value]) => `${name.replaceAll("_", " ")} ${count(value)}`)
                  .join(", ")}
            </td>
          </tr>
        ))}
      </Table>
    </>
  );
}

function Lines({ program, feed }: { program: string; feed: "outputs" | "rejects" }) {
  const { value: lines, error } = useLoad(
    null,
    (signal) => latestLines(program, feed, LINES_SHOWN, signal),
    REFRESH_MS,
  );
  return (
    <ol class="lines" aria-label={`Latest ${feed}`}>
      <Problem error={error} />
      {lines?.length === 0 && <li class="muted">None so far.</li>}
      {lines?.map(({ id, json }) => (
        <li key={id}>
          <small>{count(id)}</small>
          <code>{json}</code>
        </li>
      ))}
    </ol>
  );
}

export function Feeds({ program }: { program: string }) {
  const [feed, setFeed] = useState<"outputs" | "rejects">("outputs");
  const tabs = [
    { id: "outputs" as const, label: "Latest outputs" },
    { id: "rejects" as const, label: "Latest rejects" },
  ];
  return (
    <section class="card flush">
      <div class="bar">
        <Tabs label="Feeds" tabs={tabs} current={feed} onPick={setFeed} />
      </div>
      <Lines key={feed} program={program} feed={feed} />
    </section>
  );
}
