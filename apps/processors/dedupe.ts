import { hash } from 'node:crypto';
import * as z from 'zod';
import {
  defineProcessor,
  type HandlerContext,
  type Message,
  option,
  PermanentError,
} from '../../sdk/index.ts';

/** Of Base64, so 132 bits. */
const DIGEST_LENGTH = 22;
const MAX_PLAIN_LENGTH = 12;
/** The names of the state: when each key passed, and with --max-keys the keys in that order, which sort first. */
const PASSED = 'passed ';
const ORDER = 'order ';

function shortened(key: string | Buffer): string {
  if (typeof key === 'string' && key.length <= MAX_PLAIN_LENGTH) return key;
  return hash('sha256', key, 'base64').slice(0, DIGEST_LENGTH);
}

const options = z.object({
  key: option
    .expression()
    .optional()
    .describe('Gives what makes messages the same. By default the whole payload.'),
  window: option.duration().optional().describe('How long a key is remembered. By default for ever.'),
  maxKeys: z
    .number()
    .int()
    .min(1)
    .optional()
    .describe(
      'Past this many keys in one instance, the oldest is forgotten. By default there is no limit but the disk.',
    ),
});

function createDedupe({ key, window, maxKeys }: z.output<typeof options>, context: HandlerContext) {
  const { state, keyed, count } = context;
  let ordered = 0;
  let sameTime = 0;

  function* order(): Iterable<string> {
    for (const name of state.keys()) {
      if (!name.startsWith(ORDER)) return;
      yield name;
    }
  }

  function remember(short: string, time: number, name = PASSED + short): void {
    state.set(name, time, window === undefined ? undefined : { lifetimeMs: time + window - keyed.now() });
    if (maxKeys === undefined) return;
    state.set(`${ORDER}${String(time).padStart(15, '0')} ${String(sameTime++).padStart(15, '0')}`, [
      short,
      time,
    ]);
    ordered++;
  }

  function forgetOldest(): void {
    const [name] = order();
    const [short, time] = state.get<[string, number]>(name!)!;
    state.delete(name!);
    ordered--;
    // The key may have expired since, and passed again.
    if (state.get(PASSED + short) !== time) return;
    state.delete(PASSED + short);
    count('keys_pushed_out');
  }

  // Version 0.1.0 stored pages of keys, named by numbers.
  keyed.onMigrate(() => {
    const [first = ''] = state.keys();
    const pages = /^\d/.test(first) ? [...state.keys()].filter((name) => /^\d/.test(name)) : [];
    for (const name of pages.sort((one, other) => Number(one) - Number(other))) {
      const { keys, times } = state.get<{ keys: string[]; times: number[] }>(name)!;
      keys.forEach((short, at) => remember(short, times[at]!));
      state.delete(name);
    }
  });
  context.onStart(() => {
    ordered = 0;
    if (maxKeys !== undefined) for (const _ of order()) ordered++;
  });

  return (message: Message) => {
    if (keyed.key === null)
      throw new PermanentError(`${key} gave null. Add a fallback with ?:, or a filter before this stage.`);
    const short = shortened(key ? keyed.key : message.bytes());
    const now = keyed.now();
    const name = PASSED + short;
    const passedAt = state.get<number>(name);
    if (passedAt !== undefined && now - passedAt < (window ?? Infinity)) return undefined;
    remember(short, now, name);
    while (ordered > (maxKeys ?? Infinity)) forgetOldest();
    return message;
  };
}

export default defineProcessor({
  name: 'dedupe',
  description:
    'Drops a message whose key has passed before. The keys survive a crash, and follow their messages when it is scaled.',
  key: { option: 'key', default: 'payload' },
  disposableState: true,
  example: 'http | dedupe --key=payload.id --window=10m | log',
  options,
  create: createDedupe,
});
