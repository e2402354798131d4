import * as z from 'zod';
import { defineSource, option } from '../../sdk/index.ts';
import {
  lookBackOption,
  queryUntilEmpty,
  pollingSource,
  queryPollingOptions,
} from '../../sdk/kit/polling/index.ts';
import { datasourceOptions, datasourceSpringOptions, SqlClient } from '../../connectors/sql/index.ts';
import { createReader } from './jdbc/reader.ts';

export default defineSource({
  name: 'jdbc',
  description:
    'Polls PostgreSQL, MySQL, MariaDB or SQLite with a query, and sends each row as a JSON object.',
  prefixes: ['jdbc.supplier', 'jdbc'],
  stateful: true,
  exactlyOnce: true,
  example:
    "jdbc --url=jdbc:postgresql://localhost/shop --query='select * from orders where not sent' --update='update orders set sent = true where id in (:id)' | log",
  options: z.object({
    query: z
      .string()
      .min(1)
      .describe(
        'Gives the rows. In it, `:column` is the value of the last row sent, which survives restarts.',
      ),
    update: z
      .string()
      .optional()
      .describe('Runs once the broker holds the rows. In it, `:column` is bound to their values.'),
    start: option
      .pairs()
      .optional()
      .describe("The first value of each of the query's parameters, as in `--start.id=0`."),
    lookBack: lookBackOption,
    split: z.boolean().default(true).describe('Send each row by itself. With false, send one JSON array.'),
    maxRows: z
      .number()
      .int()
      .min(0)
      .default(0)
      .meta({ names: ['jdbc.supplier.max-rows', 'jdbc.max-rows-per-poll'] })
      .describe('The most rows that one query sends, unless more share one position. 0 is all.'),
    ...datasourceOptions,
    ...queryPollingOptions,
  }),
  springOptions: datasourceSpringOptions,
  isFinite: ({ watch }) => !watch,
  async create(options, context) {
    const client = new SqlClient(options);
    context.onClose(() => client.close());
    const read = createReader(client, options, context);
    await client.query({ sql: 'select 1' });
    return pollingSource(options, context, queryUntilEmpty(options, read));
  },
});
