// Stands in for the stage runtime in the deployer contract: it follows `StageEnvironment`, does what its launch
// document says, and tells what it was given. It needs nothing but Node, so it can be an image's entry point.
import { appendFileSync, readFileSync, writeFileSync, writeSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { getHeapStatistics } from 'node:v8';

const { env } = process;
const launch = JSON.parse(env.MILLRACE_LAUNCH ?? readFileSync(env.MILLRACE_LAUNCH_FILE, 'utf8'));
const host = env.MILLRACE_STAGE_HOST ?? '127.0.0.1';
const say = (text) => writeSync(1, `${text}\n`);
const run = crypto.randomUUID();

process.on('SIGTERM', () => launch.ignoreSigterm || process.exit(0));
say(`started ${run} ${JSON.stringify(process.argv.slice(2))}`);
if (launch.countRunsIn) appendFileSync(launch.countRunsIn, 'x');
if (launch.throws) throw new Error(launch.throws);
for (const hoard = []; launch.leaks;) hoard.push(Array.from({ length: 100_000 }, Math.random));
if (launch.fails) {
  writeFileSync(join(env.MILLRACE_WORK_DIR, 'failure'), launch.fails);
  say(launch.fails);
  process.exit(1);
}
if (launch.exitCode !== undefined) setTimeout(() => process.exit(launch.exitCode), launch.exitAfterMs ?? 0);

function answer(request, response) {
  const { pathname, searchParams } = new URL(request.url, 'http://probe');
  if (pathname === '/say') searchParams.getAll('text').forEach(say);
  if (pathname === '/exit') response.on('finish', () => process.exit(Number(searchParams.get('code'))));
  const heapBytes = getHeapStatistics().heap_size_limit;
  response.setHeader('connection', 'close');
  response.end(JSON.stringify({ run, launch, env, heapBytes, cwd: process.cwd(), flags: process.execArgv }));
}

if (launch.listens) createServer(answer).listen(Number(env.MILLRACE_STAGE_PORT), host);
const control = createServer(answer).listen(Number(env.MILLRACE_CONTROL_PORT ?? 0), host, () =>
  writeFileSync(join(env.MILLRACE_WORK_DIR, 'control-port'), String(control.address().port)),
);
