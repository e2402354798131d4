import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { credentialsFor } from './registry-credentials.ts';

function configured(text: string): string {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  writeFileSync(join(directory, 'config.json'), text);
  return directory;
}

test('gives each registry its own login, and no other', async () => {
  const auths = {
    'https://index.docker.io/v1/': { auth: btoa('hub:a:b') },
    'registry.test:5000': { auth: btoa('own:c') },
  };
  const directory = configured(`\uFEFF${JSON.stringify({ auths })}\r\n`);
  expect(await credentialsFor('team/app:1.0', directory)).toMatchObject({ username: 'hub', password: 'a:b' });
  expect(await credentialsFor('registry.test:5000/team/app', directory)).toMatchObject({ username: 'own' });
  expect(await credentialsFor('registry.test/team/app', directory)).toBeUndefined();
});

test('asks the credential helper', async () => {
  const directory = configured('{"credsStore":"mock"}');
  const script = `#!/bin/sh\n[ "$(cat)" = registry.test ] && echo '{"Username":"me","Secret":"s"}'`;
  writeFileSync(join(directory, 'docker-credential-mock'), script, { mode: 0o755 });
  vi.stubEnv('PATH', `${directory}${delimiter}${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await credentialsFor('registry.test/app', directory)).toMatchObject({
    username: 'me',
    password: 's',
  });
  expect(await credentialsFor('other.test/app', directory)).toBeUndefined();
});

test('names a damaged file without quoting it', async () => {
  await expect(credentialsFor('app', configured('{"auths": marker'))).rejects.toThrow(
    /config\.json cannot be read as a Docker configuration\.$/,
  );
});
