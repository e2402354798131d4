import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import {
  defineProcessor,
  type HandlerContext,
  type Headers,
  JSON_CONTENT_TYPE,
  Message,
  option,
  PermanentError,
} from '../../sdk/index.ts';
import { compileRootExpression, withTypedPayload } from '../../sdk/kit/expressions/index.ts';
import { parseDuration } from '../../sdk/kit/polling/index.ts';
import { formatOf, popSequence, recordSize } from '../../sdk/kit/messages/index.ts';
import { costOf, type Group, Groups, takeOldMessages, type View } from './aggregator/groups.ts';

const DEFAULT_CORRELATION = "headers['correlationId']";
const LIST_OF_PAYLOADS = '#this.![payload]';

const onGroup = () => option.expression().meta({ syntax: 'expression', ownRoot: true });
const options = z.object({
  correlation: option.expression().default(DEFAULT_CORRELATION).describe("Gives the message's group."),
  release: onGroup()
    .optional()
    .describe(
      'On the group (`size()`, `messages`, `one`): true sends it. By default when it has `sequenceSize` messages.',
    ),
  aggregation: onGroup()
    .default(LIST_OF_PAYLOADS)
    .describe('On the list of messages: gives the payload to send.'),
  groupTimeout: z
    .string()
    .optional()
    .describe(
      'Send an incomplete group this long after its last message: `5s`, or an expression on the group that gives milliseconds.',
    ),
  payloads: z
    .enum(['bytes', 'text'])
    .default('bytes')
    .describe(
      'How to read a payload that is no JSON object. In a list that is sent, bytes are Base64, as in Spring.',
    ),
  maxOpenSize: option
    .size()
    .default(64 * 1024 ** 2)
    .describe(
      'What one open group may hold, since it is joined in memory. Past it, its further messages are dead-lettered.',
    ),
  messageStoreType: z
    .string()
    .optional()
    .describe('Has no effect: open groups are always kept in the broker.'),
  messageStoreEntity: z.string().optional().describe('Has no effect either.'),
  messageStoreConnection: z
    .record(z.string(), option.secret())
    .optional()
    .meta({ names: ['spring.datasource', 'spring.data.mongodb', 'spring.data.redis', 'spring.redis'] })
    .describe('Nor has the address of that store.'),
});

/** Gives the group's deadline. Null or a negative number means that it has none. */
function deadlineOf(text: string, rootOf: (group: Group) => object): (group: Group) => number | undefined {
  const fixed = parseDuration(text);
  const evaluate = fixed === undefined ? compileRootExpression(text) : undefined;
  return (group) => {
    const ms = fixed ?? Number(evaluate!(rootOf(group)) ?? -1);
    if (Number.isNaN(ms)) throw new PermanentError('--group-timeout must give a number of milliseconds.');
    return ms < 0 || ms === Infinity ? undefined : Math.ceil(group.modifiedAt + ms);
  };
}

function agreedHeaders(messages: Message[]): Headers {
  const first = messages[0]!.headers;
  if (messages.every(({ headers }) => headers === first)) return first;
  const values = new Map<string, Headers[string] | undefined>();
  for (const headers of new Set(messages.map((message) => message.headers))) {
    for (const [name, value] of Object.entries(headers)) {
      if (!values.has(name)) values.set(name, value);
      else if (!isDeepStrictEqual(values.get(name), value)) values.set(name, undefined);
    }
  }
  return Object.fromEntries([...values].filter(([, value]) => value !== undefined)) as Headers;
}

/** The headers, and the key, on which the messages do not disagree. */
function commonTo(messages: Message[]): Message {
  const agreed = agreedHeaders(messages);
  const { key } = messages[0]!;
  const common = new Message(
    '',
    agreed.contentType === undefined ? { contentType: JSON_CONTENT_TYPE, ...agreed } : agreed,
    messages.every((each) => each.key === key) ? key : undefined,
  );
  return common.with({ headers: popSequence(agreed) });
}

