import { writeFileSync } from 'node:fs';
import { resolvePath } from '../../client/local.ts';
import { describeError, formatDiagnostic } from '../../core/diagnostic.ts';
import { maskUri } from '../../core/secrets.ts';
import { Neighbours } from '../../plan/streams/neighbours.ts';
import { command, option } from '../command.ts';
import { counted, note, paragraphs, printJson } from '../output.ts';
import { checkDeclaredTask, checkStream, type Verdict } from '../pipelines/check.ts';
import type { DeclaredTask } from '../pipelines/pipeline.ts';
import { ImportedApps } from '../pipelines/scdf/apps.ts';
import { readScdf } from '../pipelines/scdf/read.ts';
import { type Translated, translateStream, translateTask } from '../pipelines/scdf/translate.ts';
import { writePipelines } from '../pipelines/write.ts';

/** `declared` is absent when the definition cannot be read. */
type Finding<Declaration> = Omit<Translated<Declaration>, 'declared'> & {
  name: string;
  declared?: Declaration;
};

function findingOf<Declaration>(
  name: string,
  translate: () => Translated<Declaration>,
): Finding<Declaration> {
  try {
    return { name, ...translate() };
  } catch (error) {
    return { name, attention: [`It is left out of the file. ${describeError(error)}`], warnings: [] };
  }
}

function addVerdicts<Declaration>(
  findings: Finding<Declaration>[],
  check: (declared: Declaration) => Verdict,
) {
  for (const { declared, attention, warnings } of findings) {
    const verdict = declared && check(declared);
    if (verdict?.error) attention.push(formatDiagnostic(verdict.error));
    warnings.push(...(verdict?.warnings ?? []));
  }
}

const declaredIn = <Declaration>(findings: Finding<Declaration>[]) =>
  findings.flatMap(({ declared }) => declared ?? []);

function describeFindings(findings: Finding<unknown>[], kind: string): string {
  if (findings.length === 0) return '';
  const indented = (text: string) => text.replace(/^/gm, '  ');
  const lines = findings.flatMap(({ name, attention, warnings }) => [
    `${name}: ${attention.length > 0 ? 'needs attention' : 'runs as it is'}`,
    ...[...attention, ...warnings.map((warning) => `Warning: ${warning}`)].map(indented),
  ]);
  const ready = findings.filter(({ attention }) => attention.length === 0).length;
  return [...lines, `Ready to run: ${ready} of ${counted(findings.length, kind)}.`].join('\n');
}

function describeApps({ own }: ImportedApps, path: string | undefined): string {
  if (own.length === 0) return '';
  const lines = own.map(({ type, name, uri }) => `  ${type} ${name}: ${maskUri(uri)}`);
  const remedy = path
    ? `Fill in any masked password, and register them with: millrace app import ${path}`
    : 'Add --apps FILE to write them as a list for `millrace app import`.';
  return ['These apps are not built in:', ...lines, remedy].join('\n');
}

const paused = (task: DeclaredTask): DeclaredTask => ({
  ...task,
  schedules: Object.fromEntries(
    Object.entries(task.schedules).map(([name, schedule]) => [name, { ...schedule, paused: true }]),
  ),
});

export const commands = [
  command<{ fromScdf: string; output?: string; apps?: string; deploy?: boolean; dryRun?: boolean }>({
    path: 'import',
    summary:
      "Turn an SCDF server's streams, tasks and schedules into a pipeline file, and report what differs.",
    details:
      'It changes neither server. To log in to SCDF, set SCDF_TOKEN, or SCDF_USERNAME and SCDF_PASSWORD.',
    offline: true,
    operands: { fromScdf: "SCDF's URL." },
    options: [
      option('-o, --output <path>', 'By default, standard output. The report goes to standard error.'),
      option('--apps <path>', 'Write the apps that are not built in, as a list for `app import`.'),
      option('--dry-run', 'Print only the report.'),
      option(
        '--deploy',
        'Mark the streams that run there to be deployed. Both would then share consumer groups.',
      ),
      option('--json', 'Print the report with the streams and tasks as JSON.'),
    ],
    examples: [
      'millrace import --from-scdf http://scdf:9393 --dry-run',
      'millrace import --from-scdf http://scdf:9393 -o pipelines.yaml --apps apps.properties',
    ],
    async run({ fromScdf, output, apps: listPath, deploy = false, dryRun, json }) {
      const scdf = await readScdf(fromScdf);
      const apps = new ImportedApps(scdf.apps);
      const streams = scdf.streams.map((each) => findingOf(each.name, () => translateStream(each, apps)));
      const tasks = scdf.tasks.map((each) => findingOf(each.name, () => translateTask(each, apps)));
      const neighbours = new Neighbours(declaredIn(streams));
      addVerdicts(streams, (stream) => checkStream(stream, neighbours, apps.catalog));
      addVerdicts(tasks, (task) => checkDeclaredTask(task, apps.catalog));

      const list = dryRun ? undefined : listPath;
      if (list !== undefined) writeFileSync(resolvePath(list), apps.list());
      if (!dryRun && (output !== undefined || !json)) {
        const written = declaredIn(streams).map((stream) => ({ ...stream, deploy: deploy && stream.deploy }));
        writePipelines({ streams: written, tasks: declaredIn(tasks).map(paused) }, { output });
      }
      if (json) {
        return printJson([
          ...streams.map(({ declared, ...finding }) => ({ kind: 'stream', ...finding, stream: declared })),
          ...tasks.map(({ declared, ...finding }) => ({ kind: 'task', ...finding, task: declared })),
        ]);
      }
      note(
        paragraphs(
          describeApps(apps, list),
          describeFindings(streams, 'stream'),
          describeFindings(tasks, 'task'),
        ),
      );
      if (dryRun) return;
      if (!deploy && streams.length > 0)
        note('Each stream has "deploy: false". Remove that once the stream is undeployed in SCDF.');
      if (scdf.tasks.some(({ schedules }) => schedules.length > 0))
        note('Each schedule has "paused: true". Remove that once the schedule is destroyed in SCDF.');
    },
  }),
];
