// What the canvas draws, whether it comes from streams or from a task.
import { graphlib, layout } from '@dagrejs/dagre';
import type { AppType } from '../../plan/manifest.ts';

export type GraphNode = {
  id: string;
  /** A marker is where a task starts, ends or waits. */
  kind: AppType | 'destination' | 'marker';
  title: string;
  subtitle?: string;
  takesInput: boolean;
  givesOutput: boolean;
  state?: string;
  /** A line of figures, or the reason for a failure. */
  detail?: string;
  isFaulty?: boolean;
};

export type GraphLink = {
  id: string;
  from: string;
  to: string;
  /** What a screen reader calls it. */
  name: string;
  label?: string;
  /** A tap, or a condition. */
  isSide?: boolean;
  isFlowing?: boolean;
};

export interface Graph {
  nodes: GraphNode[];
  links: GraphLink[];
}

export type Point = { x: number; y: number };

export const linkId = (from: string, to: string) => `${from}>${to}`;

export function sizeOf({ kind, state }: GraphNode) {
  if (kind === 'marker') return { width: 64, height: 30 };
  return state ? { width: 200, height: 84 } : { width: 168, height: 52 };
}

/** Left to right, with each stream on a line of its own where that can be. */
export function arrange({ nodes, links }: Graph): Map<string, Point> {
  const ranksep = links.some(({ label }) => label) ? 108 : 48;
  const graph = new graphlib.Graph().setGraph({ rankdir: 'LR', ranksep, nodesep: 28, align: 'UL' });
  // By position, since the library keeps its nodes in a plain object.
  const keys = new Map(nodes.map(({ id }, index) => [id, `n${index}`]));
  for (const node of nodes) graph.setNode(keys.get(node.id)!, sizeOf(node));
  for (const { from, to, isSide } of links)
    graph.setEdge(keys.get(from)!, keys.get(to)!, { weight: isSide ? 1 : 10 });
  // In the order of the text, so that a tap hangs below its stream.
  layout(graph, { disableOptimalOrderHeuristic: true });
  return new Map(
    nodes.map(({ id }) => {
      const { x, y, width, height } = graph.node(keys.get(id)!);
      return [id, { x: x - width / 2, y: y - height / 2 }];
    }),
  );
}
