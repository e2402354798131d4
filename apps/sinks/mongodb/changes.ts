// Turns change events into writes to a collection.
import type { AnyBulkWriteOperation, Collection, Document } from 'mongodb';
import { type JsonObject, parseJson, PermanentError, stringifyJson, VERBATIM } from '../../../sdk/index.ts';
import { type ChangeEvent, keyOf, withoutStale } from '../../../connectors/cdc/index.ts';

type ToDocument = (fields: object) => Document;

// `$eq`, so that a value such as {"$ne": 0} is never a query.
const equalTo = (fields: Document) =>
  Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, { $eq: value }]));

/** A row's key becomes the `_id`: its value, or a document if it has several columns. */
export function operationOf(event: ChangeEvent, toDocument: ToDocument): AnyBulkWriteOperation {
  const { op, row, before, isPartial } = event;
  if (op === 'truncate') return { deleteMany: { filter: {} } };
  const _id = keyOf(event);
  if (_id === undefined) {
    const old = op === 'delete' ? row : before;
    if (!old) return { insertOne: { document: toDocument(row) } };
    if (Object.keys(old).length === 0) throw new PermanentError('The row of the change event is empty.');
    const filter = equalTo(toDocument(old));
    return op === 'delete'
      ? { deleteOne: { filter } }
      : { replaceOne: { filter, replacement: toDocument(row), upsert: true } };
  }
  // The key's values are the row's too, and converting changes objects in place.
  const document = toDocument({ ...row, _id: event.key!.join() === '_id' ? _id : copyOf(_id) });
  const filter = equalTo({ _id: document._id as unknown });
  if (op === 'delete') return { deleteOne: { filter } };
  if (!isPartial) return { replaceOne: { filter, replacement: document, upsert: true } };
  const update = [{ $replaceWith: { $mergeObjects: ['$$ROOT', { $literal: document }] } }];
  return { updateOne: { filter, update, upsert: true } };
}

const copyOf = (value: unknown): unknown => parseJson(stringifyJson(value), VERBATIM);

/** The events that are not older than what the collection has. */
export function currentEvents(
  collection: Collection,
  events: ChangeEvent[],
  version: string,
  toDocument: ToDocument,
) {
  return withoutStale(events, version, async (keys) => {
    const ids = keys.map((key) => toDocument({ _id: copyOf(key) })._id as never);
    // One query for each, since the server takes ids of different types of number for the same.
    const options = { projection: { [version]: 1 }, readPreference: 'primary' } as const;
    const found = await Promise.all(ids.map((id) => collection.findOne({ _id: { $eq: id } }, options)));
    return found.map((document) => (document as JsonObject | null)?.[version]);
  });
}
