// Plans the input that an app's `--with` names.
import { parseStream } from '../../dsl/stream/parse.ts';
import { ifParsed, checking, refuse } from '../setting.ts';
import { type StageSpec, stageName } from '../spec.ts';
import { inheritedFrom, pick } from '../spring/broker-options.ts';
import type { Draft } from './draft.ts';
import { planInput } from './input.ts';
import type { LinkContext } from './link-context.ts';
import { splitLink } from './neighbours.ts';
import { expressionOf } from './repeatable.ts';
import { withoutColon } from './second-input-names.ts';
import { refuseEmptyTap } from './taps.ts';
import { suggest } from '../../core/diagnostic.ts';

/** The consumer settings that are about handling a message, and so hold for both inputs. */
const HANDLING = [
  'concurrency',
  'deadLetters',
  'maxAttempts',
  'initialDelayMs',
  'multiplier',
  'maxDelayMs',
] as const;

function nameIn(written: string): string {
  const name = withoutColon(written);
  if (ifParsed(() => parseStream(`:${name} > log`).from) === name) return name;
  refuse(
    'invalid-option',
    'Option --with must name one destination.',
    'Write --with=name or --with=stream.label, without placeholders.',
  );
}

function ownLink(label: string, stages: StageSpec[], context: LinkContext): string {
  const { stream } = context;
  const link = context.linkOf(label);
  const writer = stages.find((spec) => spec.label === label);
  if (writer?.output) return writer.output.link.destination;
  if (writer) refuse('no-output', `"${label}" has no output to read.`, 'Name an earlier stage.');
  if (context.neighbours.writers(link, stream).length > 0) return link;
  const labels = stages.flatMap((spec) => (spec.output ? spec.label : []));
  refuse(
    'unknown-label',
    `Stream "${stream}" has no app labelled "${label}".`,
    suggest(label, labels, `${stream}.`),
  );
}

/** The broker's name for what `--with` says. */
function destinationOf(written: string, stages: StageSpec[], context: LinkContext): string {
  const { stream, neighbours, previous } = context;
  const name = nameIn(written);
  const [owner, label = ''] = splitLink(name) ?? [];
  if (owner === stream) return ownLink(label, stages, context);
  const destination = neighbours.resolve(name);
  refuseEmptyTap(
    destination,
    stream,
    neighbours,
    'If another program writes to it, bridge it to another name.',
  );
  // A stream that is already reading can still be scaled and updated once the other one is gone.
  const isRead = previous?.stages.some(({ stateKey }) => stateKey?.second?.destination === destination);
  const isKnown = (other: string) =>
    neighbours.definitionOf(other) ?? neighbours.writers(destination, stream).length > 0;
  if (owner && context.knowsAllStreams && !written.trim().startsWith(':') && !isRead && !isKnown(owner)) {
    refuse(
      'unknown-stream',
      `There is no stream "${owner}".`,
      `Create it first. If ${name} is a named destination, write --with=:${name}.`,
    );
  }
  return destination;
}

function planFor(spec: StageSpec, draft: Draft, written: string, stages: StageSpec[], context: LinkContext) {
  const destination = destinationOf(written, stages, context);
  const writer = stages.find(({ output }) => output?.link.destination === destination);
  if (writer && stages.indexOf(writer) >= stages.indexOf(spec)) {
    refuse(
      'own-tap',
      `"${spec.label}" would read its own output from ${destination}.`,
      'Name an earlier stage, another stream or another destination.',
    );
  }
  const input = {
    ...(writer && { ...inheritedFrom(writer.output!.link), start: 'latest' as const }),
    ...pick(draft.input, HANDLING),
    // No stream can have this name, so the group is never that of a first input.
    group: `${stageName(spec)}.with`,
  };
  // Several instances read it through a repartitioning step, which has one.
  const planned = planInput(destination, { ...draft, input, count: 1 }, undefined, context);
  spec.secondInput = { ...planned, group: { ...planned.group, shared: undefined } };
  if (spec.stateKey) {
    const expression = expressionOf('withKey', draft.app.manifest, spec.options) ?? spec.stateKey.expression;
    spec.stateKey.second = { destination, expression };
  }
}

/** Call it once the stages have their ids and their own links. */
export function planSecondInputs(stages: StageSpec[], drafts: Draft[], context: LinkContext): void {
  for (const [index, spec] of stages.entries()) {
    const draft = drafts[index]!;
    const setting = draft.secondInput;
    if (!setting || !spec.input) continue;
    const pointed = { ...setting, nameSpan: setting.valueSpan };
    checking(pointed, () => planFor(spec, draft, setting.value, stages, context));
  }
}
