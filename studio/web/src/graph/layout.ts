import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from "@dagrejs/dagre";

export interface Size {
  width: number;
  height: number;
}

export interface Box extends Size, Point {}

export interface Shape extends Size {
  id: string;
}

export interface Arrow {
  from: string;
  to: string;
  label?: Size;
}

export interface Layout extends Size {
  boxes: Map<string, Box>;
  /** In the order of the arrows that were given. */
  arrows: { path: string; label?: Box }[];
}

/** Diagrams are set in the monospaced font, so text is measured by its length. */
export const textWidth = (text: string, fontSize: number) => Math.ceil([...text].length * fontSize * 0.6);

const cornered = ({ x = 0, y = 0, width = 0, height = 0 }: Partial<Box>): Box => ({
  x: Math.round(x - width / 2),
  y: Math.round(y - height / 2),
  width,
  height,
});

/** A curve that leaves and meets each point vertically. */
function curve([start, ...rest]: Point[]): string {
  if (!start) return "";
  const parts = rest.map((to, index) => {
    const from = rest[index - 1] ?? start;
    const middle = (from.y + to.y) / 2;
    return `C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${to.y}`;
  });
  return `M${start.x} ${start.y}${parts.join("")}`;
}

/** Spreads the arrows along the top and bottom of each box, in the order in which they come, so none cross there. */
function attach(routes: Point[][], arrows: Arrow[], boxes: Map<string, Box>) {
  for (const [id, box] of boxes) {
    const ends = arrows.flatMap((arrow, index) => {
      const route = routes[index] ?? [];
      const [end, next] =
        arrow.from === id ? [route[0], route[1]] : arrow.to === id ? [route.at(-1), route.at(-2)] : [];
      return end && next ? [{ end, next }] : [];
    });
    for (const above of [true, false]) {
      const side = ends.filter(({ next }) => next.y < box.y + box.height / 2 === above);
      side.sort((a, b) => a.next.x - b.next.x);
      for (const [place, { end }] of side.entries()) {
        end.x = box.x + (box.width * (place + 1)) / (side.length + 1);
        end.y = above ? box.y - 1 : box.y + box.height + 1;
      }
    }
  }
}

/** Lays the shapes out from top to bottom, `gap` apart. No arrow may lead to its own shape. */
export function arrange(shapes: Shape[], arrows: Arrow[], gap: number): Layout {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  graph.setGraph({ ranksep: gap, nodesep: 14, edgesep: 10 });
  // The library keeps nodes in plain objects, where a state called `constructor` would not be safe.
  const names = new Map(shapes.map(({ id }, index) => [id, `n${index}`]));
  const edges = arrows.map(({ from, to }, index) => ({
    v: `${names.get(from)}`,
    w: `${names.get(to)}`,
    name: `${index}`,
  }));
  for (const { id, width, height } of shapes) graph.setNode(`${names.get(id)}`, { width, height });
  for (const [index, edge] of edges.entries()) graph.setEdge(edge, { ...arrows[index]?.label, labelpos: "c" });
  if (shapes.length > 0) layout(graph);

  const boxes = new Map([...names].map(([id, name]) => [id, cornered(graph.node(name))]));
  const placed = edges.map((edge) => graph.edge(edge));
  const routes = placed.map(({ points }) => points ?? []);
  attach(routes, arrows, boxes);
  const { width = 0, height = 0 } = graph.graph();
  const drawn = placed.map((edge, index) => ({
    path: curve(routes[index] ?? []),
    label: arrows[index]?.label && cornered(edge),
  }));
  return { width, height, boxes, arrows: drawn };
}
