import * as z from 'zod';
import { defineSink, invalidOption, PermanentError, type SinkHandler } from '../../sdk/index.ts';
import {
  batchLimits,
  batchSizeOption,
  batchWaitOption,
  retryUnlessPermanent,
} from '../../sdk/kit/sinks/index.ts';
import { changeEventOf, changeOptions } from '../../connectors/cdc/index.ts';
import { datasourceOptions, datasourceSpringOptions, SqlClient } from '../../connectors/sql/index.ts';
import { localeOptions } from '../../formats/locale/index.ts';
import { ChangeWriter } from './jdbc/changes.ts';
import { MarksTable } from './jdbc/marks.ts';
import { rowWriter } from './jdbc/rows.ts';
import { createsTables, describeTarget, initializes, initializeTable, schemaOf } from './jdbc/table.ts';
import { BatchWriter } from './jdbc/writer.ts';

export default defineSink({
  name: 'jdbc',
  description:
    'Inserts or upserts messages into a PostgreSQL, MySQL, MariaDB or SQLite table, or applies change events.',
  exactlyOnce: true,
  prefixes: ['jdbc.consumer', 'jdbc'],
  example:
    'http | jdbc --url=jdbc:postgresql://localhost/shop --table-name=orders --columns=id,city:address.city --key-columns=id --initialize=true',
  options: z.object({
    tableName: z
      .string()
      .min(1)
      .optional()
      .describe(
        'The table, or `schema.table`. By default `messages`, or for a change event its own table, which `{schema}` and `{table}` stand for.',
      ),
    columns: z
      .array(z.string())
      .min(1)
      .optional()
      .describe(
        'Each `column`, which takes the JSON field of that name, or `column:expression`. By default `payload:payload.toString()`, or for a change event its own columns.',
      ),
    optionalColumns: z
      .array(z.string())
      .default([])
      .describe(
        'Columns that become NULL for an absent field or an empty cell, which otherwise dead-letters the message.',
      ),
    keyColumns: z
      .array(z.string())
      .default([])
      .describe('A unique key. A message replaces the row with its key.'),
    initialize: z
      .string()
      .default('false')
      .describe(
        'If the table is missing: `true` creates it, with text columns or those of a change event, and a path runs that SQL file.',
      ),
    ...changeOptions,
    batchSize: batchSizeOption,
    idleTimeout: batchWaitOption,
    ...localeOptions,
    ...datasourceOptions,
  }),
  springOptions: datasourceSpringOptions,
  batch: { from: ({ batchSize, idleTimeout }) => batchLimits(batchSize, idleTimeout) },
  async create(options, context) {
    const { tableName, columns, initialize } = options;
    if (columns && options.applyChanges)
      invalidOption('A change event has its own columns.', 'Take out --columns or --apply-changes.');
    const applyChanges = columns ? false : options.applyChanges;
    const first = new SqlClient(options, { createFile: initializes(initialize) });
    const [all, idle] = [[first], [first]];
    context.onClose(() => Promise.all(all.map((client) => client.close())));
    const conventions = { locale: options, zone: await first.timeZone() };

    // Without --columns, only a message can say whether there is a table of payloads to find or create.
    let writeRows =
      applyChanges === false ? await rowWriter(first, options, conventions, context) : undefined;
    let schema = '';
    if (!writeRows && tableName && !tableName.includes('{') && !createsTables(initialize)) {
      const request = { tableName, initialize, columns: [], keys: [] };
      await initializeTable(first, request);
      schema = schemaOf((await describeTarget(first, request)).name);
    }
    const changes = new ChangeWriter(options, conventions);
    const changeBatches = new BatchWriter(new MarksTable(first.kind, schema, context.marksName), context);

    const write: SinkHandler = async (messages, batch) => {
      // With concurrency, each batch under way has a connection of its own.
      const client = idle.pop() ?? all[all.push(new SqlClient(options)) - 1]!;
      try {
        const events =
          applyChanges === false
            ? []
            : messages.flatMap((message) => changeEventOf(message, applyChanges) ?? []);
        if (events.length === 0) {
          writeRows ??= await rowWriter(client, options, conventions, context);
          await writeRows(client, messages, batch);
        } else if (events.length === messages.length) {
          await changeBatches.write(client, await changes.prepare(client, events), messages, batch);
        } else {
          // The runtime then tries the batch in halves, until each is of one kind.
          throw new PermanentError('The batch has both change events and other messages.');
        }
      } finally {
        idle.push(client);
      }
    };
    if (first.kind !== 'sqlite') return retryUnlessPermanent(write);

    // SQLite allows one writer, and a second would block the process while it waits. So batches take turns.
    let previous: Promise<unknown> = Promise.resolve();
    return retryUnlessPermanent(async (messages, batch) => {
      await (previous = previous.catch(() => {}).then(() => write(messages, batch)));
    });
  },
});
