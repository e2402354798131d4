import { join } from 'node:path';
import { resolvePath } from '../../client/local.ts';
import { DiagnosticError } from '../../core/diagnostic.ts';
import { listOf } from '../../dsl/workflow/keys.ts';
import { parseSize } from '../../dsl/quantities.ts';
import type { RunOptions } from '../../workflows/project.ts';
import { command, numberOption, option, repeated } from '../command.ts';
import { UsageError } from '../exit.ts';
import { counted, note, print } from '../output.ts';
import { stopRequested } from '../signals.ts';
import { type MailFlags, mailOptions, notifying } from './notify.ts';
import { dataDirOf, logOption, type LogFlags, logUrlOf } from './log-url.ts';

type Passed =
  | 'file'
  | 'engine'
  | 'connectionsFile'
  | 'rulesFile'
  | 'until'
  | 'once'
  | 'latestOnly'
  | 'refreshRangeStart'
  | 'refreshRangeEnd'
  | 'fromStep'
  | 'threads';

interface Flags extends LogFlags, MailFlags, Pick<RunOptions, Passed> {
  rest: string[];
  connection?: string[];
  var?: string[];
  refresh?: boolean;
  excludeSteps?: string;
  dryRun?: boolean;
  broker?: string;
  memory?: string;
  json?: boolean;
}

const EXIT_MS = 500;

function pairsOf(flag: string, texts: string[] = []): Record<string, string> {
  const pairs = texts.map((text) => {
    const [, name, value] = /^([\w.-]+)=(.*)$/s.exec(text) ?? [];
    if (name) return [name, value!];
    throw new UsageError(`A value of ${flag} has no name.`, `Write ${flag} NAME=VALUE.`);
  });
  return Object.fromEntries(pairs);
}

function stopSignal(): AbortSignal {
  const stop = new AbortController();
  const remedy = 'The next run resumes the job.';
  void stopRequested(remedy, 'Rolling the step back.').then(() =>
    stop.abort(new DiagnosticError({ code: 'interrupted', message: 'The run was stopped.', remedy })),
  );
  return stop.signal;
}

function optionsOf(flags: Flags): RunOptions {
  const memoryBytes = flags.memory === undefined ? undefined : parseSize(flags.memory);
  if (flags.memory && !memoryBytes)
    throw new UsageError(`"${flags.memory}" is not a size.`, 'Write one such as 512MB.');
  if (flags.refresh && !flags.refreshRangeStart)
    throw new UsageError('--refresh needs a range.', 'Give --refresh-range-start and --refresh-range-end.');
  const broker = flags.broker || process.env.MILLRACE_BROKER || 'embedded';
  return {
    ...flags,
    logUrl: logUrlOf(flags),
    connections: pairsOf('--connection', flags.connection),
    variables: pairsOf('--var', flags.var),
    excludeSteps: listOf(flags.excludeSteps),
    memoryBytes,
    broker: {
      url: broker === 'embedded' ? `embedded:${join(dataDirOf(flags), 'broker')}` : broker,
      provision: true,
    },
    log: { info: note, warn: note, error: note, redact: (text) => text },
    print: flags.json ? note : print,
    signal: stopSignal(),
  };
}

async function runAll(flags: Flags): Promise<unknown> {
  const options = optionsOf(flags);
  const { previewWorkflow, runWorkflow } = await import('../../workflows/run.ts');
  const results: unknown[] = [];
  for (const file of [flags.file, ...flags.rest].map((path) =>
    path.startsWith('~') ? resolvePath(path) : path,
  )) {
    if (flags.dryRun) {
      const { preview, text } = await previewWorkflow({ ...options, file });
      results.push(preview);
      if (!flags.json) print(text);
      continue;
    }
    const report = await notifying(file, flags, () => runWorkflow({ ...options, file })).catch(
      (error: unknown) => {
        throw options.signal?.aborted ? options.signal.reason : error;
      },
    );
    results.push(report);
    if (report.rowsRejected > 0) {
      note(
        `${report.workflow} kept ${counted(report.rowsRejected, 'row')} out. See them with \`millrace workflow rejected JOB\`.`,
      );
    }
  }
  return flags.rest.length > 0 ? results : results[0];
}

export const runCommand = command<Flags>({
  path: 'workflow run',
  summary: 'Run SQL workflows here, with no server.',
  details: 'Each runs a job for every range that is due. The first failure ends the run.',
  operands: { file: 'A .sql workflow.' },
  rest: ['more', 'Others to run after it.'],
  offline: true,
  options: [
    repeated('--var <name=value>', 'A variable. Repeat it for more.'),
    repeated(
      '--connection <name=url>',
      'A connection, which wins over the file of them. Repeat it for more.',
    ),
    option('--connections-file <path>', 'By default connections.yaml beside the workflow.'),
    option('--rules-file <path>', 'By default quality-check.yaml beside the workflow.'),
    option('--until <time>', 'Leave the ranges that end after this time.'),
    option('--once', 'Take only the oldest range that is due.').conflicts('latestOnly'),
    option('--latest-only', 'Take only the latest range, and skip the others for good.'),
    option('--refresh', 'Load a range again, without moving the position. Its two ends imply this.'),
    option('--refresh-range-start <time|id>', 'Where it starts.'),
    option('--refresh-range-end <time|id>', 'Where it ends.'),
    option('--from-step <step>', 'In the first job, earlier steps write nothing outside the job.'),
    option('--exclude-steps <step,…>', 'Leave these steps out.'),
    option('--dry-run', 'Show the ranges and the SQL, and run nothing.'),
    option('--engine <duckdb|url>', 'What runs the SQL: DuckDB by default, or Spark at sc://host:15002.'),
    option('--memory <size>', 'What DuckDB may use before it spills to disk. 1GB by default.'),
    numberOption('--threads <count>', 'By default one for each core.', 1),
    option(
      '--broker <url>',
      "For streams. By default MILLRACE_BROKER, or the data directory's embedded broker.",
    ),
    ...mailOptions(),
    logOption(),
    option('--data-dir <path>', `By default MILLRACE_DATA_DIR, or ~/.millrace.`),
    option('--json', 'Print JSON, for scripts.'),
  ],
  examples: [
    'millrace workflow run orders.sql --var region=north',
    'millrace workflow run orders.sql --engine sc://spark:15002',
    'millrace workflow run orders.sql --refresh-range-start 2025-03-01 --refresh-range-end 2025-03-04',
  ],
  async run(flags, { show }) {
    try {
      show(await runAll(flags), '');
    } finally {
      // A transformer may have left a timer or a connection open.
      setTimeout(() => process.stdout.write('', () => process.exit()), EXIT_MS).unref();
    }
  },
});
