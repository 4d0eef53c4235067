import { useState } from "preact/hooks";
import type { KeyCount, Session } from "../api/debug";
import { useKeys } from "../shell/keys";
import { openModal } from "../shell/modal";
import { Button } from "../ui/Button";
import { compact, count, plural, shortKey } from "../ui/format";
import { useLoad } from "../ui/useLoad";
import { AddBreakpoint } from "./dialogs";
import { ask, breakpoints, key, type NamedBreakpoint, pickKey, resolve, stream, toggleBreakpoint } from "./run";

const GROUPS = { output: "Outputs", input: "Inputs", inner: "In between" } as const;

function StreamButton({ id, name, events }: { id: typeof stream.value; name: string; events: number }) {
  return (
    <button
      type="button"
      class="item"
      title={name}
      aria-pressed={stream.value === id}
      onClick={() => (stream.value = id)}
    >
      <span class="cut mono">{name}</span>
      <small class={id === "rejects" && events > 0 ? "error" : ""} title={count(events)}>
        {events < 10_000 ? count(events) : compact(events)}
      </small>
    </button>
  );
}

function KeyPicker({ session }: { session: Session }) {
  const [search, setSearch] = useState("");
  const found = useLoad([search, session.running], (signal) => ask<KeyCount[]>("keys", { search }, signal));
  useKeys({ "/": () => document.getElementById("key-search")?.focus() });
  function submit(event: Event) {
    event.preventDefault();
    pickKey(search.trim());
    (document.activeElement as HTMLElement).blur();
  }
  return (
    <section aria-label="Keys">
      <h3>Keys</h3>
      <form onSubmit={submit}>
        <input
          id="key-search"
          type="search"
          aria-label="Key"
          placeholder="Why no alert for…"
          autocomplete="off"
          value={search}
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
      </form>
      {found.value?.slice(0, search ? 12 : 4).map((each) => (
        <button
          key={each.key}
          type="button"
          class="item"
          title={each.key}
          aria-pressed={key.value === each.key}
          onClick={() => pickKey(key.value === each.key ? "" : each.key)}
        >
          <span class="cut mono">{shortKey(each.key)}</span>
          <small title={plural(each.turns, "turn")}>{compact(each.turns)}</small>
        </button>
      ))}
    </section>
  );
}

function describe({ node, state, key, stream }: NamedBreakpoint): string {
  return [state ? `${node} → ${state}` : node, stream && `on ${stream}`, key && `key ${shortKey(key)}`]
    .filter(Boolean)
    .join(", ");
}

function Breakpoints({ session }: { session: Session }) {
  const add = () => openModal(<AddBreakpoint session={session} />);
  useKeys({ B: add });
  return (
    <section aria-label="Breakpoints">
      <h3>
        Breakpoints
        <Button icon="plus" label="Add a breakpoint" hint="B" onClick={add} />
      </h3>
      {breakpoints.value.length === 0 && <p class="muted">None, so Continue stops at each output.</p>}
      {breakpoints.value.map((each) => (
        <div key={JSON.stringify(each)} class={`item breakpoint ${resolve(each) ? "" : "lost"}`}>
          <span class="cut" title={resolve(each) ? describe(each) : "The program no longer has this"}>
            {describe(each)}
          </span>
          <Button icon="close" label={`Remove ${describe(each)}`} onClick={() => toggleBreakpoint(each)} />
        </div>
      ))}
    </section>
  );
}

export function Sidebar({ session }: { session: Session }) {
  return (
    <aside class="sidebar">
      <nav aria-label="Streams">
        {Object.entries(GROUPS).map(([group, title]) => (
          <section key={group}>
            {session.streams.some(({ kind }) => kind === group) && <h3>{title}</h3>}
            {session.streams.map(
              ({ name, kind, events }, index) =>
                kind === group && <StreamButton key={index} id={index} name={name} events={events} />,
            )}
            {group === "output" && <StreamButton id="rejects" name="rejects" events={session.rejects} />}
          </section>
        ))}
      </nav>
      <KeyPicker session={session} />
      <Breakpoints session={session} />
    </aside>
  );
}
