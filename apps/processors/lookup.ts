import * as z from 'zod';
import { datasourceOptions, type KeyedRows } from '../../connectors/sql/index.ts';
import {
  defineProcessor,
  DiagnosticError,
  type Message,
  messageExpression,
  option,
  PermanentError,
} from '../../sdk/index.ts';
import { fieldSetter } from '../../sdk/kit/expressions/index.ts';
import { openDatabase } from './lookup/database.ts';
import { openTable } from './lookup/table.ts';
import { tableFileOptions } from './lookup/table-file.ts';
import { type Key, keyOf } from './lookup/key.ts';

const { url, username, password, statementTimeout } = datasourceOptions;

/** For an option that is of use only with one of these sets of others. */
const needing = (...needs: Record<string, string | null>[]) => ({
  rules: [{ needs, remedy: 'Give either --url and --query, or --table with a file.' }],
});

const options = z.object({
  key: option
    .expression()
    .describe('Gives the key to look up. The number 7 and the text "7" are the same key.')
    .meta(needing({ url: '*' }, { table: '*' })),
  into: option
    .fieldPath()
    .default('lookup')
    .describe('The path at which the row is put, such as `customer` or `order.customer`.'),
  missing: z
    .enum(['null', 'drop', 'fail'])
    .default('null')
    .describe('For a key that is null or has no row: put null there, drop the message, or dead-letter it.'),
  url: url
    .optional()
    .describe(url.description!)
    .meta(needing({ query: '*' }, { table: '*' })),
  query: z
    .string()
    .min(1)
    .optional()
    .describe(
      'Gives the row of one key, as in `select * from customers where id = :key`. `in (:keys)` works too.',
    ),
  cache: option
    .duration()
    .default(0)
    .describe('How long a row from the database is used again. 0 is no cache.'),
  cacheSize: option
    .size()
    .default(64 * 1024 ** 2)
    .describe('The most that the cache holds.'),
  username,
  password,
  statementTimeout,
  table: z
    .string()
    .min(1)
    .optional()
    .describe(
      'A CSV, JSON or JSON Lines file, in place of --url and --query. It is read again when it changes.',
    )
    .meta(needing({ url: null, query: null })),
  keyColumn: z
    .string()
    .min(1)
    .optional()
    .describe(
      "The file's column of keys. By default the one named like the field in --key, or else `id`, or else the first.",
    )
    .meta({ rules: [{ needs: [{ table: '*' }], remedy: 'In --query, compare the column with :key.' }] }),
  ...tableFileOptions,
});

export default defineProcessor({
  name: 'lookup',
  description:
    'Adds a row from a database or a file to each JSON payload, and keeps the rest as it is. A key with several rows is dead-lettered.',
  example:
    "http | lookup --url=postgresql://localhost/shop --query='select name from customers where id = :key' --key=payload.customerId --into=customer | log",
  options,
  async create({ url: address, query, table, missing, ...given }, context) {
    const evaluate = messageExpression(given.key);
    const setRow = fieldSetter(given.into);
    const keyIn = (message: Message) => keyOf(evaluate(message), '--key gave');

    function enriched(
      name: string,
      message: Message,
      key: Key | undefined,
      rows: KeyedRows | undefined,
    ): Message | undefined {
      if (rows?.count === 1) return setRow(message, rows.json);
      const shown = key ? JSON.stringify(key.text.slice(0, 100)) : 'null';
      if (rows)
        throw new DiagnosticError({
          code: 'several-rows',
          message: `The key ${shown} has ${rows.count} rows in ${name}.`,
          remedy: table
            ? 'Keep one of them, or name a unique --key-column.'
            : 'Narrow --query, or end it with an ORDER BY and LIMIT 1.',
        });
      context.count('missing');
      if (missing !== 'fail') return missing === 'null' ? setRow(message, 'null') : undefined;
      throw new PermanentError(
        `The key ${shown} has no row in ${name}. Add the row and replay, or set --missing=null.`,
      );
    }

    if (table) {
      const read = await openTable({ ...given, table }, context);
      // Each message is changed right after its key is read, so that it is scanned only once.
      return {
        batch: (messages) =>
          read((find) =>
            messages.map((message) =>
              orError(() => {
                const key = keyIn(message);
                return enriched(table, message, key, key && find(key));
              }),
            ),
          ),
      };
    }

    const { name, find } = await openDatabase({ ...given, url: address!, query: query! }, context);
    return {
      async batch(messages) {
        const keys = messages.map((message) => orError(() => keyIn(message)));
        const found = await find(
          keys.filter((key): key is Key => key !== undefined && !(key instanceof Error)),
        );
        let next = 0;
        return keys.map((key, at) => {
          if (key instanceof Error) return key;
          const rows = key && found[next++];
          return orError(() => enriched(name, messages[at]!, key, rows));
        });
      },
    };
  },
});

function orError<T>(work: () => T): T | Error {
  try {
    return work();
  } catch (error) {
    return error as Error;
  }
}
