import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scratchDirectory } from '../../test/support/apps.ts';
import { zip } from '../../test/support/artifacts.ts';
import { manifestFromJar, manifestFromLabel } from './spring-metadata.ts';

const APP = { name: 'log', type: 'sink' } as const;
const METADATA = 'META-INF/spring-configuration-metadata.json';
const describing = (...properties: object[]) => JSON.stringify({ groups: [], properties });

const LIBRARY = zip({
  [METADATA]: describing(
    {
      name: 'log.level',
      type: 'org.acme.Level',
      sourceType: 'a.Log',
      description: 'How loud.',
      defaultValue: 'info',
    },
    { name: 'log.tags', type: 'java.util.Map<java.lang.String,java.lang.String>', sourceType: 'a.Log$Tags' },
    { name: 'server.port', type: 'java.lang.Integer', sourceType: 'a.Server' },
    { name: 'server.address', sourceType: 'a.Server' },
  ),
});
const LIST =
  'configuration-properties.classes=a.Log, \\\n  a.Log$Tags\nconfiguration-properties.names = server.port\n';

function optionsIn(files: Parameters<typeof zip>[0]) {
  const jar = join(scratchDirectory(), 'app.jar');
  writeFileSync(jar, zip(files));
  return manifestFromJar(APP, jar, 'app.jar').then(({ options }) => options?.properties);
}

test.each([
  ['META-INF/dataflow-configuration-metadata.properties', LIST],
  ['BOOT-INF/classes/META-INF/dataflow-configuration-metadata-whitelist.properties', LIST],
  ['META-INF/spring-configuration-metadata-whitelist.properties', `\uFEFF${LIST.replaceAll('\n', '\r\n')}`],
])('%s chooses among the properties of all libraries', async (path, list) => {
  expect(await optionsIn({ [path]: list, 'BOOT-INF/lib/log.jar': LIBRARY })).toEqual({
    'log.level': { type: 'string', description: 'How loud.', default: 'info' },
    'log.tags': { type: 'object' },
    'server.port': { type: 'integer' },
  });
});

test("without a list the app's own properties count, and without those its options are unknown", async () => {
  const own = { [METADATA]: describing({ name: 'my.hosts', type: 'java.lang.String[]' }) };
  expect(await optionsIn({ ...own, 'BOOT-INF/lib/log.jar': LIBRARY })).toEqual({
    'my.hosts': { type: 'array' },
  });
  expect(await optionsIn({ 'BOOT-INF/lib/log.jar': LIBRARY })).toBeUndefined();
});

test('damaged metadata is named', async () => {
  await expect(optionsIn({ [METADATA]: '{"properties": 3}' })).rejects.toThrow(
    `${METADATA} in app.jar is not`,
  );
  expect(() => manifestFromLabel(APP, '{\\"properties\\"')).toThrow("The image's label");
});

test('a label reads the same, escaped or not', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'grapheme' }), fc.boolean(), (description, isPretty) => {
      const json = JSON.stringify({ properties: [{ name: 'a.b', description }] }, null, isPretty ? 2 : 0);
      for (const label of [json, JSON.stringify(json).slice(1, -1).replaceAll('/', '\\/')]) {
        expect(manifestFromLabel(APP, label).options?.properties).toEqual({
          'a.b': { type: 'string', description },
        });
      }
    }),
    { seed: 1 },
  );
  expect(manifestFromLabel(APP, undefined)).toEqual({ ...APP, description: '', foreign: true });
});
