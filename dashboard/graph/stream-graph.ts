// Several streams, their taps and their destinations as one graph.
import type { StreamDefinition } from '../../dsl/index.ts';
import { typeAt } from '../../plan/catalog.ts';
import type { AppType } from '../../plan/manifest.ts';
import { secondInputNames } from '../../plan/streams/second-input-names.ts';
import { type Graph, type GraphLink, type GraphNode, linkId } from './graph.ts';

export type NamedStream = StreamDefinition & { name: string };

/** Also the destination of the stage's output, which is what a tap names. */
export const stageId = (stream: string, label: string) => `${stream}.${label}`;

/** The types under which a name is registered. */
export type TypesOf = (app: string) => AppType[];

export function streamGraph(streams: readonly NamedStream[], typesOf: TypesOf = () => []): Graph {
  const nodes = new Map<string, GraphNode>();
  const links: GraphLink[] = [];
  for (const stream of streams) {
    for (const [index, { name, label }] of stream.apps.entries()) {
      // An app that is not linked yet may still become any of its types.
      const [placed, types] = [typeAt(stream, index), typesOf(name)];
      const kind = types.includes(placed) ? placed : (types[0] ?? placed);
      const may = (type: AppType) => [kind, ...types].some((each) => each === type || each === 'processor');
      const id = stageId(stream.name, label);
      const subtitle = label === name ? stream.name : `${name} · ${stream.name}`;
      nodes.set(id, {
        id,
        kind,
        title: label,
        subtitle,
        takesInput: may('sink'),
        givesOutput: may('source'),
      });
    }
  }

  function destination(name: string): string {
    const id = `:${name}`;
    nodes.set(id, {
      id,
      kind: 'destination',
      title: id,
      subtitle: 'destination',
      takesInput: true,
      givesOutput: true,
    });
    return id;
  }

  for (const { name, apps, from, to, unbound } of streams) {
    if (unbound) continue;
    const isTap = from !== null && nodes.has(from);
    const chain = [
      ...(from === null ? [] : [isTap ? from : destination(from)]),
      ...apps.map(({ label }) => stageId(name, label)),
      ...(to === null ? [] : [destination(to)]),
    ];
    for (const [index, target] of chain.slice(1).entries()) {
      const source = chain[index]!;
      const isDashed = isTap && index === 0;
      const title = `${isDashed ? 'Tap' : 'Link'} from ${source} to ${target}`;
      links.push({ id: linkId(source, target), from: source, to: target, name: title, isDashed });
    }
  }
  for (const stream of streams) {
    for (const { label, from } of secondInputNames(stream)) {
      const isTap = nodes.has(from);
      const [source, target] = [isTap ? from : destination(from), stageId(stream.name, label)];
      links.push({
        // Both inputs may come from one place.
        id: `${linkId(source, target)} with`,
        from: source,
        to: target,
        name: `Second input from ${source} to ${target}`,
        isDashed: isTap,
        isSecondInput: true,
      });
    }
  }
  return { nodes: [...nodes.values()], links };
}
