import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button } from "../ui/Button";
import { useSize } from "../ui/useSize";
import type { Box, Layout, Size } from "./layout";

interface Camera {
  x: number;
  y: number;
  zoom: number;
}

const MARGIN = 16;
const clamp = (value: number, least: number, most: number) => Math.min(most, Math.max(least, value));

function fitted(drawing: Size, frame: Size): Camera {
  const room = Math.min((frame.width - 2 * MARGIN) / drawing.width, (frame.height - 2 * MARGIN) / drawing.height);
  const zoom = clamp(room || 1, 0.1, 1.1);
  // Near the top, because panels open from the bottom.
  const y = Math.min(2 * MARGIN, (frame.height - drawing.height * zoom) / 2);
  return { zoom, x: (frame.width - drawing.width * zoom) / 2, y };
}

/** Moves no further than it must to have the box in the frame. */
function including(camera: Camera, box: Box, frame: Size): Camera {
  const along = (at: number, start: number, length: number, room: number) =>
    Math.max(MARGIN - start * camera.zoom, Math.min(at, room - MARGIN - (start + length) * camera.zoom));
  const x = along(camera.x, box.x, box.width, frame.width);
  return { ...camera, x, y: along(camera.y, box.y, box.height, frame.height) };
}

function zoomed(camera: Camera, factor: number, x: number, y: number): Camera {
  const zoom = clamp(camera.zoom * factor, 0.1, 3);
  return { zoom, x: x - ((x - camera.x) * zoom) / camera.zoom, y: y - ((y - camera.y) * zoom) / camera.zoom };
}

export const placed = ({ x, y, width, height }: Box) => ({
  left: `${x}px`,
  top: `${y}px`,
  width: `${width}px`,
  height: `${height}px`,
});

interface Props {
  label: string;
  layout: Layout;
  /** The CSS classes of each arrow. */
  arrowClasses: string[];
  /** What must stay in view. */
  selected?: Box;
  onDeselect?: () => void;
  children: ComponentChildren;
}

/** A drawing that can be panned and zoomed. It keeps itself fitted until the user moves it. */
export function Canvas({ label, layout, arrowClasses, selected, onDeselect, children }: Props) {
  const ref = useRef<HTMLElement>(null);
  const frame = useSize(ref);
  const head = useId();
  const [camera, setCamera] = useState<Camera>();
  const memory = useRef({ moved: false, dragged: 0, fittedTo: "" }).current;

  useLayoutEffect(() => {
    if (frame.width === 0) return;
    // Selecting opens a panel, and the drawing should not shrink under the pointer because of it.
    const target = `${layout.width} ${layout.height} ${frame.width}`;
    const refit = !memory.moved && (!selected || memory.fittedTo !== target);
    memory.fittedTo = target;
    setCamera((old) => {
      const next = refit || !old ? fitted(layout, frame) : old;
      return selected ? including(next, selected, frame) : next;
    });
  }, [layout, frame, selected, memory]);

  function move(change: (camera: Camera) => Camera) {
    memory.moved = true;
    setCamera((old) => old && change(old));
  }
  const pan = (x: number, y: number) => move((old) => ({ ...old, x: old.x + x, y: old.y + y }));
  const zoom = (factor: number) => move((old) => zoomed(old, factor, frame.width / 2, frame.height / 2));
  function fit() {
    memory.moved = false;
    setCamera(fitted(layout, frame));
  }

  function onWheel(event: WheelEvent) {
    event.preventDefault();
    const box = (event.currentTarget as Element).getBoundingClientRect();
    if (!event.ctrlKey && !event.metaKey) return pan(-event.deltaX, -event.deltaY);
    const factor = Math.exp(-clamp(event.deltaY, -25, 25) / 120);
    move((old) => zoomed(old, factor, event.clientX - box.left, event.clientY - box.top));
  }
  function onPointerDown(event: PointerEvent) {
    if (event.button !== 0 || (event.target as Element).closest("button")) return;
    memory.dragged = 0;
    ref.current?.setPointerCapture(event.pointerId);
  }
  function onPointerMove(event: PointerEvent) {
    if (!ref.current?.hasPointerCapture(event.pointerId)) return;
    memory.dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    if (memory.dragged > 3) pan(event.movementX, event.movementY);
  }
  function onPointerUp(event: PointerEvent) {
    if (ref.current?.hasPointerCapture(event.pointerId) && memory.dragged <= 3) onDeselect?.();
  }
  function onKeyDown(event: KeyboardEvent) {
    const actions: Record<string, () => void> = {
      ArrowLeft: () => pan(60, 0),
      ArrowRight: () => pan(-60, 0),
      ArrowUp: () => pan(0, 60),
      ArrowDown: () => pan(0, -60),
      "+": () => zoom(1.25),
      "=": () => zoom(1.25),
      "-": () => zoom(0.8),
      "0": fit,
    };
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }
  function onFocusIn(event: FocusEvent) {
    const shape = (event.target as Element).closest<HTMLElement>(".drawing > *");
    if (!shape || !(event.target as Element).matches(":focus-visible")) return;
    const box = { x: shape.offsetLeft, y: shape.offsetTop, width: shape.offsetWidth, height: shape.offsetHeight };
    setCamera((old) => old && including(old, box, frame));
  }

  const transform = camera && `translate(${Math.round(camera.x)}px, ${Math.round(camera.y)}px) scale(${camera.zoom})`;
  const handlers = { onWheel, onPointerDown, onPointerMove, onPointerUp, onKeyDown, onFocusIn };
  return (
    <section ref={ref} class="canvas" aria-label={label} tabIndex={-1} {...handlers}>
      <div class="drawing" style={{ transform, visibility: camera ? "visible" : "hidden" }}>
        <svg width={layout.width} height={layout.height} aria-hidden="true">
          <marker
            id={head}
            viewBox="0 0 8 8"
            refX="7"
            refY="4"
            markerWidth="7"
            markerHeight="7"
            orient="auto"
            markerUnits="userSpaceOnUse"
          >
            <path d="M0 0.5L8 4 0 7.5z" />
          </marker>
          {layout.arrows.map(({ path }, index) => (
            <path key={index} class={`arrow ${arrowClasses[index]}`} d={path} marker-end={`url(#${head})`} />
          ))}
        </svg>
        {children}
      </div>
      <div class="zoom">
        <Button icon="minus" label="Zoom out" hint="-" onClick={() => zoom(0.8)} />
        <Button icon="plus" label="Zoom in" hint="+" onClick={() => zoom(1.25)} />
        <Button icon="fit" label="Fit" hint="0" onClick={fit} />
      </div>
    </section>
  );
}
