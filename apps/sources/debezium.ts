import * as z from 'zod';
import { defineSource } from '../../sdk/index.ts';
import { captureSource, removeCapture } from './cdc/source.ts';
import { debeziumMessages } from './debezium/messages.ts';
import { readProperties } from './debezium/properties.ts';

export default defineSource({
  name: 'debezium',
  description: "The `cdc` source, with the options and the headers of Spring's `debezium`.",
  prefixes: ['debezium'],
  stateful: true,
  exactlyOnce: true,
  sendsInOrder: true,
  example:
    'debezium --debezium.properties.connector.class=io.debezium.connector.postgresql.PostgresConnector --debezium.properties.database.hostname=localhost --debezium.properties.database.dbname=shop --debezium.properties.topic.prefix=shop | log',
  options: z.object({
    properties: z
      .record(z.string(), z.string())
      .describe("Debezium's own properties, such as `connector.class`."),
    copyHeaders: z
      .boolean()
      .default(true)
      .meta({ names: ['debezium.supplier.copy-headers'] })
      .describe('Send the headers of `add.headers`.'),
  }),
  springOptions: {
    ignored: ['debezium.offset-commit-policy', 'debezium.supplier.enable-empty-payload'],
    fixed: { 'debezium.payload-format': 'JSON', 'debezium.header-format': 'JSON' },
  },
  create({ properties, copyHeaders }, context) {
    const { source, format, copy, chunkSize } = readProperties(properties);
    const toMessage = debeziumMessages(format, copyHeaders);
    return captureSource(source, { copy, chunkSize, needsWholeRows: true, toMessage }, context);
  },
  cleanupOptions: ['hostname', 'port', 'dbname'].map((name) => `properties.database.${name}`),
  onDestroy: ({ properties }, context) => removeCapture(readProperties(properties).source, context),
});
