import type { Collection, Document } from 'mongodb';
import * as z from 'zod';
import {
  type AppContext,
  defineSource,
  isJsonObject,
  Message,
  messageText,
  option,
  type SourceRun,
} from '../../sdk/index.ts';
import {
  connectMongo,
  explainMongoError,
  loadMongoDocuments,
  mongoOptions,
  mongoSpringOptions,
} from '../../connectors/mongodb/index.ts';
import {
  LookBack,
  lookBackOption,
  type PositionedPage,
  queryUntilEmpty,
  pollingSource,
  queryPollingOptions,
  sendAsArray,
  sendPages,
} from '../../sdk/kit/polling/index.ts';

const PAGE_DOCUMENTS = 2000;
const NO_MESSAGE = new Message('');

const options = z
  .object({
    collection: z.string().min(1).describe('The collection to read.'),
    query: z.string().optional().describe('A filter, in Extended JSON. By default `{}`.'),
    queryExpression: option
      .expression()
      .optional()
      .describe('Gives the filter as text, anew for each query.'),
    update: z
      .string()
      .optional()
      .describe('Applied to the documents once the broker holds them, such as `{ $set: { sent: true } }`.'),
    updateExpression: option.expression().optional().describe('Gives the update as text.'),
    positionField: z
      .string()
      .optional()
      .describe(
        'A field that only grows. Each query goes on from the last document sent, also after a restart.',
      ),
    lookBack: lookBackOption,
    split: z
      .boolean()
      .default(true)
      .describe('Send each document by itself. With false, send one JSON array.'),
    ...mongoOptions,
    ...queryPollingOptions,
  })
  .refine((given) => !given.query || !given.queryExpression, 'Give --query or --query-expression, not both')
  .refine(
    (given) => !given.update || !given.updateExpression,
    'Give --update or --update-expression, not both',
  );

type Options = z.output<typeof options>;

/** A position is a document's `field`, and its `_id` to order documents that share that value. It starts as ''. */
function positionKeeper(
  field: string,
  { state }: AppContext,
  { EJSON, ObjectId }: typeof import('mongodb').BSON,
) {
  const path = field.split('.');
  const valueOf = (document: Document) =>
    path.reduce<unknown>((value, name) => (isJsonObject(value) ? value[name] : undefined), document);
  const textOf = (value: unknown) => {
    if (value instanceof Date) return value.getTime();
    if (value instanceof ObjectId) return value.toHexString();
    return typeof value === 'object' ? EJSON.stringify(value, { relaxed: false }) : `${value as string}`;
  };
  return {
    sort: { [field]: 1, _id: 1 } as const,
    get: () => state.get<string>(field) ?? '',
    set: (position: string) => state.set(field, position),
    of: (document: Document) =>
      EJSON.stringify({ value: valueOf(document), id: document._id }, { relaxed: false }),
    identityOf: (document: Document) =>
      `${field === '_id' ? '' : textOf(valueOf(document))} ${textOf(document._id)}`,
    filterAfter(position: string): Document {
      if (!position) return { [field]: { $ne: null } };
      const { value, id } = EJSON.parse(position, { relaxed: false }) as Document;
      if (field === '_id') return { _id: { $gt: id } };
      return { [field]: { $gte: value }, $or: [{ [field]: { $gt: value } }, { _id: { $gt: id } }] };
    },
  };
}

interface Page extends PositionedPage<string> {
  ids: Document['_id'][];
}

async function createReader(collection: Collection, given: Options, context: AppContext) {
  const { BSON } = await import('mongodb');
  const { readOption, readStored } = await loadMongoDocuments();
  const documentOf = (name: string, text?: string, expression?: string) => {
    const evaluate = expression ? messageText(expression) : () => text;
    const read = () => {
      const current = evaluate(NO_MESSAGE);
      return current ? readOption(name, current) : undefined;
    };
    read(); // Refuses a bad one at start.
    return read;
  };
  const queryOf = documentOf('query', given.query, given.queryExpression);
  const updateOf = documentOf('update', given.update, given.updateExpression);
  const position = given.positionField ? positionKeeper(given.positionField, context, BSON) : undefined;
  const commitsPosition = position && !given.update && !given.updateExpression;
  if (!commitsPosition)
    context.atLeastOnce(
      'After a crash its query may give the same documents again. Use --position-field, and no update.',
    );

  const lookBack =
    position &&
    new LookBack({ state: context.state, position, query: given.positionField!, lookBackMs: given.lookBack });

  /** Records that the documents were sent. Resolves to whether the next query will leave them out. */
  async function mark(page: Page): Promise<boolean> {
    const update = updateOf();
    const changed = update && (await collection.updateMany({ _id: { $in: page.ids } }, update));
    lookBack?.record(page);
    if (position) await context.state.commit();
    return Boolean(position ?? changed?.modifiedCount);
  }

  function pageOf(stored: Uint8Array[]): Page | undefined {
    const all = stored.map(readStored);
    const page: Page = {
      payloads: all.map(({ json }) => json),
      ids: all.map(({ document }) => document._id as unknown),
      identities: position ? all.map(({ document }) => position.identityOf(document)) : [],
      position: position?.of(all.at(-1)!.document),
    };
    if (!lookBack) return page;
    const unsent = lookBack.unsent(page);
    return unsent?.kept ? { ...unsent, ids: unsent.kept.map((at) => page.ids[at] as unknown) } : unsent;
  }

  async function readAfter(after: string, run: SourceRun): Promise<boolean> {
    const filter = { $and: [queryOf() ?? {}, position?.filterAfter(after) ?? {}] };
    const cursor = collection.find(filter, {
      sort: position?.sort,
      batchSize: PAGE_DOCUMENTS,
      raw: true,
    });
    async function* pages() {
      while (await cursor.hasNext()) {
        const page = pageOf(cursor.readBufferedDocuments() as unknown as Uint8Array[]);
        if (page) yield page;
      }
    }
    let moved = false;
    const settle = async (page: Page) => {
      if (await mark(page)) moved = true;
    };
    const advance = (page: Page) => {
      lookBack!.record(page);
      moved = true;
    };
    try {
      const sending = { ...run, maxBytes: context.maxMessageBytes() };
      await (given.split ? sendPages : sendAsArray)(
        pages(),
        sending,
        ({ payloads }) => payloads,
        commitsPosition ? { advance } : { settle },
      );
      return moved;
    } catch (error) {
      throw explainMongoError(error);
    } finally {
      await cursor.close();
    }
  }

  return (run: SourceRun): Promise<boolean> =>
    lookBack?.read(run.signal, async (after) => ({ moved: await readAfter(after, run), isComplete: true })) ??
    readAfter('', run);
}

export default defineSource({
  name: 'mongodb',
  description: 'Polls a MongoDB collection, and sends each document as Extended JSON.',
  prefixes: ['mongodb.supplier', 'mongodb'],
  stateful: true,
  exactlyOnce: true,
  springOptions: mongoSpringOptions,
  example: 'mongodb --uri=mongodb://localhost/shop --collection=orders --position-field=_id | log',
  options,
  isFinite: ({ watch }) => !watch,
  async create(given, context) {
    const database = await connectMongo(given, context);
    const read = await createReader(database.collection(given.collection), given, context);
    return pollingSource(given, context, queryUntilEmpty(given, read));
  },
});
