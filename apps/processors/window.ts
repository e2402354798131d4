import * as z from 'zod';
import {
  defineProcessor,
  eventTimeOptions,
  type HandlerContext,
  JSON_CONTENT_TYPE,
  Message,
  option,
  PermanentError,
} from '../../sdk/index.ts';
import { UNSENT_HEADER } from './window/results.ts';
import { Windows } from './window/windows.ts';

/** In days. Windows then still end at times that can be printed. */
const MAX_LENGTH_DAYS = 36_600;
const DEFAULT_KEEP_MS = 3_600_000;
const JSON_HEADERS = { contentType: JSON_CONTENT_TYPE };

const length = () =>
  z
    .number()
    .int()
    .min(1)
    .max(MAX_LENGTH_DAYS * 86_400_000)
    .meta({ syntax: 'duration' })
    .optional();

const options = z.object({
  key: option
    .expression()
    .optional()
    .describe('Gives what to group by. Nulls form one group. By default all messages do.'),
  size: length().describe(
    'How long a window is. Windows are aligned to 1970 in `zone`. With neither this nor `gap`, a running total is sent with each message.',
  ),
  slide: length()
    .describe('How far apart windows start, if they overlap.')
    .meta({
      rules: [
        { needs: [{ size: '*' }], remedy: 'Add --size, which says how long each window is.' },
        { atMost: 'size', remedy: 'Messages between two windows would be in none. Shorten it.' },
      ],
    }),
  gap: length()
    .describe('Makes sessions, each of which ends this long after its last message.')
    .meta({
      rules: [{ needs: [{ size: null }], remedy: 'Give --size for fixed windows, or --gap for sessions.' }],
    }),
  compute: z
    .record(z.string(), z.string().min(1).meta({ syntax: 'aggregation' }))
    .default({})
    .describe(
      'The fields to send: `count()`, or `count`, `sum`, `avg`, `min`, `max`, `first`, `last`, `countDistinct` or `collect` of an expression, `minBy(value, rank)`, `maxBy(value, rank)`, or `percentile(value, 0.99)`, which is rounded to three digits and so at most 0.5% off. They combine with numbers and `+ - * /`. Nulls are skipped.',
    )
    .meta({ reserved: ['key', 'start', 'end'] }),
  late: z
    .enum(['dead-letter', 'update'])
    .default('dead-letter')
    .describe(
      'What a message for a closed window does. With `update` the window is sent again, and a session replaces those that it overlaps.',
    )
    .meta({
      rules: [
        {
          when: ['update'],
          needs: [{ size: '*' }, { gap: '*' }],
          remedy: 'A running total never closes. Add --size or --gap, or remove --late.',
        },
      ],
    }),
  keep: option
    .duration()
    .optional()
    .describe('With `late=update`, how long after its end a window can be corrected. By default one hour.')
    .meta({ rules: [{ needs: [{ late: 'update' }], remedy: 'Add --late=update, or remove --keep.' }] }),
  ...eventTimeOptions,
});

function createWindow(given: z.output<typeof options>, context: HandlerContext) {
  const keep = given.late === 'update' ? Math.ceil(given.keep ?? DEFAULT_KEEP_MS) : 0;
  const windows = new Windows({ ...given, keep }, context);
  const isRunningTotal = given.size === undefined && given.gap === undefined;
  const toMessages = (results: string[]) =>
    results.length > 0 ? results.map((json) => new Message(json)) : undefined;

  context.eventTime.onTimer(({ at }) => toMessages(windows.advance(at)));
  context.keyed.onEnd(() => toMessages(windows.advance(Infinity)));
  return (message: Message) => {
    if (message.headers[UNSENT_HEADER])
      throw new PermanentError(
        'This is a window that could not be sent. It is no input, so it cannot be replayed.',
      );
    const results = windows.add(message);
    const [total] = isRunningTotal ? results : [];
    return total === undefined
      ? toMessages(results)
      : message.with({ payload: total, headers: JSON_HEADERS });
  };
}

export default defineProcessor({
  name: 'window',
  description:
    'Computes totals for each key over tumbling, sliding or session windows of event time, or keeps a running total.',
  key: { option: 'key' },
  eventTime: true,
  example:
    "http | window --key=payload.customer --time=payload.at --size=1m --compute.total='sum(payload.amount)' | log",
  options,
  create: createWindow,
});
