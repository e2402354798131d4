import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchDirectory } from '../../test/support/apps.ts';
import { checksum, serveFiles, zip } from '../../test/support/artifacts.ts';
import { ArtifactCache } from './cache.ts';
import { fetchJar } from './jar.ts';
import { textsInJar } from './zip.ts';

const [FIRST, SECOND, THIRD] = ['first', 'second', 'third'].map((build) => zip({ build }));
const RELEASE = '/org/acme/app/1.0/app-1.0.jar';
const SNAPSHOTS = '/org/acme/app/1.0-SNAPSHOT';

function machine(mavenRepository: string[] = []) {
  const settings = { dataDir: scratchDirectory(), mavenLocalRepository: scratchDirectory(), mavenRepository };
  const told: string[] = [];
  const locate = (uri: string, signal = new AbortController().signal) =>
    fetchJar(uri, { settings, signal, progress: (text) => told.push(text) });
  const directory = join(settings.dataDir, 'artifacts');
  return {
    settings,
    told,
    locate,
    fetch: async (uri: string) => readFileSync(await locate(uri)),
    cached: () => (existsSync(directory) ? readdirSync(directory) : []),
    install: (path: string, content: Buffer, at: string) => {
      const file = join(settings.mavenLocalRepository, path);
      mkdirSync(join(file, '..'), { recursive: true });
      writeFileSync(file, content);
      utimesSync(file, new Date(at), new Date(at));
    },
  };
}

test('a release is downloaded once, from the first repository that has it', async () => {
  const [empty, full] = [await serveFiles({}), await serveFiles({ [RELEASE]: FIRST })];
  full.files[`${RELEASE}.sha1`] = `${checksum('sha1', FIRST).toUpperCase()}  app-1.0.jar\r\n`;
  const { fetch, told } = machine([empty.url, `${full.url}/`]);
  const uri = 'maven://org.acme:app:1.0';
  expect(await Promise.all([fetch(uri), fetch(uri)])).toEqual([FIRST, FIRST]);
  expect(await fetch(uri)).toEqual(FIRST);
  expect(full.requests.filter(({ path }) => path === RELEASE)).toHaveLength(1);
  expect(told).toContain(`Downloading ${uri}: 0.0 of 0.0 MiB`);
  await expect(fetch('maven://org.acme:app:jar:metadata:1.0')).rejects.toThrow(`${empty.url}, ${full.url}/)`);
  expect(full.requests.at(-1)?.path).toBe('/org/acme/app/1.0/app-1.0-metadata.jar');
});

test('credentials go to their own repository alone, and into no error', async () => {
  const [storage, next] = [await serveFiles({ '/blob': FIRST }), await serveFiles({})];
  const own = await serveFiles(
    { [RELEASE]: (_, response) => response.writeHead(302, { location: `${storage.url}/blob` }).end() },
    'me:p@ss%word',
  );
  const { fetch } = machine([own.url.replace('//', '//me:p%40ss%word@'), next.url]);
  expect(await fetch('maven://org.acme:app:1.0')).toEqual(FIRST);
  await expect(fetch('maven://org.acme:app:2.0')).rejects.toThrow(/^(?!.*word).*\*{6}@/);
  expect([...storage.requests, ...next.requests].map(({ authorization }) => authorization)).toEqual([
    undefined,
    undefined,
  ]);

  const locked = machine([own.url.replace('//', '//me:hunter2@'), next.url]);
  await expect(locked.fetch('maven://org.acme:app:1.0')).rejects.toThrow(/^(?!.*hunter2).*answered 401/);
  expect(next.requests).toHaveLength(1);
});

test.each<[string, Parameters<typeof serveFiles>[0], string]>([
  [
    'a wrong checksum',
    { '/a.jar': FIRST, '/a.jar.sha256': checksum('sha256', SECOND) },
    'is published beside it',
  ],
  ['a login page', { '/a.jar': '<html>Sign in</html>' }, 'cannot be read as a jar'],
  ['a missing file', {}, 'answered 404'],
  [
    'a broken connection',
    {
      '/a.jar': (_, response) =>
        response.writeHead(200, { 'content-length': 999 }).write(FIRST, () => response.destroy()),
    },
    'Cannot fetch',
  ],
  [
    'a huge file',
    { '/a.jar': (_, response) => response.writeHead(200, { 'content-length': 2 ** 32 }).write(FIRST) },
    'is over 2048 MiB',
  ],
])('%s is named, and leaves nothing in the cache', async (_, files, message) => {
  const { fetch, cached } = machine();
  await expect(fetch(`${(await serveFiles(files)).url}/a.jar`)).rejects.toThrow(message);
  expect(cached()).toEqual([]);
});

