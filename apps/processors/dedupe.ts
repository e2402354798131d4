import { hash } from 'node:crypto';
import * as z from 'zod';
import { defineProcessor } from '../../sdk/define.ts';
import { messageText } from '../../sdk/expression.ts';
import { option } from '../../sdk/option.ts';

/** Of Base64, so 132 bits. */
const DIGEST_LENGTH = 22;

export default defineProcessor({
  name: 'dedupe',
  description:
    'Drops a message whose key has passed before. The keys survive a crash. With several instances, partition the input by the key.',
  stateful: true,
  example: 'http | dedupe --key=payload.id --window=10m | log',
  options: z.object({
    key: option
      .expression()
      .optional()
      .describe('Gives what makes messages the same. By default the whole payload.'),
    window: option
      .duration()
      .optional()
      .describe('How long a key is remembered. By default until --max-keys pushes it out.'),
    maxKeys: z
      .number()
      .int()
      .min(1)
      .max(10_000_000)
      .default(1_000_000)
      .describe('Past this many, the oldest key is forgotten.'),
  }),
  create({ key, window = Infinity, maxKeys }, { state, onStart, log, count }) {
    const keyOf = key ? messageText(key) : undefined;
    /** Digests in the order that they passed. Those before `oldest` are forgotten. */
    let order: string[] = [];
    let oldest = 0;
    let warned = false;
    const passedAt = (digest: string) => state.get<number>(digest) ?? 0;
    onStart(() => (order = [...state.keys()].sort((a, b) => passedAt(a) - passedAt(b))));

    function makeRoom(): void {
      state.delete(order[oldest++]!);
      count('keys_pushed_out');
      if (!warned)
        log.warn(`More than ${maxKeys} keys: the oldest are forgotten. Raise --max-keys, or set --window.`);
      warned = true;
    }

    return (message) => {
      const digest = hash('sha256', keyOf ? keyOf(message) : message.bytes(), 'base64').slice(
        0,
        DIGEST_LENGTH,
      );
      const now = Date.now();
      while (oldest < order.length && now - passedAt(order[oldest]!) >= window)
        state.delete(order[oldest++]!);
      if (state.get(digest) !== undefined) return undefined;
      while (order.length - oldest >= maxKeys) makeRoom();
      if (oldest > order.length / 2) [order, oldest] = [order.slice(oldest), 0];
      order.push(digest);
      state.set(digest, now);
      return message;
    };
  },
});
