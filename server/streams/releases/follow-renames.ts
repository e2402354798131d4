// When a stage is renamed, the definitions that read or write `:stream.label` follow it. Their stages run on
// untouched, since the link keeps its name on the broker.
import { replaceSpans } from '../../../core/secrets.ts';
import { parseStream } from '../../../dsl/stream/parse.ts';
import type { Labelled } from '../../../plan/streams/identity.ts';
import type { Neighbours } from '../../../plan/streams/neighbours.ts';
import type { StreamRecord, Write } from './intent.ts';
import { amend } from './transitions.ts';

/** Other streams are planned against the latest definition, so it is that one's labels that they follow. */
function labelsByLink(record: StreamRecord): Map<string, string> {
  const { definition, identities } = record.intent.next ?? record;
  const stages = identities?.filter(({ dropped }) => !dropped);
  if (stages) return new Map(stages.map(({ link, label }) => [link, label]));
  return new Map(parseStream(definition).apps.map(({ label }) => [label, label]));
}

/** From each `stream.label` that the write renames to its new spelling. */
function renamedLinks({ basis, transition: { record } }: Write): [string, string][] {
  if (!basis || (basis.intent.next ?? basis).identities === (record.intent.next ?? record).identities)
    return [];
  const after = labelsByLink(record);
  return [...labelsByLink(basis)].flatMap(([link, label]) => {
    const now = after.get(link) ?? label;
    return now === label ? [] : [[`${record.name}.${label}`, `${record.name}.${now}`]];
  });
}

function respelled<Text extends Labelled>(text: Text, spellings: ReadonlyMap<string, string>): Text {
  const { places, fromOptions } = parseStream(text.definition);
  const ends = [fromOptions?.tap === 'false' ? undefined : places.from, places.to];
  const seconds = places.apps.flatMap(({ options }) => options.filter(({ name }) => name === 'with'));
  const spans = [
    ...ends.flatMap((place) => place?.nameSpan ?? []),
    ...seconds.map(({ valueSpan }) => valueSpan),
  ];
  // A value may have quotes and a colon around the name.
  const respell = (written: string) => written.replace(/[^'":]+/, (name) => spellings.get(name) ?? name);
  return {
    ...text,
    definition: replaceSpans(
      text.definition,
      spans.sort((a, b) => a.start - b.start),
      respell,
    ),
  };
}

/** The further writes that these call for. A stream that is being written already says what it means. */
export function followRenames(
  writes: readonly Write[],
  store: { records: ReadonlyMap<string, StreamRecord>; neighbours: Neighbours },
): Write[] {
  const spellings = new Map(writes.flatMap(renamedLinks));
  const followers = new Set([...spellings.keys()].flatMap((written) => store.neighbours.mentioning(written)));
  for (const { transition } of writes) followers.delete(transition.record.name);
  return [...followers].flatMap((name) => {
    const basis = store.records.get(name)!;
    const { previous, current, next } = basis.intent;
    const record = amend(respelled(basis, spellings), {
      previous: previous && respelled(previous, spellings),
      current: current && respelled(current, spellings),
      next: next && respelled(next, spellings),
    });
    return record.definition === basis.definition && !next ? [] : { basis, transition: { record } };
  });
}
