import { useMemo } from "preact/hooks";
import type { Machine, Transition } from "../api/studio";
import { clip } from "../ui/format";
import { Canvas, placed } from "./Canvas";
import { arrange, textWidth } from "./layout";

const ANY = "any state";
const DONE = "done";
const HEAD_HEIGHT = 30;
const LINE_HEIGHT = 20;

export type Part = { state: string; transition?: undefined } | { transition: number; state?: undefined };

export function headOf({ trigger, guard }: Transition): string {
  return guard ? `${trigger} ${trigger === "when" ? "" : "if "}${guard}` : trigger;
}

function captionOf(transition: Transition, stays: boolean, compact: boolean): string[] {
  const { trigger, guard } = transition;
  if (guard === null) return [clip(trigger, 32)];
  if (compact) return [clip(headOf({ ...transition, guard: "…" }), 32)];
  return stays || trigger === "when" ? [clip(headOf(transition), 64)] : [trigger, clip(`if ${guard}`, 40)];
}

/** A transition that keeps its state is a line in that state's box. Any other is an arrow. */
function plan(machine: Machine, compact: boolean) {
  const names = machine.states.map(({ name }) => name);
  const everywhere = names.length === 1 ? (names[0] as string) : ANY;
  const all = machine.transitions.map((transition, index) => {
    const from = transition.from ?? everywhere;
    const stays = transition.to === null || transition.to === from;
    const ending = `${transition.emits ? " / emit" : ""}${transition.to === from ? " ↻" : ""}`;
    const lines = captionOf(transition, stays, compact).map((line, row) => (row === 0 ? line + ending : line));
    return { index, from, to: transition.to ?? from, stays, lines, title: headOf(transition) };
  });
  const moves = all.filter(({ stays }) => !stays);
  const boxes = [...new Set([...names, ...all.flatMap(({ from, to }) => [from, to])])].map((id) => {
    const inner = all.filter(({ from, stays }) => stays && from === id);
    const ends = Math.max(...(["from", "to"] as const).map((end) => moves.filter((move) => move[end] === id).length));
    const widths = inner.flatMap(({ lines }) => lines.map((line) => textWidth(line, 11) + 24));
    const width = Math.max(id === DONE ? 64 : 96, 24 * ends, textWidth(id, 13) + 44, ...widths);
    return { id, inner, width, height: HEAD_HEIGHT + (inner.length > 0 ? inner.length * LINE_HEIGHT + 10 : 2) };
  });
  const arrows = moves.map((move) => {
    const width = Math.max(...move.lines.map((line) => textWidth(line, 11))) + 12;
    return { ...move, label: { width, height: move.lines.length * 15 + 4 } };
  });
  return { boxes, arrows, layout: arrange(boxes, arrows, compact ? 20 : 44) };
}

interface Props {
  machine: Machine;
  /** Leaves out the guards, to be legible in a small place. */
  compact?: boolean;
  selected?: Part;
  /** For the debugger: where the instance is, and what became of the transitions that it tried. */
  active?: string;
  outcomes?: Map<number, "taken" | "refused">;
  onSelect: (part: Part | undefined) => void;
}

export function States({ machine, compact = false, selected, active, outcomes, onSelect }: Props) {
  const { boxes, arrows, layout } = useMemo(() => plan(machine, compact), [machine, compact]);
  const transition = (
    { index, lines, title }: (typeof boxes)[number]["inner"][number],
    style?: Record<string, string>,
  ) => (
    <button
      key={index}
      type="button"
      class={`transition ${outcomes?.get(index) ?? ""}`}
      style={style}
      title={title}
      aria-label={title}
      aria-pressed={selected?.transition === index}
      onClick={() => onSelect({ transition: index })}
    >
      {lines.join("\n")}
    </button>
  );
  const holder = boxes.find(
    ({ id, inner }) => id === selected?.state || inner.some(({ index }) => index === selected?.transition),
  );
  const arrow = layout.arrows[arrows.findIndex(({ index }) => index === selected?.transition)];
  return (
    <Canvas
      label={`States of ${machine.name}`}
      layout={layout}
      arrowClasses={arrows.map(({ index }) => (index === selected?.transition ? "lit" : (outcomes?.get(index) ?? "")))}
      selected={holder ? layout.boxes.get(holder.id) : arrow?.label}
      onDeselect={() => onSelect(undefined)}
    >
      {boxes.map(({ id, inner }, position) => {
        const box = layout.boxes.get(id);
        const kind = id === DONE ? "done" : id === ANY ? "any" : position === 0 ? "first" : "";
        return (
          <div key={id} class={`state ${kind} ${id === active ? "active" : ""}`} style={box && placed(box)}>
            <button
              type="button"
              class="name"
              title={kind === "first" ? "An instance starts here" : undefined}
              aria-label={`state ${id}`}
              aria-pressed={selected?.state === id}
              aria-current={id === active}
              disabled={!machine.states.some(({ name }) => name === id)}
              onClick={() => onSelect({ state: id })}
            >
              {id}
            </button>
            {inner.length > 0 && <div class="inner">{inner.map((line) => transition(line))}</div>}
          </div>
        );
      })}
      {arrows.map((move, position) => {
        const label = layout.arrows[position]?.label;
        return transition(move, label && placed(label));
      })}
    </Canvas>
  );
}
