import { Fragment } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Arguments, GraphNode, PaletteEntry } from "../api/studio";
import { analysis } from "../editor/analysis";
import { closeModal } from "../shell/modal";
import { FormDialog } from "../ui/Dialog";
import { Check, SelectField } from "../ui/Field";
import { Prose } from "../ui/Prose";
import { FieldList, Parameters } from "./Parameters";
import { edit, firstStream, nodes, outputOf, showMachine, streamChoices, streamOf } from "./selection";

/** The entries that fit, by group; a name that starts with the search comes before a mention. */
function matching(search: string): PaletteEntry[] {
  const wanted = search.trim().toLowerCase();
  const all = analysis.value?.palette ?? [];
  const rank = ({ name, doc }: PaletteEntry) =>
    [
      name.toLowerCase().startsWith(wanted),
      name.toLowerCase().includes(wanted),
      doc.toLowerCase().includes(wanted),
    ].indexOf(true);
  const found = all.filter((entry) => rank(entry) >= 0).sort((a, b) => rank(a) - rank(b));
  return [...new Set(found.map(({ group }) => group))].flatMap((group) =>
    found.filter((entry) => entry.group === group),
  );
}

export function Palette({ after }: { after: GraphNode | undefined }) {
  const [search, setSearch] = useState("");
  const [picked, setPicked] = useState<string>();
  const [from, setFrom] = useState(firstStream(after ?? nodes.value.findLast(({ kind }) => kind !== "output")));
  const [branch, setBranch] = useState(false);
  const [typed, setTyped] = useState<Record<string, Arguments>>({});
  const ref = useRef<HTMLDivElement>(null);

  const entries = matching(search);
  const entry = entries.find(({ name }) => name === picked) ?? entries[0];
  const slot = `${entry?.origin}:${entry?.name}`;
  const values = typed[slot] ?? {};
  const setValues = (next: Arguments) => setTyped({ ...typed, [slot]: next });
  const [first, ...others] = entry?.parameters.filter(({ kind }) => kind === "stream") ?? [];
  const plain = entry?.parameters.filter(({ kind }) => kind !== "stream") ?? [];
  const choices = streamChoices(nodes.value);

  useLayoutEffect(() => {
    ref.current?.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  });

  function onKeyDown(event: KeyboardEvent) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!entry || (!by && event.key !== "Enter")) return;
    event.preventDefault();
    if (by) setPicked(entries.at((entries.indexOf(entry) + by) % entries.length)?.name);
    else ref.current?.querySelector<HTMLElement>(".parameters :is(input, select), [type=checkbox]")?.focus();
  }

  async function add() {
    if (!entry) return;
    await edit({
      kind: "add_operator",
      operator: entry.name,
      from: streamOf(from),
      streams: Object.fromEntries(others.map(({ name }) => [name, streamOf(values[name] ?? "")])),
      arguments: Object.fromEntries(plain.map(({ name }) => [name, values[name] ?? ""])),
      branch,
    });
    showMachine(undefined);
  }

  return (
    <FormDialog title="Add a step" action="Add step" wide disabled={!entry} onSubmit={add} onClose={closeModal}>
      <div ref={ref} class="palette">
        <div class="choices">
          <input
            type="text"
            role="combobox"
            aria-label="Search operators"
            aria-expanded="true"
            aria-controls="operators"
            aria-activedescendant={entry && `operator-${entry.name}`}
            placeholder="Search operators"
            autocomplete="off"
            value={search}
            onInput={(event) => {
              setSearch(event.currentTarget.value);
              setPicked(undefined);
            }}
            onKeyDown={onKeyDown}
          />
          <div id="operators" role="listbox" aria-label="Operators" tabIndex={-1}>
            {entries.map(({ name, group }, index) => (
              <Fragment key={name}>
                {group !== entries[index - 1]?.group && <small>{group}</small>}
                <button
                  type="button"
                  role="option"
                  id={`operator-${name}`}
                  tabIndex={-1}
                  aria-selected={name === entry?.name}
                  onClick={() => setPicked(name)}
                >
                  {name}
                </button>
              </Fragment>
            ))}
          </div>
        </div>
        {entry ? (
          <div class="stack">
            <code class="signature">{entry.signature}</code>
            {entry.doc && <Prose text={entry.doc} />}
            <SelectField label="Reads" hint={first?.name} value={from} choices={choices} required onChange={setFrom} />
            <FieldList title="Fields" fields={outputOf(from)?.fields} />
            <div class="stack parameters">
              {others.map(({ name, type }) => (
                <SelectField
                  key={name}
                  label={name}
                  hint={type}
                  required
                  value={values[name] ?? ""}
                  choices={[["", "Choose a stream"], ...choices]}
                  onChange={(value) => setValues({ ...values, [name]: value })}
                />
              ))}
              <Parameters
                parameters={plain}
                values={values}
                fields={outputOf(from)?.fields ?? []}
                onChange={setValues}
              />
            </div>
            <Check
              label="Start a new branch, and leave what reads the stream as it is"
              value={branch}
              onChange={setBranch}
            />
          </div>
        ) : (
          <p class="stack muted">Nothing matches. The machines of this program and of its used files are listed too.</p>
        )}
      </div>
    </FormDialog>
  );
}
