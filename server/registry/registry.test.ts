import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { APPS_LABEL, appsLabel, MISSING_IMAGE } from '../../deploy/image-label.ts';
import { DiagnosticError } from '../../core/diagnostic.ts';
import { planStream } from '../../plan/streams/plan.ts';
import { maskDefinition } from '../../plan/secrets/mask.ts';
import { Cipher } from '../access/cipher.ts';
import { Sealer } from '../access/sealer.ts';
import { createAudit } from '../audit.ts';
import { openStore } from '../store/store.ts';
import { parseAppList } from './app-list.ts';
import { registerBuiltins } from './builtins.ts';
import { Registry } from './registry.ts';
import { parseAppUri } from './uri.ts';

async function openRegistry(platforms = new Map()) {
  const dataDir = mkdtempSync(join(tmpdir(), 'millrace-registry-'));
  const { db } = await openStore({ dataDir, leaseSeconds: 15 });
  onTestFinished(() => db.destroy().then(() => rmSync(dataDir, { recursive: true })));
  const registry = new Registry(db, createAudit(db), new Sealer(new Cipher('k'.repeat(32))), {
    settings: { dataDir },
    platforms,
    signal: new AbortController().signal,
  });
  const listed = async () =>
    (await registry.catalog()).all.map((app) => `${app.name} ${app.version}${app.isDefault ? '*' : ''}`);
  return { db, registry, listed };
}

const sink = (name: string, more = {}) => ({ type: 'sink' as const, name, description: '', ...more });

test("built-in apps follow an upgrade, and leave users' choices alone", async () => {
  const { db, registry, listed } = await openRegistry();
  await registerBuiltins(db, [sink('file'), sink('gone'), sink('log')], '1.0');
  await registry.unregister(sink('gone'), 'me');
  await registry.register({ ...sink('file'), uri: 'maven://g:file:5' }, false, 'me');
  await registry.register({ ...sink('log'), uri: 'maven://g:log:5' }, false, 'me');
  await registry.setDefault({ ...sink('log'), version: '5' }, 'me');
  await registry.register({ ...sink('taken'), uri: 'docker:a/taken:7' }, false, 'me');

  await registerBuiltins(
    db,
    [sink('file', { description: 'Newer.' }), sink('gone'), sink('log'), sink('new'), sink('taken')],
    '2.0',
  );
  expect(await listed()).toEqual([
    'file 2.0*',
    'file 5',
    'log 2.0',
    'log 5*',
    'new 2.0*',
    'taken 2.0',
    'taken 7*',
  ]);
  expect(await registry.find('sink', 'file')).toMatchObject({
    uri: 'builtin:sink/file',
    manifest: { description: 'Newer.' },
  });
});

test('an alias finds its app, unless another app has that name', async () => {
  const { db, registry } = await openRegistry();
  await registerBuiltins(db, [sink('analytics', { aliases: ['counter'] })], '1');
  const before = await registry.catalog();
  await registry.register({ ...sink('counter'), uri: 'docker:a/counter:1' }, false, 'me');
  expect(before.find('sink', 'counter')?.name).toBe('analytics');
  expect(before.find('source', 'counter')).toBeUndefined();
  expect(before.names('sink')).toEqual(['analytics']);
  expect((await registry.find('sink', 'counter'))?.name).toBe('counter');
});

test('an app in use is kept, even when an upgrade has changed its version', async () => {
  const { db, registry, listed } = await openRegistry();
  await registerBuiltins(db, [sink('log'), sink('unused')], '2.0');
  await registry.register({ ...sink('log'), uri: 'docker:a/log:5' }, false, 'me');
  registry.addUsers(async () => [{ ...sink('log'), version: '1.0', user: 'stream "orders"' }]);
  await expect(registry.unregister(sink('log'), 'me')).rejects.toMatchObject({
    status: 409,
    logref: 'UnregisterAppException',
    message: expect.stringContaining('stream "orders"'),
  });
  await registry.unregisterUnused('me');
  expect(await listed()).toEqual(['log 2.0*']);
});

