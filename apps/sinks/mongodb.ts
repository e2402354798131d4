import type { AnyBulkWriteOperation, Collection, Document, MongoBulkWriteError, WriteError } from 'mongodb';
import * as z from 'zod';
import {
  defineSink,
  describeError,
  invalidOption,
  type Message,
  option,
  PermanentError,
  type SinkBatch,
} from '../../sdk/index.ts';
import { convertEach, valueOrExpression, groupBy, retryUnlessPermanent } from '../../sdk/kit/sinks/index.ts';
import {
  type ChangeEvent,
  changeEventOf,
  changeOptions,
  refuseSharedTruncation,
  sameNames,
} from '../../connectors/cdc/index.ts';
import {
  connectMongo,
  explainMongoError,
  loadMongoDocuments,
  mongoOptions,
  mongoSpringOptions,
  TRANSIENT_CODES,
} from '../../connectors/mongodb/index.ts';
import { currentEvents, operationOf } from './mongodb/changes.ts';

/** The server's codes for a document that is too deep or too large, and for an illegal collection name. Each fails the whole command. */
const BAD_COMMAND_CODES = new Set<unknown>([15, 73, 10_334]);
const UNWRITABLE = /^(BSON|RangeError|MongoInvalidArgument)/;

interface Write {
  message: Message;
  operation: AnyBulkWriteOperation;
}

// `$eq`, so that an `_id` such as {"$ne": 0} is a value and never a query.
const saving = (document: Document): AnyBulkWriteOperation =>
  document._id === undefined
    ? { insertOne: { document } }
    : { replaceOne: { filter: { _id: { $eq: document._id } }, replacement: document, upsert: true } };

/** The failures of single documents. Any other is thrown. */
function refusalsIn(error: unknown): WriteError[] {
  const { name, code, writeErrors, result } = error as MongoBulkWriteError;
  const refusals = [writeErrors ?? []].flat();
  const isOwn = refusals.length > 0 && !refusals.some((refusal) => TRANSIENT_CODES.has(refusal.code));
  if (isOwn && !result.getWriteConcernError()) return refusals;
  if (!UNWRITABLE.test(name) && !BAD_COMMAND_CODES.has(code)) throw explainMongoError(error);
  throw new PermanentError(`MongoDB cannot hold the document: ${describeError(error)}`);
}

function checkName(name: string): string {
  if (name && !/[$\0]|^(system)?\./.test(name)) return name;
  throw new PermanentError(`${JSON.stringify(name)} cannot name a collection.`);
}

async function save(collection: Collection, writes: Write[], reject: SinkBatch['reject']) {
  // Two versions of one document must be written in their order.
  const ordered = writes.some(({ operation }) => !('insertOne' in operation));
  while (writes.length > 0) {
    const refusals = await collection
      .bulkWrite(
        writes.map(({ operation }) => operation),
        { ordered },
      )
      .then(() => [], refusalsIn);
    for (const { index, errmsg } of refusals) reject(writes[index]!.message, `MongoDB refused: ${errmsg}`);
    // An ordered write stops at its first refusal.
    writes = ordered && refusals[0] ? writes.slice(refusals[0].index + 1) : [];
  }
}

export default defineSink({
  name: 'mongodb',
  description:
    'Saves JSON payloads as MongoDB documents, or applies change events. One with an `_id` replaces the document that has it.',
  prefixes: ['mongodb.consumer', 'mongodb'],
  springOptions: mongoSpringOptions,
  example: 'http | mongodb --uri=mongodb://localhost/shop --collection=orders',
  options: z
    .object({
      collection: z
        .string()
        .optional()
        .describe(
          "The collection to write to. For a change event, by default the one with its table's name.",
        ),
      collectionExpression: option.expression().optional().describe('Gives the collection.'),
      ...changeOptions,
      ...mongoOptions,
    })
    .refine(
      (given) => !given.collection || !given.collectionExpression,
      'Give --collection or --collection-expression, and not both',
    ),
  async create(options, context) {
    const fixed = options.collection && checkName(options.collection);
    const nameOf = valueOrExpression(fixed, options.collectionExpression);
    const { applyChanges, versionColumn, collectionExpression } = options;
    const isNamed = Boolean(fixed || collectionExpression);
    const refuseUnnamed = () =>
      invalidOption(
        'A message that is no change event has no collection.',
        'Give --collection or --collection-expression.',
      );
    if (!isNamed && applyChanges === false) refuseUnnamed();
    const tableNameOf = sameNames(
      '--collection-expression="payload.source.schema + \'_\' + payload.source.table" --apply-truncations=true',
    );
    const { readDocument, toDocument } = await loadMongoDocuments();
    const database = await connectMongo(options, context);
    const { w = 'majority', journal = true, wtimeoutMS } = database.writeConcern ?? {};
    const writeConcern = { w, journal, wtimeoutMS };
    if (w === 0)
      invalidOption('With w=0, MongoDB would never say that a write failed.', 'Take it out of --uri.');
    // The ids that the driver generated for a batch that failed. A retry uses them again, so no document is stored twice.
    const madeIds = new WeakMap<Message, unknown>();
    const writeOf = (message: Message, event: ChangeEvent | undefined): Write => {
      if (versionColumn && !event) throw new PermanentError('--version-column is only for change events.');
      let operation = event ? operationOf(event, toDocument) : saving(readDocument(message));
      if ('insertOne' in operation && madeIds.has(message))
        operation = saving({ ...operation.insertOne.document, _id: madeIds.get(message) });
      return { message, operation };
    };

    const sharedTarget = isNamed && !options.applyTruncations ? fixed || 'its collection' : undefined;
    const withEvent = (message: Message) => {
      const event = changeEventOf(message, applyChanges);
      refuseSharedTruncation(event, sharedTarget);
      return [message, event] as const;
    };

    return retryUnlessPermanent(async (messages, { reject }) => {
      const events = new Map(convertEach(messages, withEvent, reject));
      // Two tables with the same name must hold the stream back. Inside `groupBy`, that error would
      // dead-letter the events.
      for (const event of isNamed ? [] : events.values()) if (event) tableNameOf(event);
      if (!isNamed && !applyChanges && [...events.values()].includes(undefined)) refuseUnnamed();
      const collectionOf = (message: Message) =>
        fixed || checkName(isNamed ? nameOf(message) : events.get(message)!.table);

      const begun: Write[][] = [];
      try {
        for (const [name, all] of groupBy([...events.keys()], collectionOf, reject)) {
          const collection = database.collection(name, { writeConcern });
          const changes = all.flatMap((message) => events.get(message) ?? []);
          const current =
            versionColumn && new Set(await currentEvents(collection, changes, versionColumn, toDocument));
          const some = current
            ? all.filter((message) => !events.get(message) || current.has(events.get(message)!))
            : all;
          const writes = convertEach(some, (message) => writeOf(message, events.get(message)), reject);
          begun.push(writes);
          await save(collection, writes, reject);
        }
      } catch (error) {
        for (const { message, operation } of begun.flat())
          if ('insertOne' in operation && operation.insertOne.document._id)
            madeIds.set(message, operation.insertOne.document._id);
        throw error;
      }
    });
  },
});
