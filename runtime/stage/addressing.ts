import { isUtf8 } from 'node:buffer';
import type { Message } from '../../core/message.ts';
import { javaHash } from '../../dsl/expression/hash.ts';
import { compileRootExpression, toKey, toText } from '../../dsl/expression/index.ts';
import type { OutputSpec, Partitioning } from '../../plan/spec.ts';
import { PermanentError } from '../../core/errors.ts';
import { messageTyped } from '../../sdk/expression.ts';
import { hashOfKey, withoutFraction } from '../state/key-hash.ts';

export interface Addressed {
  message: Message;
  partition: number | undefined;
}

const MIN_INT = -(2 ** 31);
/** Neighbours stay together, so that a batch is not cut into small pieces. */
const POSITIONS_PER_SPREAD = 64;

/** Spring's rule, so that its producers and ours agree. */
export function partitionOf(hash: number, partitions: number): number {
  return hash === MIN_INT ? 0 : Math.abs(hash) % partitions;
}

/** A stateful reader works out from the plan where each key goes, whatever partitions the broker has beyond that. */
export function partitionsInUse(spec: OutputSpec, onBroker: number): number {
  return spec.stateKeyExpression || spec.byPosition || spec.fixedPartitions ? spec.link.partitions : onBroker;
}

function compileSelector(text: string): (key: unknown) => number {
  const select = compileRootExpression(text);
  return (key) => {
    const selected = select(key as object);
    if (Number.isInteger(selected)) return selected as number;
    throw new PermanentError(
      `partitionSelectorExpression gave ${toText(selected)}. It must give an integer.`,
    );
  };
}

/**
 * Gives the key that a stage keeps its state by: the text of the expression's value, or null. `byValue` makes 3 and 3.0
 * one key, as in SQL. Without it they are two, as in Spring.
 */
export function compileStateKey(expression: string, byValue = false): (message: Message) => string | null {
  const evaluate = messageTyped(expression);
  return (message) => {
    // A whole payload is a key even if it is not the text that it claims to be.
    const value = expression === 'payload' && !isUtf8(message.bytes()) ? message.bytes() : evaluate(message);
    if (typeof value === 'string') return value;
    if (Number.isSafeInteger(value)) return String(value);
    if (value instanceof Uint8Array) return Buffer.from(value).toString('latin1');
    if (value === null || value === undefined) return null;
    return byValue ? withoutFraction(toKey(value)) : toKey(value);
  };
}

function compilePartitionKey({
  partitionKeyExpression,
  partitionSelectorExpression,
}: Exclude<Partitioning, string>) {
  return {
    keyOf: partitionKeyExpression ? messageTyped(partitionKeyExpression) : (message: Message) => message.key,
    hashOf: partitionSelectorExpression ? compileSelector(partitionSelectorExpression) : javaHash,
  };
}

/** Gives the number that a message's partition follows from, or null if the message has none. */
export function compileHash(
  partitioning: Exclude<Partitioning, string>,
): (message: Message) => number | null {
  const stateKeyOf = partitioning.stateKeyExpression && compileStateKey(partitioning.stateKeyExpression);
  const { keyOf, hashOf } = stateKeyOf
    ? { keyOf: stateKeyOf, hashOf: (key: unknown) => hashOfKey(key as string | null) }
    : compilePartitionKey(partitioning);
  return (message) => {
    try {
      return hashOf(keyOf(message));
    } catch {
      return null;
    }
  };
}

function spreadOf({ lineage: { origin, prefix }, index }: Message): number {
  return (javaHash(origin.route) + Math.floor((prefix[0] ?? index) / POSITIONS_PER_SPREAD)) | 0;
}

/**
 * Gives a message the content type, key and partition that its link asks for. Undefined when the link asks for
 * nothing, so that the common case pays nothing for each message.
 */
export function compileAddressing(
  spec: OutputSpec,
  partitions: number,
): ((message: Message) => Addressed) | undefined {
  const { link, contentType, messageKeyExpression } = spec;
  if (!link.keyed && !contentType && !messageKeyExpression) return undefined;
  const headers = contentType ? { contentType } : undefined;
  const messageKeyOf = messageKeyExpression ? messageTyped(messageKeyExpression) : undefined;
  const relabel = (message: Message, partitionKey?: unknown) => {
    const key = messageKeyOf ? messageKeyOf(message) : partitionKey;
    const hasKey = key !== null && key !== undefined;
    return headers || hasKey ? message.with({ headers, key: hasKey ? toText(key) : undefined }) : message;
  };
  if (!link.keyed) return (message) => ({ message: relabel(message), partition: undefined });

  if (spec.byPosition || spec.stateKeyExpression) {
    const hashOf = spec.byPosition ? spreadOf : compileHash(spec);
    return (given) => {
      // The next stage computes its key from the message as it arrives.
      const message = relabel(given);
      return { message, partition: partitionOf(hashOf(message) ?? 0, partitions) };
    };
  }

  const { keyOf, hashOf } = compilePartitionKey(spec);
  return (message) => {
    const key = keyOf(message);
    if (key === null || key === undefined) {
      throw new PermanentError(
        `The message has no key, and ${link.destination} is partitioned. Give partitionKeyExpression a fallback with ?:.`,
      );
    }
    return { message: relabel(message, key), partition: partitionOf(hashOf(key), partitions) };
  };
}