test.each([
  ['docker:acme/app:1.2', 'docker', '1.2'],
  ['docker://registry.example:5000/acme/app:v1', 'docker', 'v1'],
  ['docker:registry.example:5000/app', 'docker', 'latest'],
  [`docker:acme/app@sha256:${'ab'.repeat(32)}`, 'docker', 'abababababab'],
  ['maven://org.acme:app:1.0-SNAPSHOT', 'maven', '1.0-SNAPSHOT'],
  ['maven://org.acme:app:jar:exec:5.0.0', 'maven', '5.0.0'],
  ['https://repo.example/a-1/s3-sink-kafka-5.0.0-M1.jar?signature=x', 'jar', '5.0.0-M1'],
  ['file:///apps-2/app.jar', 'jar', 'latest'],
  ['file:/apps/app.mjs', 'module', 'latest'],
  ['npm:@acme/app@1.2.3', 'npm', '1.2.3'],
])('%s is a %s of version %s', (uri, kind, version) => {
  expect(parseAppUri(uri)).toEqual({ kind, version });
});

test('a list reads the same however it was saved', () => {
  const clean = parseAppList(
    'source.a=maven://g:a:1\nsource.a.metadata=maven://g:a:jar:metadata:1\nsink.b.c=docker:b:2',
  );
  expect(clean).toEqual([
    {
      type: 'source',
      name: 'a',
      version: '1',
      uri: 'maven://g:a:1',
      metadataUri: 'maven://g:a:jar:metadata:1',
    },
    { type: 'sink', name: 'b.c', version: '2', uri: 'docker:b:2' },
  ]);
  const typed = [
    '\uFEFFsource.a.metadata = maven://g:a:jar:metadata:1',
    'Our apps',
    '',
    '# sink.off=docker:off:1',
    '  Source.a = maven\\://g\\:a\\:1 ',
    'source.a.bootVersion=3',
    'sink.b.c=docker:b:2',
    'sink.b.c=docker:b:2',
  ];
  expect(parseAppList(typed.join('\r\n'))).toEqual([{ ...clean[0], bootVersion: '3' }, clean[1]]);
  expect(() => parseAppList('\nsnik.a=docker:a:1')).toThrow(
    expect.objectContaining({ subject: 'line 2', remedy: 'Did you mean sink?' }),
  );
});

test.each([
  ['sink.a=https://host/a-1.0.jar?sig=x', 'https://host/a-1.0.jar?sig=x'],
  ['sink.a=https\\://host/a-1.0.jar?sig\\=x', 'https://host/a-1.0.jar?sig=x'],
  ['sink.a: docker:a:1', 'docker:a:1'],
  ['sink.a\tdocker:a:1', 'docker:a:1'],
])('the line %j is not passed over', (line, uri) => {
  expect(parseAppList(`sink.b=docker:b:1\n${line}`)[1]).toMatchObject({ name: 'a', uri });
});

test('any text is a list or gets a diagnostic', () => {
  const piece = fc.constantFrom(
    'sink',
    '.',
    'a',
    '=',
    'docker:',
    'maven://',
    ':',
    '1',
    '\n',
    '.metadata',
    '\\',
    '#',
    ' ',
  );
  const isHandled = (text: string) => {
    try {
      return parseAppList(text).length > 0;
    } catch (error) {
      return error instanceof DiagnosticError;
    }
  };
  fc.assert(fc.property(fc.string({ unit: piece, maxLength: 30 }), isHandled), { seed: 1, numRuns: 1000 });
});

test('an image that is registered before it exists is read before it is planned', async () => {
  let labels;
  const missing = new DiagnosticError({ code: MISSING_IMAGE, message: 'It cannot be pulled.', remedy: '' });
  const imageLabels = async () => labels ?? Promise.reject(missing);
  const { registry } = await openRegistry(new Map([['docker', { imageLabels }]]));
  await registry.register({ ...sink('late'), uri: 'docker:a/late:1' }, false, 'me');
  const input = { name: 's', definition: ':in > late', properties: {}, serverProperties: {} };
  const plan = () => registry.withManifests((catalog) => planStream({ ...input, catalog }));

  await expect(plan()).rejects.toThrow('It cannot be pulled.');
  labels = { [APPS_LABEL]: appsLabel([sink('late')]) };
  expect((await plan()).stages[0].app.foreign).toBeUndefined();
});

test('an option stays secret after its app is replaced or unregistered', async () => {
  const { db, registry } = await openRegistry();
  const options = { properties: { pin: { type: 'string', secret: true }, path: { type: 'string' } } };
  await registerBuiltins(db, [sink('safe', { options }), sink('till', { options })], '1');
  await registry.unregister(sink('safe'), 'me');
  await registry.register({ ...sink('till'), version: '1', uri: 'docker:a/till:1' }, true, 'me');
  for (const name of ['safe', 'till']) {
    const shown = maskDefinition(`:in > ${name} --pin=4711 --path=here`, await registry.catalog());
    expect(shown).toMatch(/--pin='?\*{6}'? --path=here/);
  }
});
