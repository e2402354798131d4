import { Command } from 'commander';
import { MASK } from '../core/secrets.ts';
import packageJson from '../package.json' with { type: 'json' };
import { addCommand, sharedOptions, type CommandSpec } from './command.ts';
import { EXIT_CODES } from './exit.ts';

type Loader = () => Promise<{ commands: CommandSpec<never>[] }>;

/** Each first word, with its line in the help and the module that defines it. */
const GROUPS: [name: string, summary: string, load: Loader][] = [
  ['server', 'Run the server.', () => import('./commands/server.ts')],
  ['run', 'Run a definition in this process, with no server.', () => import('./commands/run.ts')],
  ['test', 'Run YAML test cases against a definition.', () => import('./commands/test.ts')],
  ['stream', 'Define, deploy and operate streams.', () => import('./commands/stream.ts')],
  ['task', 'Define, launch and schedule batch tasks.', () => import('./commands/task.ts')],
  ['job', 'Inspect, restart and stop Spring Batch jobs.', () => import('./commands/job.ts')],
  ['workflow', 'Run SQL workflows, and generate them from Excel.', () => import('./commands/workflow.ts')],
  ['app', 'List and register apps.', () => import('./commands/app.ts')],
  ['runtime', 'Show what is running.', () => import('./commands/runtime.ts')],
  ['http', 'Send a request to a stream or a URL.', () => import('./commands/http.ts')],
  ['tap', 'Watch the messages that a stage sends.', () => import('./commands/tap.ts')],
  ['top', 'Watch rates, backlog and memory.', () => import('./commands/top.ts')],
  ['dlq', 'Inspect, replay and purge dead letters.', () => import('./commands/dlq.ts')],
  ['state', "Read and reset a stage's state.", () => import('./commands/state.ts')],
  ['apply', 'Make the server match a pipeline file.', () => import('./commands/apply.ts')],
  [
    'export',
    "Write the server's streams and tasks as a pipeline file.",
    () => import('./commands/export.ts'),
  ],
  ['validate', 'Check a pipeline file, with no server.', () => import('./commands/validate.ts')],
  ['import', 'Read the streams of an SCDF server.', () => import('./commands/import.ts')],
  ['secret', 'Store the values that ${secret:NAME} refers to.', () => import('./commands/secret.ts')],
  ['token', 'Print the admin token, or manage named ones.', () => import('./commands/token.ts')],
  ['audit', 'Show who changed what.', () => import('./commands/audit.ts')],
  ['backup', 'Copy the data directory, while streams run.', () => import('./commands/backup.ts')],
  ['completion', 'Set up shell completion.', () => import('./commands/completion.ts')],
];

const HELP = `
Get started:
  millrace server
  millrace stream create ticks --definition 'time | log' --deploy
  millrace stream logs ticks --follow

Exit codes:
${Object.values(EXIT_CODES)
  .map(({ code, meaning }) => `  ${`${code}`.padEnd(5)}${meaning}`)
  .join('\n')}`;

/** Loads only the groups that are wanted, so that a command does not pay for the others. */
export async function createProgram(isWanted: (group: string) => boolean = () => true): Promise<Command> {
  const program = new Command('millrace')
    .description(packageJson.description)
    .version(packageJson.version)
    .enablePositionalOptions()
    .exitOverride()
    // A mistyped flag may carry a password.
    .configureOutput({
      outputError: (text, write) => write(text.replace(/(?<=unknown option '[^=]*=).*'/s, `${MASK}'`)),
    })
    .showHelpAfterError('Add --help to see how it is used.')
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .addHelpText('after', HELP);
  for (const option of sharedOptions()) program.addOption(option);
  for (const [name, summary, load] of GROUPS) {
    program.command(name).summary(summary).description(summary);
    if (isWanted(name)) for (const spec of (await load()).commands) addCommand(program, spec);
  }
  return program;
}
