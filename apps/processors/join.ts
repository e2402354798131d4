import * as z from 'zod';
import {
  defineProcessor,
  eventTimeOptions,
  type HandlerContext,
  type Message,
  option,
  PermanentError,
  secondInputOptions,
} from '../../sdk/index.ts';
import { payloadJson } from '../../sdk/kit/messages/index.ts';
import { JoinBuffer, type Row, type Side, type Stores } from './join/buffer.ts';
import { intervalMatcher, latestMatcher } from './join/matchers.ts';

const OUTER_SIDES = { inner: [], left: ['left'], outer: ['left', 'right'] } as const;
/** Marks a result among the dead letters, so that a replay does not take it for an input. */
const UNSENT_HEADER = 'join_unsent';

const options = z.object({
  key: option.expression().describe('Gives what partners have in common. A null matches nothing.'),
  ...secondInputOptions,
  type: z
    .enum(['inner', 'left', 'outer', 'latest'])
    .default('inner')
    .describe(
      "`left` also sends the first input's messages that find no partner, and `outer` those of both. `latest` pairs each message of the first input with the second's newest value at its time, or with null.",
    )
    .meta({
      rules: [
        {
          when: ['inner', 'left', 'outer'],
          needs: [{ within: '*' }],
          remedy: 'Say how far apart in time partners may be, as in --within=1h, or give --type=latest.',
        },
      ],
    }),
  within: option
    .duration()
    .optional()
    .describe(
      'How far apart the times of partners may be. `latest` needs none, and then takes a value of any age.',
    ),
  ...eventTimeOptions,
});

function createJoin({ type, within: given = Infinity }: z.output<typeof options>, context: HandlerContext) {
  const { keyed, eventTime } = context;
  const within = Math.floor(given);
  const isLatest = type === 'latest';
  const stores: Stores = {
    heads: keyed.value('head', { immutable: true }),
    left: keyed.map('left', { immutable: true }),
    right: keyed.map('right', { immutable: true }),
    eventTime,
  };
  const newest = keyed.value<Row>('newest', { immutable: true });
  context.eventTime.holdBack(isLatest ? 0 : within + 1);
  const matcher = isLatest ? latestMatcher(within, newest) : intervalMatcher(within, OUTER_SIDES[type]);

  /**
   * Rows held for `--type=latest` are not paired yet, while those of other types are, so an update cannot
   * reuse them.
   */
  function takeRowsOfOtherType(buffer: JoinBuffer): Message[] {
    if ((buffer.head.isLatest ?? false) === isLatest) return [];
    buffer.head.isLatest = isLatest || undefined;
    const other = isLatest ? intervalMatcher(0, OUTER_SIDES.outer) : latestMatcher(Infinity, newest);
    return other.advance(buffer, Infinity);
  }

  function withBuffer(work: (buffer: JoinBuffer) => Message[]): Message[] | undefined {
    const buffer = new JoinBuffer(stores, isLatest);
    const unsent = takeRowsOfOtherType(buffer);
    const results = work(buffer);
    buffer.save();
    for (const message of unsent) {
      const error = new PermanentError('An update changed --type while this was waiting for partners.');
      context.reject(message.with({ headers: { [UNSENT_HEADER]: true } }), error);
    }
    return results.length > 0 ? results : undefined;
  }

  const handlerOf = (side: Side) => (message: Message) => {
    if (message.headers[UNSENT_HEADER])
      throw new PermanentError(
        'This is a pair that could not be sent. It is no input, so it cannot be replayed.',
      );
    const { time } = eventTime;
    const row = { side, time, json: payloadJson(message), id: isLatest ? message.id : undefined };
    if (keyed.key === null) return matcher.alone(row);
    // A message behind the clock is late: its partners may be deleted already, or sent as unmatched.
    if (time < eventTime.clock) eventTime.late();
    return withBuffer((buffer) => matcher.add(buffer, row));
  };

  eventTime.onTimer(({ at }) =>
    withBuffer((buffer) => {
      if (buffer.head.timer === at) buffer.head.timer = undefined;
      return matcher.advance(buffer, at);
    }),
  );
  keyed.onEnd(() => {
    const results = withBuffer((buffer) => matcher.advance(buffer, Number.MAX_VALUE));
    newest.delete();
    return results;
  });
  context.onSecondInput(handlerOf('right'));
  return handlerOf('left');
}

export default defineProcessor({
  name: 'join',
  description:
    'Pairs the messages of two inputs that have the same key and are close in event time, as {"left":…,"right":…}.',
  key: { option: 'key' },
  eventTime: true,
  secondInput: true,
  example:
    'http | join --with=payments --key=payload.id --with-key=payload.orderId --within=1h --type=left | log',
  options,
  create: createJoin,
});
