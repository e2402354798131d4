// The kafka apps with a real registry, and Confluent's Python client at the other end of each topic.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import format from '../../../apps/processors/format.ts';
import parse from '../../../apps/processors/parse.ts';
import sink from '../../../apps/sinks/kafka.ts';
import source from '../../../apps/sources/kafka.ts';
import { runApp } from '../../../runtime/testing.ts';
import { Message } from '../../../sdk/index.ts';
import { scratchDirectory, started, texts } from '../../support/apps.ts';
import { pythonWith } from '../rigs/python.ts';
import { startSchemaRegistry } from '../rigs/schema-registry.ts';
import { expectHeldBack, faultyNetwork } from './storage-support.ts';

const ID = 2n ** 63n - 1n;
const ORDER = `"id":${ID},"sum":-1234567890123456789012.30,"at":"2026-03-01T12:00:00.123456Z"`;
const RECORDS = {
  avro: [`{${ORDER},"day":"1969-12-31"}`, `{${ORDER},"day":null,"city":"Köln"}`, ''],
  protobuf: [`{"id":-${ID},"at":"2026-03-01T12:00:00.000000001Z","counts":{"a":18446744073709551615}}`],
  'json-schema': [`{"id":${ID}}`],
};
const KEY = '{"type":"record","name":"Key","fields":[{"name":"id","type":"long"}]}';

export function kafkaSchemas(
  broker: () => { 'bootstrap-servers': string },
  create: (...topics: string[]) => Promise<void>,
) {
  describe('with a schema registry', () => {
    let rig, python, schemaRegistry: string;
    beforeAll(async () => {
      [rig, python] = await Promise.all([
        startSchemaRegistry(),
        pythonWith('confluent-kafka[avro,protobuf,json]==2.16.1'),
      ]);
      schemaRegistry = `http://127.0.0.1:${rig.port}${rig.path}`;
    });
    afterAll(() => rig?.stop());

    test("Confluent's client and the apps read each other's keys, values and tombstones", async () => {
      const client = (step) =>
        python(
          join(import.meta.dirname, 'confluent-client.py'),
          step,
          broker()['bootstrap-servers'],
          schemaRegistry,
        );
      await create(...Object.keys(RECORDS).flatMap((topic) => [topic, `${topic}-back`]));
      await client('produce');
      for (const [kind, records] of Object.entries(RECORDS)) {
        const options = { ...broker(), format: kind, schemaRegistry, keyFormat: 'avro' };
        const { outputs, stop } = await started(source, { ...options, topics: kind });
        await expect.poll(() => texts(outputs).map((json) => json.replace('": ', '":'))).toEqual(records);
        await stop();
        const keys = kind === 'avro' ? ['{"id":1}', `{"id":${ID}}`, '{"id":1}'] : [undefined];
        expect(outputs.map(({ key }) => key)).toEqual(keys);
        const back = {
          topic: `${kind}-back`,
          subject: `${kind}-value`,
          keySchema: KEY,
          messageType: kind === 'protobuf' ? 'Order' : undefined,
        };
        const { deadLetters } = await runApp(sink, JSON.parse(JSON.stringify({ ...options, ...back })), [
          '{"id":"x"}',
          ...outputs,
        ]);
        expect(texts(deadLetters.map(({ message }) => message))).toEqual(['{"id":"x"}']);
      }
      expect(await client('consume')).toContain('avro-back 3\nprotobuf-back 1\njson-schema-back 1');
    });

    test('a schema is registered with its imports, and read back through its references', async () => {
      const directory = scratchDirectory({
        'order.proto':
          'syntax = "proto3";\nimport "id.proto";\nmessage Outer {\n message Order { Id id = 1; }\n}',
        'id.proto': 'syntax = "proto3";\nmessage Id { uint64 value = 1; }',
      });
      const options = { format: 'protobuf', schemaRegistry };
      const own = { schema: join(directory, 'order.proto'), messageType: 'Outer.Order', subject: 'nested' };
      const { outputs } = await runApp(format, { ...options, ...own }, [`{"id":{"value":${ID}}}`]);
      const read = await runApp(parse, options, [new Message(Buffer.of(0, 0, 9, 9, 9, 0)), ...outputs]);
      expect(texts(read.outputs)).toEqual([`{"id":{"value":${ID}}}`]);
      expect(read.deadLetters.map(({ error }) => error)).toEqual([
        expect.stringContaining('has no schema 592137'),
      ]);
    });

    test('a running stage takes up a new version of its subject at the first message that needs it', async () => {
      const register = (...names) => {
        const fields = names.map((name) => ({ name, type: 'int', default: 0 }));
        const schema = JSON.stringify({ type: 'record', name: 'Grown', fields });
        return runApp(format, { format: 'avro', schemaRegistry, subject: 'grown', schema }, ['{}']);
      };
      await register('a');
      const writer = await started(format, { format: 'avro', schemaRegistry, subject: 'grown' });
      await writer.send(['{"a":1}']);
      await expect.poll(() => writer.outputs.length).toBe(1);
      await register('a', 'b');
      await writer.send(['{"a":2,"b":3}']);
      await expect.poll(() => writer.outputs.length, { timeout: 10_000 }).toBe(2);
      const { outputs } = await runApp(parse, { format: 'avro', schemaRegistry }, writer.outputs);
      expect(texts(outputs)).toEqual(['{"a":1}', '{"a":2,"b":3}']);
    });

    test('a registry that is down holds back the sink and the source, which then go on', async () => {
      await create('held');
      const network = await faultyNetwork(rig.port);
      const options = {
        ...broker(),
        format: 'avro',
        schemaRegistry: `http://127.0.0.1:${network.port}${rig.path}`,
      };
      network.refuse();
      const writer = await started(sink, { ...options, topic: 'held', schema: KEY });
      await writer.send(['{"id":1}']);
      await expectHeldBack(writer);
      network.accept();
      await expect.poll(() => writer.status().inFlight).toBe(0);
      network.refuse();
      const reader = await started(source, { ...options, topics: 'held' });
      await expect
        .poll(() => JSON.stringify(reader.status()))
        .toContain(`No answer from http://127.0.0.1:${network.port}`);
      network.accept();
      await expect.poll(() => texts(reader.outputs)).toEqual(['{"id":1}']);
    });
  });
}
