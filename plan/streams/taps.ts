// Streams that read `:stream.label`: whether they have something to read, and the order in which to plan them.
import { suggest } from '../../core/diagnostic.ts';
import { parseStream, type StreamDefinition } from '../../dsl/stream/parse.ts';
import { ifParsed, refuse } from '../setting.ts';
import { linkLabels, type Neighbours, splitLink } from './neighbours.ts';
import { secondInputNames } from './second-input-names.ts';

const NOT_A_TAP = 'If another program writes to it, add --tap=false.';

/** Refuses `:S.label` where S is a stream but nothing is ever sent there. */
export function refuseEmptyTap(
  destination: string,
  reader: string,
  neighbours: Neighbours,
  otherwise = NOT_A_TAP,
): void {
  const [name = reader, label = ''] = splitLink(destination) ?? [];
  const stream = name === reader ? undefined : neighbours.definitionOf(name);
  if (!stream || neighbours.owner(destination, reader)) return;
  if (neighbours.writers(destination, reader).length > 0) return;
  const labels = linkLabels(stream);
  const choices = labels.length > 0 ? suggest(label, labels, `:${name}.`) : 'It has no link to tap.';
  if (!stream.apps.some((app) => app.label === label))
    refuse('unknown-label', `Stream "${name}" has no app labelled "${label}".`, `${choices} ${otherwise}`);
  if (stream.to)
    refuse('no-output', `"${label}" of stream "${name}" writes to :${stream.to}.`, `Read :${stream.to}.`);
  refuse('no-output', `"${label}" of stream "${name}" has no output to tap.`, choices);
}

/** What a stream reads, if it could be meant as a tap. */
function inputOf(reader: string, neighbours: Neighbours): string | undefined {
  const { from, fromOptions } = neighbours.definitionOf(reader) ?? {};
  if (!from || fromOptions?.tap === 'false') return undefined;
  return neighbours.planOf(reader)?.stages[0]?.input?.group.destination ?? neighbours.resolve(from);
}

/** A warning if the stream reads `:S`, where S is a stream and a tap `:S.label` was probably meant. */
export function missingLabelWarning(reader: string, neighbours: Neighbours): string | undefined {
  const input = inputOf(reader, neighbours);
  const stream = input === undefined || input === reader ? undefined : neighbours.definitionOf(input);
  if (!input || !stream || neighbours.writers(input, reader).length > 0) return undefined;
  const choices = linkLabels(stream).map((label) => `:${input}.${label}`);
  if (stream.to) choices.push(`:${stream.to}`);
  if (choices.length === 0) return undefined;
  return `No stream writes to :${input}. To read what stream "${input}" sends, write ${choices.join(' or ')}. ${NOT_A_TAP}`;
}

/**
 * A warning if the stream looks like a tap and gets nothing. One that has received messages may be reading what
 * an outside program writes, so it is warned only about streams that exist.
 */
export function idleTapWarning(
  reader: string,
  neighbours: Neighbours,
  hasReceived = false,
): string | undefined {
  const input = inputOf(reader, neighbours) ?? '';
  const [name] = splitLink(input) ?? [];
  if (name === undefined) return hasReceived ? undefined : missingLabelWarning(reader, neighbours);
  if (name === reader || neighbours.writers(input, reader).length > 0) return undefined;
  const written = `:${neighbours.definitionOf(reader)?.from}`;
  const stream = neighbours.definitionOf(name);
  if (!stream) {
    if (hasReceived && !neighbours.planOf(reader)?.stages[0]?.input?.tap) return undefined;
    return `There is no stream "${name}", and no stream writes to ${written}. Create that stream, or correct the name. ${NOT_A_TAP}`;
  }
  if (!neighbours.owner(input, reader)) {
    const choices = linkLabels(stream).map((label) => `:${name}.${label}`);
    const remedy =
      choices.length > 0 ? `Update this stream to read ${choices.join(' or ')}.` : 'It has no link to tap.';
    return `Stream "${name}" sends nothing to ${written}. ${remedy}`;
  }
  if (!neighbours.planOf(reader) || neighbours.planOf(name)) return undefined;
  return `Stream "${name}" is not deployed, so nothing comes from ${written} until it is.`;
}

/** The same for a second input. Its stage goes on without it, as if that stream were quiet. */
export function idleSecondInputWarning(reader: string, neighbours: Neighbours): string | undefined {
  for (const spec of neighbours.planOf(reader)?.stages ?? []) {
    const input = spec.repartitionsSecondInput ? spec.input : spec.secondInput;
    const destination = input?.tap ? input.group.destination : undefined;
    if (destination && neighbours.writers(destination, reader, 'deployed').length === 0)
      return `No deployed stream writes to :${destination}, so nothing comes from that --with.`;
  }
  return undefined;
}

/** The name of the stream whose link this one reads, if there is such a stream. */
export function tappedName({ from }: Pick<StreamDefinition, 'from'>): string | undefined {
  return from?.includes('.') ? from.slice(0, from.indexOf('.')) : undefined;
}

/** The same for all that it reads, second inputs included. */
export function tappedNames(stream: StreamDefinition): string[] {
  return [stream, ...secondInputNames(stream)].flatMap((end) => tappedName(end) ?? []);
}

/** Puts each tap after the streams that it reads, and otherwise keeps the given order. */
export function tapsLast<Stream extends { name: string; definition: string }>(streams: Stream[]): Stream[] {
  const waiting = new Map(streams.map((stream) => [stream.name, stream]));
  const tapped = ({ definition }: Stream) => ifParsed(() => tappedNames(parseStream(definition))) ?? [];
  const ordered: Stream[] = [];
  // A stack of our own, since a chain of taps may be thousands long. A stream follows the names that are above it.
  const stack: (string | Stream)[] = streams.map(({ name }) => name).reverse();
  for (let top = stack.pop(); top !== undefined; top = stack.pop()) {
    const stream = typeof top === 'string' ? waiting.get(top) : undefined;
    if (typeof top !== 'string') ordered.push(top);
    if (!stream) continue;
    waiting.delete(stream.name);
    stack.push(stream, ...tapped(stream));
  }
  return ordered;
}