test('a URL is followed when its file changes, and the cache stands in while its server is down', async () => {
  const server = await serveFiles({ '/a.jar': FIRST });
  const { fetch, locate, told } = machine();
  const uri = `${server.url}/a.jar`;
  const first = await locate(uri);
  expect(await locate(uri)).toBe(first);
  expect(told.filter((text) => text.startsWith('Downloading'))).toHaveLength(1);
  server.files['/a.jar'] = SECOND;
  expect(await fetch(uri)).toEqual(SECOND);
  expect(readFileSync(first)).toEqual(FIRST);
  server.stop();
  expect(await fetch(uri)).toEqual(SECOND);
});

test('a SNAPSHOT is its newest build, published or installed here', async () => {
  const server = await serveFiles({});
  const { fetch, install } = machine([server.url]);
  const uri = 'maven://org.acme:app:1.0-SNAPSHOT';
  const publish = (build: string, jar: Buffer, versioning: string) => {
    server.files[`${SNAPSHOTS}/app-1.0-${build}.jar`] = jar;
    server.files[`${SNAPSHOTS}/maven-metadata.xml`] =
      `\uFEFF<?xml version="1.0"?>\r\n<metadata><versioning>${versioning}</versioning></metadata>`;
  };
  publish(
    '20250101.120000-1',
    FIRST,
    '<snapshot><timestamp>20250101.120000</timestamp><buildNumber>1</buildNumber></snapshot>',
  );
  expect(await fetch(uri)).toEqual(FIRST);
  install(`${SNAPSHOTS}/app-1.0-SNAPSHOT.jar`, SECOND, '2025-01-02T00:00:00Z');
  expect(await fetch(uri)).toEqual(SECOND);
  publish(
    '20250103.120000-2',
    THIRD,
    `<snapshotVersions>
      <snapshotVersion><classifier>sources</classifier><extension>jar</extension><value>other</value></snapshotVersion>
      <snapshotVersion><extension>jar</extension><value>1.0-20250103.120000-2</value></snapshotVersion>
    </snapshotVersions>`,
  );
  expect(await fetch(uri)).toEqual(THIRD);
});

test("a release in Maven's own folder needs no network", async () => {
  const server = await serveFiles({});
  const { fetch, install } = machine([server.url]);
  install(RELEASE, FIRST, '2025-01-01');
  expect(await fetch('maven://org.acme:app:1.0')).toEqual(FIRST);
  expect(server.requests).toEqual([]);
});

test('a download goes on while anyone waits for it, and ends when the last one leaves', async () => {
  const open: ServerResponse[] = [];
  const server = await serveFiles({
    '/a.jar': (_, response) => response.write(FIRST.subarray(0, 9), () => open.push(response)),
  });
  const { locate, cached } = machine();
  const uri = `${server.url}/a.jar`;
  const [alone, leaver] = [new AbortController(), new AbortController()];
  const abandoned = locate(uri, alone.signal);
  await expect.poll(cached).toHaveLength(1);
  alone.abort();
  await expect(abandoned).rejects.toThrow('aborted');
  await expect.poll(() => [open[0].closed, cached()]).toEqual([true, []]);

  const [leaving, staying] = [locate(uri, leaver.signal), locate(uri)];
  await expect.poll(() => open.length).toBe(2);
  leaver.abort();
  await expect(leaving).rejects.toThrow('aborted');
  open[1].end(FIRST.subarray(9));
  expect(readFileSync(await staying)).toEqual(FIRST);
});

test('a full cache drops the jar that was used least recently, which is then fetched again', async () => {
  const server = await serveFiles({ '/a.jar': FIRST, '/b.jar': THIRD });
  const { locate, fetch, settings } = machine();
  const [old, recent] = [await locate(`${server.url}/a.jar`), await locate(`${server.url}/b.jar`)];
  utimesSync(old, 0, 0);
  new ArtifactCache(settings).trim(THIRD.length);
  expect([old, recent].map(existsSync)).toEqual([false, true]);
  expect(await fetch(`${server.url}/a.jar`)).toEqual(FIRST);
});

test('a jar that starts with a launch script is downloaded and read', async () => {
  const executable = Buffer.concat([Buffer.from('#!/bin/bash\nexec java -jar "$0"\n'), FIRST]);
  const { locate } = machine([(await serveFiles({ [RELEASE]: executable })).url]);
  const jar = await locate('maven://org.acme:app:1.0');
  expect(await textsInJar(jar, 'app', /^build$/)).toMatchObject([{ text: 'first' }]);
});
