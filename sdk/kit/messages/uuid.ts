import { hash } from 'node:crypto';
import type { Message } from '../../../core/message.ts';
import type { AppContext } from '../../define.ts';

const BLOCK_SIZE = 16 ** 6;
let last: { lineage: Message['lineage']; block: number; context: AppContext; start: string } | undefined;

/**
 * A UUID that follows from the message's id, for systems that take no other kind. It is random for a message that
 * has not been sent yet.
 *
 * @example
 * ```ts
 * import { defineProcessor } from 'millrace';
 * import { uuidOf } from 'millrace/kit/messages';
 *
 * export default defineProcessor({
 *   name: 'stamp',
 *   description: 'Adds a UUID that stays the same when the message is delivered again.',
 *   create: () => (message) => message.with({ headers: { requestId: uuidOf(message) } }),
 * });
 * ```
 */
export function uuidOf({ id }: Message): string {
  return id === '' ? crypto.randomUUID() : uuidFrom(id);
}

/**
 * A UUID for this passage of a message through a stage, which stays the same when it is delivered again. It differs
 * for messages that share an id, such as the copies that two taps make.
 *
 * @example
 * ```ts
 * import { defineProcessor } from 'millrace';
 * import { deliveryUuid } from 'millrace/kit/messages';
 *
 * export default defineProcessor({
 *   name: 'halves',
 *   description: 'Sends two messages that belong together.',
 *   create: (_options, context) => (message) => {
 *     const headers = { correlationId: deliveryUuid(message, context) };
 *     return ['left', 'right'].map((payload) => ({ payload, headers }));
 *   },
 * });
 * ```
 */
export function deliveryUuid(message: Message, context: AppContext): string {
  const { route } = message.lineage.origin;
  if (route === '') return crypto.randomUUID();
  // Neighbours share a digest, and the last six digits count them.
  const { lineage, index } = message;
  const block = Math.floor(index / BLOCK_SIZE);
  if (last?.lineage !== lineage || last.block !== block || last.context !== context) {
    const { stream, stageId, epoch } = context;
    const uuid = uuidFrom(`${stream} ${stageId} ${epoch} ${route} ${[...lineage.prefix, block].join('.')}`);
    last = { lineage, block, context, start: uuid.slice(0, -6) };
  }
  return last.start + (index - block * BLOCK_SIZE).toString(16).padStart(6, '0');
}

function uuidFrom(text: string): string {
  const hex = hash('sha256', text);
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-8${hex.slice(13, 16)}-a${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}
