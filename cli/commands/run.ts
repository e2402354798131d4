import { resolvePath } from '../../client/local.ts';
import { DiagnosticError } from '../../core/diagnostic.ts';
import { parseStream } from '../../dsl/stream/parse.ts';
import { ifParsed } from '../../plan/setting.ts';
import { command, option, repeated } from '../command.ts';
import { EXIT_CODES, UsageError } from '../exit.ts';
import { counted, note, table, toJson } from '../output.ts';
import { propertyOptions, readProperties, type PropertyOptions } from '../properties.ts';
import { overridesOf } from '../run/overrides.ts';
import { stopRequested } from '../signals.ts';

interface RunOptions extends PropertyOptions {
  definition?: string;
  config?: string;
  app?: string[];
  feed?: string[];
  failed?: string;
  stateDir?: string;
  quiet?: boolean;
}

const PRINTING_SINKS = ['stdout', 'log'];
const EXIT_DELAY_MS = 200;

async function runPipeline(options: RunOptions & { json?: boolean }): Promise<void> {
  const { describeRun, runDefinition } = await import('../../runtime/run/index.ts');
  const { createProgress } = await import('../run/progress.ts');
  const config =
    options.config === undefined
      ? undefined
      : await (await import('../run/config.ts')).readConfig(options.config);
  const definition = options.definition ?? config?.definition;
  if (!definition)
    throw new UsageError('The definition is missing.', 'Give it as an argument, or in a --config file.');
  const apps = ifParsed(() => parseStream(definition).apps);
  const overrides = apps && overridesOf(apps.map(({ label }) => label));
  const startedAt = new Date().toISOString().replace(/[-:]|\..*/g, '');
  const failedFile = resolvePath(options.failed ?? config?.failed ?? `millrace-failed-${startedAt}.jsonl`);

  // Output on the same terminal would run into a line that is written over.
  const sharesTerminal = process.stdout.isTTY && PRINTING_SINKS.includes(apps?.at(-1)?.name ?? '');
  const progress = createProgress(!options.quiet && !options.json);
  const stop = new AbortController();
  void stopRequested('Messages that were on their way were not written.').then(() => stop.abort());
  const report = await runDefinition({
    definition,
    name: config?.name,
    properties: { ...config?.properties, ...overrides, ...(await readProperties(options)) },
    modules: [...(options.app ?? []).map((path) => resolvePath(path)), ...(config?.modules ?? [])],
    feeds: options.feed ?? config?.feeds,
    failedFile,
    stateDirectory: options.stateDir && resolvePath(options.stateDir),
    signal: stop.signal,
    writeLog: progress.writeLog,
    onProgress: (current) => progress.onProgress(current, process.stderr.isTTY && !sharesTerminal),
  }).finally(() => {
    progress.clear();
    // An app's request or timer that never ends would keep the process alive.
    setTimeout(() => process.stdout.write('', () => process.exit()), EXIT_DELAY_MS).unref();
  });

  if (options.json) note(toJson({ ...report, failedFile: report.failed > 0 ? failedFile : undefined }));
  else if (!options.quiet) {
    note(
      table(report.stages, {
        STAGE: (stage) => stage.label,
        RECEIVED: (stage) => stage.received,
        SENT: (stage) => stage.sent,
        DROPPED: (stage) => stage.dropped,
        FAILED: (stage) => stage.failed,
      }),
    );
    note(`${describeRun(report)}.`);
  }
  if (report.interrupted) process.exitCode = EXIT_CODES.interrupted.code;
  if (report.failed === 0) return;
  const message = `${counted(report.failed, 'message')} failed.`;
  throw new DiagnosticError({
    code: 'failed-messages',
    message,
    remedy: `Each is kept, with its error, in ${failedFile}`,
  });
}

export const commands = [
  command<RunOptions>({
    path: 'run',
    summary: 'Run a definition in this process, with no server.',
    details: 'It ends when a finite source does. Progress and counts go to standard error.',
    offline: true,
    operands: { 'definition?': 'The stream, from a source to a sink.' },
    options: [
      option('-c, --config <path>', 'A YAML file with the definition and its properties.'),
      repeated('--app <path>', 'A .ts or .js file with apps of your own. Repeat it for more.'),
      repeated('--feed <definition>', 'A source that ends in "> :NAME", for a stage with --with=NAME.'),
      ...propertyOptions(),
      option('--failed <path>', 'Where failed messages are kept. By default millrace-failed-<time>.jsonl.'),
      option(
        '--state-dir <path>',
        'Where a stage keeps the messages of a queue while it holds them. By default .millrace-run.',
      ),
      option('-q, --quiet', 'Show only warnings and errors.'),
      option('--json', 'Give the counts as JSON, for scripts.'),
    ],
    examples: [
      'millrace run "file --path=in.txt --mode=lines | strip | out: file --path=out.txt"',
      'millrace run "stdin | parse --format=csv | stdout" < orders.csv',
      'millrace run --config nightly.yaml',
    ],
    run: runPipeline,
  }),
];
