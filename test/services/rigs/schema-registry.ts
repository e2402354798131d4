import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CACHE_DIRECTORY, runLocked } from './install.ts';
import { installMaven } from './maven.ts';
import { freePort, temporaryDirectory } from './process.ts';
import { type ServiceRig, startService } from './service.ts';

const VERSION = '2.3.1.Final';
const INSTALL = `
  [ -e "$1/.installed" ] && exit
  rm -rf "$1"
  mkdir -p "$1"
  cd "$1"
  mvn -B -q dependency:copy -Dartifact=io.apicurio:apicurio-registry-app:$2:tar.gz:all -DoutputDirectory=.
  tar xzf *.tar.gz
  rm *.tar.gz
  touch .installed`;

/** Apicurio Registry in memory, which has Confluent's API under `path`. */
export async function startSchemaRegistry(): Promise<ServiceRig & { path: string }> {
  const home = join(CACHE_DIRECTORY, `apicurio-${VERSION}`);
  if (!existsSync(join(home, '.installed'))) {
    await installMaven();
    await runLocked('apicurio', INSTALL, [home, VERSION]);
  }
  const [directory, port, path] = [temporaryDirectory('registry'), await freePort(), '/apis/ccompat/v6'];
  const settings = [
    'quarkus.http.host=127.0.0.1',
    `quarkus.http.port=${port}`,
    'quarkus.oidc.tenant-enabled=false',
    `java.io.tmpdir=${directory}`,
  ];
  const jar = join(home, `apicurio-registry-app-${VERSION}-runner.jar`);
  const rig = await startService({
    port,
    directory,
    cwd: directory,
    command: [
      'java',
      '-Xmx384m',
      '-XX:TieredStopAtLevel=1',
      '-XX:+UseSerialGC',
      ...settings.map((each) => `-D${each}`),
      '-jar',
      jar,
    ],
    ready: async () => (await fetch(`http://127.0.0.1:${port}${path}/subjects`)).ok,
  });
  return { ...rig, path };
}
