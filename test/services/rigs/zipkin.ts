import { mavenDownload } from './maven.ts';
import { freePort, temporaryDirectory } from './process.ts';
import { startService } from './service.ts';

/** A Zipkin server that keeps its spans in memory. */
export async function startZipkin() {
  const jar = await mavenDownload('io.zipkin:zipkin-server:3.5.1', 'slim');
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const listening = [
    '--armeria.ports[0].ip=127.0.0.1',
    `--armeria.ports[0].port=${port}`,
    '--armeria.ports[0].protocols[0]=http',
  ];
  const service = await startService({
    port,
    directory: temporaryDirectory('zipkin'),
    command: ['java', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-jar', jar, ...listening],
    ready: async () => (await fetch(`${url}/health`)).ok,
  });
  return { ...service, url };
}
