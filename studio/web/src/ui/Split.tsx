import type { ComponentChildren } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { stored } from "./stored";

interface Props {
  /** Names the divider, and the place where its position is remembered. */
  name: string;
  /** The first pane's share, in percent. */
  initial: number;
  children: [ComponentChildren, ComponentChildren];
}

export function Split({ name, initial, children }: Props) {
  const ref = useRef<HTMLDivElement>(null);
  const saved = useMemo(() => stored(`split.${name}`, `${initial}`, "localStorage"), [name, initial]);
  const share = Number(saved.value) || initial;
  const move = (to: number) => (saved.value = `${Math.min(85, Math.max(15, to))}`);

  function onPointerMove(event: PointerEvent) {
    const box = ref.current?.getBoundingClientRect();
    if (!box || !(event.currentTarget as Element).hasPointerCapture(event.pointerId)) return;
    move((100 * (event.clientX - box.left)) / box.width);
  }
  function onKeyDown(event: KeyboardEvent) {
    const by = { ArrowLeft: -3, ArrowRight: 3 }[event.key];
    if (!by) return;
    event.stopPropagation();
    move(share + by);
  }
  return (
    <div ref={ref} class="split" style={{ gridTemplateColumns: `${share}fr 1px ${100 - share}fr` }}>
      {children[0]}
      <hr
        tabIndex={0}
        aria-label={`Resize ${name}`}
        aria-orientation="vertical"
        aria-valuenow={Math.round(share)}
        onPointerDown={(event) => {
          event.preventDefault();
          event.currentTarget.setPointerCapture(event.pointerId);
        }}
        onPointerMove={onPointerMove}
        onDblClick={() => move(initial)}
        onKeyDown={onKeyDown}
      />
      {children[1]}
    </div>
  );
}
