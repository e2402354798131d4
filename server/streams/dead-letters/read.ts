// Lists a stream's dead letters, across its stages.
import { createHash } from 'node:crypto';
import type { StoredDeadLetter } from '../../../binders/binder.ts';
import { unmarked } from '../../../binders/mark-header.ts';
import type { DeadLetterCause, DeadLetterCauses } from '../../../client/schemas/diagnosis.ts';
import type { DeadLetter } from '../../../client/schemas/runtime.ts';
import { parseStream } from '../../../dsl/stream/parse.ts';
import { ApiError } from '../../errors.ts';
import type { StreamContext } from '../context.ts';
import { PREVIEW_BYTES, viewMessage } from '../inspect/message-view.ts';
import { noSuchLabel } from '../lookup.ts';
import type { StreamRecord } from '../releases/intent.ts';
import { causeId } from './cause.ts';
import { type DeadLetterSet, deadLetterSets, pagesOf } from './owners.ts';

/** Brokers cannot group dead letters, so the server reads them. It reads this many of each stage, the oldest. */
const MAX_GROUPED = 10_000;
const MAX_CAUSES = 100;

/** The sets of the stage with this label, or all. */
export async function setsLabelled(
  record: StreamRecord,
  label: string | undefined,
  context: StreamContext,
): Promise<DeadLetterSet[]> {
  const sets = await deadLetterSets(record, context);
  if (label === undefined) return sets;
  const labels = new Set([...parseStream(record.definition).apps, ...sets].map((each) => each.label));
  if (!labels.has(label)) throw noSuchLabel(record.name, label, [...labels]);
  return sets.filter((set) => set.label === label);
}

/** A dead letter's id is this and then the broker's id, which is unique only within one group. */
export function idPrefix({ owner, source: { group } }: DeadLetterSet): string {
  const hash = createHash('sha256').update(`${group.destination} ${group.name}`).digest('hex');
  return `${owner.id}~${hash.slice(0, 4)}~`;
}

/** The set's dead letters from `offset` on, oldest first. */
export async function* deadLettersIn(
  { queue, has }: DeadLetterSet,
  offset = 0,
): AsyncGenerator<StoredDeadLetter> {
  let toSkip = has ? offset : 0;
  for await (const page of pagesOf(queue, has ? 0 : offset)) {
    for (const deadLetter of page) if ((has?.(deadLetter) ?? true) && toSkip-- <= 0) yield deadLetter;
  }
}

/** The set's dead letters that count towards a cause, each with the id of its cause. */
async function* withCauses(set: DeadLetterSet): AsyncGenerator<[StoredDeadLetter, cause: string]> {
  let left = Math.min(set.count, MAX_GROUPED);
  if (left === 0) return;
  for await (const deadLetter of deadLettersIn(set)) {
    yield [deadLetter, causeId(set.owner.id, deadLetter.error)];
    if (--left === 0) return;
  }
}

/** Exactly the dead letters that `groupByCause` counts for the cause. */
export async function* deadLettersOf(cause: string, set: DeadLetterSet): AsyncGenerator<StoredDeadLetter> {
  for await (const [deadLetter, id] of withCauses(set)) if (id === cause) yield deadLetter;
}

export async function groupByCause(
  record: StreamRecord,
  label: string | undefined,
  context: StreamContext,
): Promise<DeadLetterCauses> {
  const causes = new Map<string, DeadLetterCause>();
  let total = 0;
  for (const set of await setsLabelled(record, label, context)) {
    total += set.count;
    for await (const [{ error, failedAt }, id] of withCauses(set)) {
      const lastFailedAt = new Date(failedAt).toISOString();
      const { count = 0, firstFailedAt = lastFailedAt } = causes.get(id) ?? {};
      causes.set(id, { id, label: set.label, error, count: count + 1, firstFailedAt, lastFailedAt });
    }
  }
  return { causes: [...causes.values()].sort((a, b) => b.count - a.count).slice(0, MAX_CAUSES), total };
}

/** A Spring app's dead letter names no stage and no attempts. Spring gives up after as many as the stage allows. */
function attemptsOf({ stage, attempts }: StoredDeadLetter, { label }: DeadLetterSet, record: StreamRecord) {
  if (stage.startsWith(`${record.name}.`)) return attempts;
  const spec = record.intent.current?.stages.find((each) => each.spec.label === label)?.spec;
  return spec?.app.foreign && spec.input ? spec.input.retry.maxAttempts : Math.max(1, attempts);
}

function view(
  record: StreamRecord,
  set: DeadLetterSet,
  stored: StoredDeadLetter,
  maxBytes?: number,
): DeadLetter {
  const { id, message, stage, error, failedAt } = unmarked(stored);
  return {
    id: idPrefix(set) + id,
    label: set.label,
    stage,
    error,
    attempts: attemptsOf(stored, set, record),
    failedAt: new Date(failedAt).toISOString(),
    ...viewMessage(message, maxBytes),
  };
}

export function noSuchDeadLetter(stream: string, id: string): ApiError {
  return new ApiError(404, 'NoSuchDeadLetter', {
    message: `Stream "${stream}" has no dead letter ${id}.`,
    remedy: `It may have been replayed or purged. List them with \`millrace dlq list ${stream}\`.`,
  });
}

export async function listDeadLetters(
  record: StreamRecord,
  { label, cause, page, size }: { label?: string; cause?: string; page: number; size: number },
  context: StreamContext,
): Promise<{ deadLetters: DeadLetter[]; total: number }> {
  const deadLetters: DeadLetter[] = [];
  let total = 0;
  for (const set of await setsLabelled(record, label, context)) {
    if (cause !== undefined) {
      for await (const stored of deadLettersOf(cause, set))
        if (Math.floor(total++ / size) === page) deadLetters.push(view(record, set, stored, PREVIEW_BYTES));
      continue;
    }
    const offset = Math.max(0, page * size - total);
    total += set.count;
    if (offset >= set.count || deadLetters.length >= size) continue;
    for await (const stored of deadLettersIn(set, offset))
      if (deadLetters.push(view(record, set, stored, PREVIEW_BYTES)) >= size) break;
  }
  return { deadLetters, total };
}

/** Brokers cannot look a dead letter up by its id, so this reads its set until it is found. */
export async function findDeadLetter(
  record: StreamRecord,
  id: string,
  context: StreamContext,
): Promise<DeadLetter> {
  for (const set of await deadLetterSets(record, context)) {
    const prefix = idPrefix(set);
    if (!id.startsWith(prefix)) continue;
    for await (const stored of deadLettersIn(set))
      if (prefix + stored.id === id) return view(record, set, stored);
  }
  throw noSuchDeadLetter(record.name, id);
}
