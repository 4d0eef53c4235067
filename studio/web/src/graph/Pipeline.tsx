import { useMemo, useState } from "preact/hooks";
import type { Graph, GraphNode } from "../api/studio";
import { clip } from "../ui/format";
import { Canvas, placed } from "./Canvas";
import { arrange, type Shape, textWidth } from "./layout";

function captions(node: GraphNode): { title: string; detail: string } {
  if (node.kind === "by") return { title: clip(`by ${node.detail}`, 28), detail: "" };
  const name = node.name?.toLowerCase() === node.title.toLowerCase() ? null : node.name;
  const detail = node.detail || (name ?? "");
  return { title: clip(node.title, 28), detail: clip(detail, 32) };
}

function shapeOf(node: GraphNode): Shape {
  const { title, detail } = captions(node);
  if (node.kind === "by") return { id: node.id, width: textWidth(title, 12) + 18, height: 24 };
  const least = Math.max(72, 20 * node.ports.length);
  const width = Math.max(least, textWidth(title, 13) + 24, textWidth(detail, 11) + 24);
  return { id: node.id, width, height: detail ? 42 : 32 };
}

/** Streams that run side by side between two nodes are one arrow, with all their names. */
function bundlesOf({ nodes, edges }: Graph) {
  const ids = new Set(nodes.map(({ id }) => id));
  const bundles = new Map<string, { from: string; to: string; shared: boolean; names: string[] }>();
  for (const { from, to, shared } of edges) {
    if (!ids.has(from.node) || !ids.has(to) || from.node === to) continue;
    const key = JSON.stringify([from.node, to, shared]);
    const names = [...(bundles.get(key)?.names ?? []), ...(from.output ? [from.output] : [])];
    bundles.set(key, { from: from.node, to, shared, names });
  }
  return [...bundles.values()];
}

interface Props {
  graph: Graph;
  selected: string | undefined;
  /** The nodes that have an error in them. */
  faulty: Set<string>;
  onSelect: (node: GraphNode | undefined) => void;
  onOpen: (node: GraphNode) => void;
  onAddAfter: (node: GraphNode) => void;
  onConnect: (from: GraphNode, to: GraphNode) => void;
}

export function Pipeline({ graph, selected, faulty, onSelect, onOpen, onAddAfter, onConnect }: Props) {
  const bundles = bundlesOf(graph);
  const shapes = graph.nodes.map(shapeOf);
  const arrows = bundles.map(({ from, to, names }) => {
    const width = Math.max(...names.map((name) => textWidth(name, 11))) + 6;
    return { from, to, label: names.length > 0 ? { width, height: 15 * names.length } : undefined };
  });
  // biome-ignore lint/correctness/useExhaustiveDependencies: most keystrokes leave the shapes as they are
  const layout = useMemo(() => arrange(shapes, arrows, 44), [JSON.stringify([shapes, arrows])]);
  const [wire, setWire] = useState<{ from: GraphNode; to?: GraphNode; path: string }>();

  function pull(event: PointerEvent, from: GraphNode) {
    const handle = event.currentTarget as HTMLElement;
    const box = layout.boxes.get(from.id);
    const frame = handle.parentElement?.getBoundingClientRect();
    if (!box || !frame || !handle.hasPointerCapture(event.pointerId)) return;
    const zoom = frame.width / box.width;
    const [x, y] = [box.x + (event.clientX - frame.left) / zoom, box.y + (event.clientY - frame.top) / zoom];
    const start = { x: box.x + box.width / 2, y: box.y + box.height };
    if (!wire && Math.hypot(x - start.x, y - start.y) < 14) return;
    const to = graph.nodes.find((node) => {
      const under = layout.boxes.get(node.id);
      const inside = under && x >= under.x && x <= under.x + under.width && y >= under.y && y <= under.y + under.height;
      return inside && node !== from && node.ports.length > 0;
    });
    setWire({ from, to, path: `M${start.x} ${start.y}L${x} ${y}` });
  }

  /** The click that ends a drag connects; any other adds. */
  function release(from: GraphNode) {
    setWire(undefined);
    if (!wire) onAddAfter(from);
    else if (wire.to) onConnect(from, wire.to);
  }

  return (
    <Canvas
      label="Pipeline"
      layout={layout}
      arrowClasses={bundles.map(
        ({ from, to, shared }) => `${shared ? "shared" : ""} ${from === selected || to === selected ? "lit" : ""}`,
      )}
      selected={selected === undefined ? undefined : layout.boxes.get(selected)}
      onDeselect={() => onSelect(undefined)}
    >
      {layout.arrows.map(
        ({ label }, index) =>
          label && (
            <span key={index} class="arrow-label" style={placed(label)}>
              {bundles[index]?.names.join("\n")}
            </span>
          ),
      )}
      {graph.nodes.map((node) => {
        const box = layout.boxes.get(node.id);
        const { title, detail } = captions(node);
        const marks = `${faulty.has(node.id) ? "faulty" : ""} ${wire?.to === node ? "target" : ""}`;
        return (
          <div key={node.id} class={`node ${node.kind} ${marks}`} style={box && placed(box)}>
            <button
              type="button"
              class="face"
              title={`${node.title} ${node.detail}`}
              aria-label={node.kind === "by" ? title : `${node.kind} ${node.title}`}
              aria-pressed={node.id === selected}
              onClick={() => onSelect(node)}
              onDblClick={() => onOpen(node)}
            >
              <strong>{title}</strong>
              {detail && <small>{detail}</small>}
            </button>
            <button
              type="button"
              class="handle"
              tabIndex={-1}
              title="Click to add a step, or drag to connect"
              aria-label={`Add after ${node.title}`}
              onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
              onPointerMove={(event) => pull(event, node)}
              onPointerCancel={() => setWire(undefined)}
              onClick={() => release(node)}
            >
              +
            </button>
          </div>
        );
      })}
      {wire && (
        <svg aria-hidden="true">
          <path class="arrow lit shared" d={wire.path} />
        </svg>
      )}
    </Canvas>
  );
}
