import type { TaskGraph } from '../../client/index.ts';
import type { Graph } from './graph.ts';

const MARKERS = new Set(['START', 'END', 'SYNC', '$END', '$FAIL']);

const isMarker = (name: string) => MARKERS.has(name);

/** Two steps may be joined by several conditions. */
export const taskLinkId = ({ from, to }: TaskGraph['links'][number], index: number) =>
  `${from}>${to}#${index}`;

export function taskGraph({ nodes, links }: TaskGraph): Graph {
  const titles = new Map(nodes.map(({ id, name, metadata }) => [String(id), metadata?.label ?? name]));
  return {
    nodes: nodes.map(({ id, name }) => ({
      id: String(id),
      kind: isMarker(name) ? 'marker' : 'task',
      title: titles.get(String(id))!,
      subtitle: titles.get(String(id)) === name ? undefined : name,
      takesInput: name !== 'START',
      givesOutput: name !== 'END',
    })),
    links: links.map((link, index) => {
      const [from, to, label] = [
        String(link.from),
        String(link.to),
        link.properties?.transitionName || undefined,
      ];
      const name = `Link from ${titles.get(from)} to ${titles.get(to)}`;
      return { id: taskLinkId(link, index), from, to, name, label, isSide: label !== undefined };
    }),
  };
}
