// `npm run bench`: docs/performance.md describes the method.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { Argument, Command, InvalidArgumentError, Option } from 'commander';
import { describeError } from '../core/diagnostic.ts';
import packageJson from '../package.json' with { type: 'json' };
import { run, temporaryDirectory } from '../test/services/rigs/process.ts';
import { PEERS } from './contestants/engines.ts';
import { startBroker } from './harness/broker.ts';
import type { Row } from './harness/rows.ts';
import { closeAllScopes, scoped } from './harness/scope.ts';
import { startMillrace } from './harness/server.ts';
import { type Bench, type BrokerName, BROKERS, type Options } from './harness/suite.ts';
import { WORK } from './harness/work.ts';
import { QUERIES } from './nexmark/queries.ts';
import { isHeadline } from './report/headline.ts';
import { writePage } from './report/page.ts';
import { aligned, cellsOf, HEADINGS } from './report/text.ts';
import { APP_FILES } from './suites/apps.ts';
import { BROKER_SUITES, HEADLINE_SUITES, OTHER_SUITES } from './suites/index.ts';

const SUITES = [...Object.keys(BROKER_SUITES), ...Object.keys(OTHER_SUITES)];
const WIRES = ['packed', 'plain', 'fused'];
const PEERS_ON_REQUEST = ['spring-defaults', 'benthos-http'];
const PAGE = join(import.meta.dirname, '..', 'docs', 'performance.md');

interface Flags extends Options {
  broker: BrokerName[];
  json?: boolean;
  out?: string;
  write?: string;
}

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('Give a number above 0.');
  return Number(text);
}

const positives = (text: string, earlier: number[] = []) => [...earlier, positive(text)];

/** The package's version, and in a checkout the commit, such as `0.1.0+3f2a9c1`. */
async function measuredVersion(): Promise<string> {
  const commit = await run('git', ['rev-parse', '--short', 'HEAD'], { cwd: import.meta.dirname }).catch(
    () => '',
  );
  return [packageJson.version, commit.trim()].filter(Boolean).join('+');
}

function createBench(flags: Flags, version: string, interrupted: AbortSignal, reported: Row[]): Bench {
  return {
    options: flags,
    directory: temporaryDirectory('bench'),
    includes: (peer) =>
      (PEERS_ON_REQUEST.includes(peer) ? (flags.with ?? []) : (flags.only ?? [peer])).includes(peer),
    report(...rows) {
      reported.push(...rows);
      for (const row of rows) {
        const json = JSON.stringify({ ...row, version });
        console.log(flags.json ? json : aligned(cellsOf(row)));
        if (flags.out) appendFileSync(flags.out, `${json}\n`);
      }
    },
    async attempt(what, body) {
      if (interrupted.aborted) return undefined;
      return body().catch((error: unknown) => {
        if (!interrupted.aborted) console.error(`Failed: ${what}: ${describeError(error)}`);
        process.exitCode = 1;
        return undefined;
      });
    },
  };
}

async function runSuites(bench: Bench, names: string[], brokers: BrokerName[]): Promise<void> {
  for (const brokerName of brokers) {
    const suites = Object.entries(BROKER_SUITES).filter(
      ([name, { skips }]) => names.includes(name) && !skips?.includes(brokerName),
    );
    if (suites.length === 0) continue;
    await bench.attempt(brokerName, () =>
      scoped(async (defer) => {
        const broker = await startBroker(defer, brokerName);
        const server = await startMillrace(defer, broker.url);
        for (const [name, suite] of suites)
          await bench.attempt(`${name} on ${brokerName}`, () => suite.run({ ...bench, broker, server }));
      }),
    );
  }
  for (const [name, suite] of Object.entries(OTHER_SUITES)) {
    if (names.includes(name)) await bench.attempt(name, () => suite(bench));
  }
}

async function main(names: string[], flags: Flags): Promise<void> {
  if (flags.write) {
    writePage(flags.write, PAGE);
    await run('npx', ['oxfmt', PAGE]);
    return;
  }
  const interrupt = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.on(signal, () => {
      if (interrupt.signal.aborted) return;
      interrupt.abort();
      void closeAllScopes().then(() => process.exit(130));
    });
  }
  if (!flags.json) console.log(aligned(HEADINGS));
  const rows: Row[] = [];
  const bench = createBench(flags, await measuredVersion(), interrupt.signal, rows);
  const suites = names.flatMap((name) => (name === 'headline' ? HEADLINE_SUITES : name));
  await runSuites(bench, suites.length > 0 ? suites : SUITES, flags.broker);
  if (names.includes('headline') && !flags.json)
    console.log(
      ['', ...[HEADINGS, ...rows.filter(isHeadline).map((row) => cellsOf(row))].map(aligned)].join('\n'),
    );
}

await new Command('npm run bench --')
  .description('Measures Millrace beside its peers. It exits with 1 if a row could not be measured.')
  .addArgument(
    new Argument('[suites...]', `All by default. "headline" is ${HEADLINE_SUITES.join(', ')}.`).choices([
      'headline',
      ...SUITES,
    ]),
  )
  .addOption(new Option('--broker <names...>').choices(BROKERS).default(BROKERS, 'all'))
  .addOption(
    new Option('--scenario <names...>', "The middle stage's work in the spring suite.").choices(
      Object.keys(WORK),
    ),
  )
  .option('--size <bytes...>', 'Uniform payloads of these sizes, in place of irregular events.', positives)
  .option('--megabytes <sizes...>', 'File sizes for the run suite.', positives)
  .addOption(
    new Option('--wire <forms...>', 'How stages are linked.').choices(WIRES).default(['packed', 'plain']),
  )
  .addOption(new Option('--app <names...>', 'Connectors for the apps suite.').choices(APP_FILES))
  .option('--rows <counts...>', 'Table sizes for the workflows, spark and cdc suites.', positives)
  .option('--keys <counts...>', 'Numbers of keys for the state suite.', positives)
  .addOption(
    new Option('--query <numbers...>', 'Queries for the nexmark suite.').choices(Object.keys(QUERIES)),
  )
  .option(
    '--events <count>',
    'Size of a burst in the state and nexmark suites, or of the file in events.',
    positive,
  )
  .option('--runs <count>', 'Runs that a median is taken of.', positive, 3)
  .option(
    '--seconds <seconds>',
    'Length of a burst. Throughput is measured for five times as long.',
    positive,
    1,
  )
  .option(
    '--warm-up <seconds>',
    'The least load that a JVM gets before it is measured. Node gets a fraction of it.',
    positive,
    15,
  )
  .addOption(
    new Option('--only <contestants...>', 'Leave the other peers out.').choices([
      'millrace',
      'bare',
      'spring',
      'benthos',
      ...Object.keys(PEERS),
    ]),
  )
  .addOption(
    new Option('--with <peers...>', 'Add peers that are left out by default.').choices(PEERS_ON_REQUEST),
  )
  .option('--json', 'Print each row as a line of JSON.')
  .option('--out <file>', 'Also append the rows to this file, as JSON.')
  .option(
    '--write <file>',
    'Measure nothing, and put the rows of this file in docs/, in place of their earlier figures.',
  )
  .action(main)
  .parseAsync()
  .catch((error: unknown) => {
    console.error(describeError(error));
    process.exitCode = 1;
  });