function createAggregator(given: z.output<typeof options>, context: HandlerContext) {
  const { keyed, state } = context;
  const listsPayloads = given.aggregation === LIST_OF_PAYLOADS;
  const groups = new Groups(keyed, given.payloads === 'text', listsPayloads);
  const aggregate = compileRootExpression(given.aggregation);
  const release = given.release ? compileRootExpression(given.release) : undefined;
  const isComplete = (group: Group) =>
    release ? release.test(rootOf(group)) : group.size === group.sequenceSize;
  const deadline = given.groupTimeout ? deadlineOf(given.groupTimeout, rootOf) : () => undefined;

  // One root serves every group, since an object with getters is slow to make.
  let current: Group;
  let views: View[] | undefined;
  const root = {
    groupId: null as string | null,
    size: 0,
    /** They are read from the state only if the expression asks for them. */
    get messages() {
      return (views ??= groups.messages(current).map(groups.viewOf));
    },
    get one() {
      return groups.viewOf(groups.message(0));
    },
    sequenceSize: 0,
    timestamp: 0,
    lastModified: 0,
  };

  function rootOf(group: Group) {
    current = group;
    views = undefined;
    root.groupId = keyed.key;
    root.size = group.size;
    root.sequenceSize = group.sequenceSize;
    root.timestamp = group.createdAt;
    root.lastModified = group.modifiedAt;
    return root;
  }

  function join({ isCompact }: Group, messages: Message[]): Message | undefined {
    const common = commonTo(messages);
    const isList = listsPayloads && isCompact && formatOf(common.contentType).isJson;
    const payload = isList
      ? `[${messages.map((each) => each.text()).join()}]`
      : aggregate.typed(messages.map(groups.viewOf));
    const message = withTypedPayload(common, payload);
    if (recordSize(message) > context.maxMessageBytes()) {
      throw new Error(
        `Group "${keyed.key}" makes a message that is too large for the broker. Release groups sooner.`,
      );
    }
    return payload === null ? undefined : message;
  }

  /** Sends the group if it is due. One that cannot be judged or joined is dead-lettered, message by message. */
  function settle(group: Group, isDue: (group: Group) => boolean): Message | undefined {
    let messages: Message[] | undefined;
    try {
      if (isDue(group)) return join(group, (messages = groups.take(group)));
      groups.keep(group, deadline(group));
    } catch (error) {
      for (const message of messages ?? groups.take(group)) context.reject(message, error);
    }
    return undefined;
  }

  function accept(message: Message): Message | undefined {
    if (keyed.key === null) {
      throw new PermanentError(`${given.correlation} gave null. Set --correlation, or put a splitter first.`);
    }
    const open = groups.get();
    // A part that another program has sent twice must not stand in for one that is still to come.
    if (open && !release && groups.has(message)) return undefined;
    if ((open?.bytes ?? 0) + costOf(message) > given.maxOpenSize) {
      throw new PermanentError(
        `Group "${keyed.key}" is full. Release groups sooner, or raise --max-open-size.`,
      );
    }
    // A payload that cannot be read fails here, alone, and not later with its group.
    if (given.payloads === 'text' || formatOf(message.contentType).charset) groups.viewOf(message);
    return settle(groups.add(open, message, keyed.now()), isComplete);
  }

  keyed.onTimer(({ isFinal }) => {
    const group = groups.get();
    const isOverdue = (open: Group) => isFinal || (deadline(open) ?? Infinity) <= keyed.now();
    return group && settle({ ...group, timerAt: undefined }, isOverdue);
  });
  keyed.onEnd(() => {
    const group = groups.get();
    return group && settle(group, () => true);
  });
  keyed.onMigrate((withKey) => {
    for (const { group, message, time } of takeOldMessages(state)) {
      // The timer works the deadline out, and can dead-letter a group for which that fails.
      withKey(group, () => groups.keep(groups.add(groups.get(), message, time), time));
    }
  });
  return accept;
}

export default defineProcessor({
  name: 'aggregator',
  description:
    'Joins messages into groups, and sends each group as one message. Open groups are kept on disk, survive a crash, and follow their messages when it is scaled.',
  prefixes: ['aggregator'],
  key: { option: 'correlation', default: DEFAULT_CORRELATION },
  example: 'http | aggregator --correlation=payload.customer --release=size()==2 --group-timeout=5s | log',
  options,
  create: createAggregator,
});
