// Stands in for a Spring app: it takes its port from SPRING_APPLICATION_JSON, and has the actuator's probes.
import { createServer } from 'node:http';

const properties = JSON.parse(process.env.SPRING_APPLICATION_JSON);
const hoard = [];
if (properties.hoards) for (;;) hoard.push(Buffer.alloc(2 ** 24, 1));

let isReady = false;
process.on('SIGTERM', () => process.exit(0));
createServer((request, response) => {
  isReady ||= request.url === '/get-ready';
  const statuses = { '/actuator/health/liveness': 200, '/actuator/health/readiness': isReady ? 200 : 503 };
  response.writeHead(statuses[request.url] ?? (request.url.startsWith('/actuator') ? 404 : 200), {
    connection: 'close',
  });
  response.end(JSON.stringify(properties));
}).listen(Number(properties['server.port'] ?? 8080));
