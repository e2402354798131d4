import * as z from 'zod';
import { defineSource, option } from '../../sdk/index.ts';
import { envelopes, flattened } from './cdc/envelope.ts';
import { selectTables } from './cdc/selection.ts';
import { captureSource, removeCapture, type SourceSettings } from './cdc/source.ts';

const options = z.object({
  url: z.string().min(1).describe('A `postgres://`, `mysql://`, `mariadb://` or `mongodb://` URL.'),
  username: z.string().optional().describe("In place of the URL's user."),
  password: option.secret().optional().describe("In place of the URL's password."),
  tables: z
    .array(z.string())
    .min(1)
    .default(['*'])
    .meta({ names: ['cdc.collections'] })
    .describe(
      "Each `table` or `schema.table`, in which `*` is any text. A table without a schema is in `public`, or in the URL's database.",
    ),
  copy: z
    .boolean()
    .default(true)
    .describe('Send the rows that exist already. With false, send only changes.'),
  chunkSize: z
    .number()
    .int()
    .min(1)
    .default(10_000)
    .describe('The most rows that one query of the copy reads.'),
  flatten: z
    .boolean()
    .default(false)
    .describe('Send the row alone. A deleted one has `"__deleted": true`, and a truncation is not sent.'),
  slot: z
    .string()
    .regex(/^[a-z\d_]{1,63}$/, 'Use up to 63 lower-case letters, digits and _')
    .optional()
    .describe("PostgreSQL's replication slot. By default it is named after the stream."),
  publication: z
    .string()
    .min(1)
    .optional()
    .describe("PostgreSQL's publication, which then outlasts the stream. By default the stream has its own."),
});

const settingsOf = (given: z.output<typeof options>): SourceSettings => ({
  ...given,
  select: (namespace) => selectTables(given.tables, namespace),
});

export default defineSource({
  name: 'cdc',
  description: 'Copies tables of PostgreSQL, MySQL, MariaDB or MongoDB, and sends every change to them.',
  stateful: true,
  exactlyOnce: true,
  sendsInOrder: true,
  example:
    'cdc --url=postgres://localhost/shop --tables=public.orders,public.customers | jdbc --url=postgres://localhost/replica --initialize=true',
  options,
  create(given, context) {
    const toMessage = given.flatten ? flattened() : envelopes(context.stream);
    return captureSource(settingsOf(given), { ...given, needsWholeRows: given.flatten, toMessage }, context);
  },
  cleanupOptions: ['url'],
  onDestroy: (given, context) => removeCapture(settingsOf(given), context),
});
