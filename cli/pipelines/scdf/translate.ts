// Turns SCDF's streams and tasks into declarations, without what SCDF added for its own use.
import { parseStream } from '../../../dsl/stream/parse.ts';
import { printStream } from '../../../dsl/stream/print.ts';
import { parseTask } from '../../../dsl/task/parse.ts';
import { typeAt } from '../../../plan/catalog.ts';
import type { AppManifest } from '../../../plan/manifest.ts';
import { matchOptions, relax } from '../../../plan/options/names.ts';
import { choosesBroker } from '../../../plan/options/spring-names.ts';
import { labelOf } from '../../../plan/tasks/spec.ts';
import type { DeclaredStream, DeclaredTask } from '../pipeline.ts';
import type { ImportedApps } from './apps.ts';
import type { ScdfStream, ScdfTask } from './read.ts';
import { withSecretReferences } from './secrets.ts';

export interface Translated<Declaration> {
  declared: Declaration;
  /** What must be done before it runs as it did. */
  attention: string[];
  /** What differs, and needs nothing done. */
  warnings: string[];
}

type Entry = [string, string];

const DEPLOYER = /^spring\.cloud\.deployer\./;
const BINDINGS = 'spring.cloud.stream.bindings.';
// These three match relaxed names.
const SCDFS_OWN =
  /(?:^|\.)(?:management\.(?:metrics\.tags|observations\.keyvalues)\.|wavefront\.application\.|spring\.cloud\.dataflow\.|spring\.cloud\.stream\.instancecount$|spring\.cloud\.task\.(?:initializeenabled|tableprefix|schematarget|name)$|spring\.batch\.jdbc\.tableprefix$|spring\.cloud\.deployer\.(?:group|indexed|appname|bootversion)$)/;
const CONNECTION =
  /\.(?:addresses|host|port|username|password|virtualhost|brokers|bootstrapservers|zknodes|defaultbrokerport|defaultbinder)$|\.(?:ssl|sasl|jaas|security)\./;
const CRON = /\.cron\.expression$/;

const isUsers = ([name]: Entry) => !SCDFS_OWN.test(relax(name));

/** The `kafka` and `rabbit` apps have options of the same names, for a connection of their own. */
const isServersChoice = (name: string, manifest: AppManifest | undefined) =>
  (name === 'server.address' || (choosesBroker(name) && CONNECTION.test(relax(name)))) &&
  !(manifest && matchOptions(manifest, name).length > 0);

const pinned = (label: string, version: string | undefined): Entry[] =>
  version === undefined ? [] : [[`version.${label}`, version]];

/** SCDF's definition does not show a link that a property renamed, whose backlog would be left behind. */
function renamedLinks(
  stream: ScdfStream,
  usual: Record<string, string | null | undefined>,
  label: string,
): Entry[] {
  return Object.entries(usual).flatMap(([name, value]): Entry[] => {
    const given = stream.running[label]?.[BINDINGS + name];
    return given === undefined || given === value ? [] : [[`app.${label}.${BINDINGS}${name}`, given]];
  });
}

export function translateStream(stream: ScdfStream, apps: ImportedApps): Translated<DeclaredStream> {
  const { name } = stream;
  const parsed = parseStream(stream.dslText);
  const leftOut = new Set<string>();
  const properties: Entry[] = [];
  const stages = parsed.apps.map((app, index) => {
    const { label } = app;
    const type = typeAt(parsed, index);
    const release = stream.release[label] ?? {};
    const previous = parsed.apps[index - 1];
    const usual = {
      'input.destination': previous ? `${name}.${previous.label}` : parsed.from,
      'input.group': (previous ? undefined : parsed.fromOptions?.group) ?? name,
      'output.destination': parsed.apps[index + 1] ? `${name}.${label}` : parsed.to,
    };
    properties.push(
      ...pinned(label, apps.versionToPin(type, app.name, release.version)),
      ...(parsed.unbound ? [] : renamedLinks(stream, usual, label)),
      ...Object.entries(release)
        .filter((entry) => DEPLOYER.test(entry[0]) && isUsers(entry))
        .map(([key, value]): Entry => [key.replace(DEPLOYER, () => `deployer.${label}.`), value]),
    );
    const manifest = apps.catalog.find(type, app.name)?.manifest;
    const options = Object.fromEntries(Object.entries(app.options).filter(isUsers));
    for (const option of Object.keys(options).filter((each) => isServersChoice(each, manifest))) {
      leftOut.add(option);
      delete options[option];
    }
    return { ...app, options };
  });
  const written = {
    definition: printStream({ ...parsed, name: null, apps: stages }),
    properties: Object.fromEntries(properties),
  };
  const { attention, ...safe } = withSecretReferences(name, written, apps.catalog);
  return {
    declared: { name, description: stream.description ?? '', deploy: stream.isDeployed, ...safe },
    attention,
    warnings:
      leftOut.size > 0
        ? [`Left out, since the server's --broker and --stage-host decide: ${[...leftOut].join(', ')}.`]
        : [],
  };
}

export function translateTask(task: ScdfTask, apps: ImportedApps): Translated<DeclaredTask> {
  const { name, dslText: definition } = task;
  const versions = parseTask(definition).places.flatMap(({ step }) =>
    pinned(labelOf(step), apps.versionToPin('task', step.app)),
  );
  const given = Object.entries(task.properties)
    .filter(isUsers)
    .map(([key, value]): Entry => [key.replace(DEPLOYER, 'deployer.*.'), value]);
  const properties = Object.fromEntries([...versions, ...given]);
  const written = { definition, properties, language: 'task' } as const;
  const { attention, ...safe } = withSecretReferences(`task.${name}`, written, apps.catalog);
  const schedules: DeclaredTask['schedules'] = {};
  for (const { scheduleName, scheduleProperties } of task.schedules) {
    const cron = Object.entries(scheduleProperties).find(([key]) => CRON.test(key))?.[1];
    if (cron !== undefined) schedules[scheduleName] = { cron };
    attention.push(
      cron === undefined
        ? `SCDF does not give the times of the schedule "${scheduleName}". Add it to the file.`
        : `SCDF does not give the arguments, properties or time zone of the schedule "${scheduleName}". Add any to the file.`,
    );
  }
  return {
    declared: { name, description: task.description ?? '', schedules, ...safe },
    attention,
    warnings: [],
  };
}
