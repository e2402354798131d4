// A real Spring Cloud Data Flow server and its Skipper, which runs streams as local processes.
import { mavenDownload } from './maven.ts';
import { freePorts, temporaryDirectory } from './process.ts';
import { startService } from './service.ts';

/** They are built on a Spring that is older than Java's modules. */
const JAVA = [
  'java',
  '-XX:TieredStopAtLevel=1',
  '-XX:+UseSerialGC',
  '-Xverify:none',
  '--add-opens=java.base/java.lang=ALL-UNNAMED',
  '--add-opens=java.base/java.util=ALL-UNNAMED',
];

async function startServer(artifact: string, port: number, properties: Record<string, string>) {
  const jar = await mavenDownload(`org.springframework.cloud:${artifact}`);
  const directory = temporaryDirectory('scdf');
  const all = {
    'server.address': '127.0.0.1',
    'server.port': port,
    'spring.datasource.url': 'jdbc:h2:mem:scdf;DB_CLOSE_DELAY=-1',
    'maven.offline': true,
    ...properties,
  };
  const flags = Object.entries(all).map(([key, value]) => `--${key}=${value}`);
  return startService({
    port,
    directory,
    cwd: directory,
    command: [...JAVA, `-Djava.io.tmpdir=${directory}`, '-jar', jar, ...flags],
    ready: () => fetch(`http://127.0.0.1:${port}/`),
  });
}

export async function startScdf(shared: Record<string, string> = {}) {
  const [port, skipperPort] = (await freePorts(2)) as [number, number];
  const servers = await Promise.all([
    startServer('spring-cloud-dataflow-server:2.7.0', port, {
      ...shared,
      // It would open its database to the network.
      'spring.dataflow.embedded.database.enabled': 'false',
      'spring.cloud.skipper.client.serverUri': `http://127.0.0.1:${skipperPort}/api`,
    }),
    startServer('spring-cloud-skipper-server:2.6.0', skipperPort, {
      ...shared,
      'spring.cloud.skipper.server.platform.local.accounts.default.hostname': '127.0.0.1',
    }),
  ]);
  return { url: `http://127.0.0.1:${port}`, stop: () => Promise.all(servers.map((each) => each.stop())) };
}
