import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import {
  defineSink,
  invalidOption,
  isJsonObject,
  type Message,
  messageText,
  option,
  PermanentError,
  type SinkBatch,
  UnavailableError,
} from '../../sdk/index.ts';
import { toText } from '../../sdk/kit/expressions/index.ts';
import {
  type ChangeEvent,
  changeEventOf,
  changeOptions,
  refuseSharedTruncation,
  sameNames,
  withoutStale,
} from '../../connectors/cdc/index.ts';
import { strictText } from '../../formats/text/index.ts';
import {
  batchLimits,
  batchSizeOption,
  batchWaitOption,
  convertEach,
  retryUnlessPermanent,
} from '../../sdk/kit/sinks/index.ts';
import { changeLines, idOf as idOfKey, indexOf } from './elasticsearch/changes.ts';
import { type BulkItem, clusterOptions, connect } from './elasticsearch/cluster.ts';

/** One action of a bulk request. */
interface Entry {
  message: Message;
  index: string;
  id: string | undefined;
  lines: string;
  isChange?: boolean;
}

/** The bulk protocol needs each document on one line. */
function documentOf(message: Message): string {
  const json = strictText(message);
  if (!/^\s*\{/.test(json)) throw new PermanentError('The payload is not a JSON object.');
  if (!json.includes('\n')) return json;
  message.json(); // Throws unless it is valid JSON, in which a line break is never part of a value.
  return json.replaceAll('\n', ' ');
}

/** Whether the cluster is at fault: it is busy, blocked or closed, or refuses the index that `--index` names. */
function mustWait({ status, error }: BulkItem, isConfiguredIndex: boolean): boolean {
  if (status === 429 || status >= 500 || /cluster_block|index_closed/.test(error?.type ?? '')) return true;
  const isAboutIndex = /invalid_index_name|op_type of create|maximum .*shards open/.test(
    JSON.stringify(error),
  );
  return isConfiguredIndex && (isAboutIndex || [401, 403, 404].includes(status));
}

/** Fields that only the stored document has do not count, since an ingest pipeline may have added them. */
function differs(message: Message, stored: unknown): boolean {
  if (!isJsonObject(stored)) return false;
  return Object.entries(message.json()).some(([name, value]) => !isDeepStrictEqual(value, stored[name]));
}

export default defineSink({
  name: 'elasticsearch',
  description: 'Indexes JSON payloads in Elasticsearch, or applies change events, through its bulk API.',
  prefixes: ['elasticsearch.consumer'],
  springOptions: {
    ignored: [
      'elasticsearch.consumer.async',
      'elasticsearch.consumer.timeout-seconds',
      'spring.elasticsearch.connection-timeout',
      'spring.elasticsearch.socket-timeout',
      'spring.elasticsearch.socket-keep-alive',
      'spring.elasticsearch.restclient.sniffer.*',
      'spring.elasticsearch.rest.connection-timeout',
      'spring.elasticsearch.rest.read-timeout',
    ],
    refused: {
      'spring.elasticsearch.path-prefix': 'Put the path in --uris.',
      'spring.elasticsearch.restclient.ssl.bundle': 'Give --ca.',
    },
  },
  example: 'http | elasticsearch --index=orders --id=payload.id',
  options: z.object({
    index: z
      .string()
      .optional()
      .describe(
        'The index or data stream. The header `INDEX_NAME` overrides it. For a change event, by default its table, which `{schema}` and `{table}` stand for.',
      ),
    id: option
      .expression()
      .optional()
      .describe(
        "Gives the document's id, so that a repeated message is stored once. The header `INDEX_ID` overrides it.",
      ),
    routing: z.string().optional().describe('The value that chooses the shard, in place of the id.'),
    action: z
      .enum(['index', 'create'])
      .default('index')
      .describe(
        '`index` replaces a document with the same id. `create`, which data streams need, keeps the stored one: a repeat is skipped, and a different document with that id is dead-lettered.',
      ),
    ...changeOptions,
    batchSize: batchSizeOption,
    groupTimeout: batchWaitOption,
    ...clusterOptions,
  }),
  batch: { from: ({ batchSize, groupTimeout }) => batchLimits(batchSize, groupTimeout) },
  async create(options, { onClose, count }) {
    const { action, routing, versionColumn } = options;
    // With an id or an action of its own, the user is keeping the events themselves.
    const applyChanges = options.applyChanges ?? (options.id || action === 'create' ? false : undefined);
    if (applyChanges && (options.id || action === 'create'))
      invalidOption(
        'A change event has its own id and action.',
        'Take out --id and --action, or --apply-changes.',
      );
    const tableNameOf = sameNames("--index='{schema}-{table}'");
    const idOf = options.id ? messageText(options.id) : undefined;
    const cluster = await connect(options);
    onClose(cluster.close);
    // When a batch is tried again, its documents without an id must not be indexed a second time.
    const stored = new WeakSet<Message>();

    const indexOfChange = (event: ChangeEvent) => {
      const { INDEX_NAME = options.index } = event.message.headers;
      return INDEX_NAME ? indexOf(toText(INDEX_NAME), event) : tableNameOf(event).toLowerCase();
    };

    const changeOrMessage = (message: Message) => {
      const event = changeEventOf(message, applyChanges);
      const { INDEX_NAME = options.index } = message.headers;
      if (event && INDEX_NAME && !options.applyTruncations) refuseSharedTruncation(event, toText(INDEX_NAME));
      return event ?? message;
    };

    const entryOf = (message: Message): Entry => {
      if (versionColumn) throw new PermanentError('--version-column is only for change events.');
      const { INDEX_NAME = options.index, INDEX_ID = idOf?.(message) } = message.headers;
      if (!INDEX_NAME) throw new PermanentError('No index is named. Set --index, or the header INDEX_NAME.');
      const index = toText(INDEX_NAME);
      const id = INDEX_ID === undefined || INDEX_ID === null ? undefined : toText(INDEX_ID);
      const target = JSON.stringify({ _index: index, _id: id, routing });
      return { message, index, id, lines: `{"${action}":${target}}\n${documentOf(message)}\n` };
    };

    const write = async (entries: Entry[], reject: SinkBatch['reject']) => {
      const items = entries.length > 0 ? await cluster.bulk(entries.map(({ lines }) => lines).join('')) : [];
      const conflicts: { message: Message; _index: string; _id: string | undefined }[] = [];
      let outage: string | undefined;
      items.forEach((result, at) => {
        const [item, { message, index, id, isChange }] = [Object.values(result)[0]!, entries[at]!];
        const problem = `Elasticsearch refused: ${item.error?.type}: ${item.error?.reason}`;
        // There is nothing to delete in an index that does not exist.
        if (!item.error || (result.delete && item.status === 404)) {
          if (id === undefined) stored.add(message);
        } else if (item.status === 409 && action === 'create')
          conflicts.push({ message, _index: item._index, _id: id });
        else if (mustWait(item, index === options.index || isChange === true)) outage = problem;
        else reject(message, problem);
      });
      if (outage) throw new UnavailableError(outage);

      const ids = conflicts.map(({ _index, _id }) => ({ _index, _id, routing }));
      const documents = ids.length > 0 ? await cluster.documents(ids) : [];
      conflicts.forEach(({ message, _index, _id }, at) => {
        if (!differs(message, documents[at])) return count('repeats_skipped');
        reject(
          message,
          `${_index} holds a different document with the id ${_id}. To replace it, use --action=index.`,
        );
      });
    };

    const apply = async (index: string, all: ChangeEvent[], reject: SinkBatch['reject']) => {
      const truncation = all.findLastIndex(({ op }) => op === 'truncate');
      if (truncation >= 0) await cluster.truncate(index);
      let events = all.slice(truncation + 1).filter(({ message }) => truncation >= 0 || !stored.has(message));
      if (versionColumn) {
        events = await withoutStale(events, versionColumn, async (keys) => {
          const documents = await cluster.documents(
            keys.map((key) => ({ _index: index, _id: idOfKey(key), routing })),
          );
          if (documents.length < keys.length)
            throw new UnavailableError(`--version-column needs the right to read ${index}.`);
          return documents.map((document) => (isJsonObject(document) ? document[versionColumn] : undefined));
        });
      }
      const byMessage = new Map(events.map((event) => [event.message, event]));
      const entry = (message: Message) => ({
        message,
        index,
        isChange: true,
        ...changeLines(byMessage.get(message)!, index, routing),
      });
      await write(convertEach([...byMessage.keys()], entry, reject), reject);
    };

    return retryUnlessPermanent(async (messages, { reject }) => {
      const others: Message[] = [];
      const changes = new Map<string, ChangeEvent[]>();
      for (const each of convertEach(messages, changeOrMessage, reject)) {
        if (!('op' in each)) others.push(each);
        else if (!changes.get(indexOfChange(each))?.push(each)) changes.set(indexOfChange(each), [each]);
      }
      for (const [index, events] of changes) await apply(index, events, reject);
      await write(
        convertEach(
          others.filter((message) => !stored.has(message)),
          entryOf,
          reject,
        ),
        reject,
      );
      for (const message of messages) stored.delete(message);
    });
  },
});
