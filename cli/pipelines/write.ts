import { writeFileSync } from 'node:fs';
import { Document, Scalar, visit } from 'yaml';
import type { ScheduleRequest } from '../../client/index.ts';
import { resolvePath } from '../../client/local.ts';
import { escapeUnsafe, print, toJson } from '../output.ts';
import { PIPELINE_FORMAT, type Declared, type DeclaredStream, type DeclaredTask } from './pipeline.ts';

/** In the order of the keys, or undefined if there are none. */
function sortedMap<Value>(entries: [string, Value][]): Record<string, Value> | undefined {
  return entries.length > 0
    ? Object.fromEntries(entries.toSorted(([a], [b]) => (a < b ? -1 : 1)))
    : undefined;
}

const unless = <Value>(usual: Value, value: Value) => (value === usual ? undefined : value);

const statedOf = ({ definition, description, properties }: DeclaredStream | DeclaredTask) => ({
  definition,
  description: unless('', description),
  properties: sortedMap(Object.entries(properties)),
});

const statedSchedule = (schedule: ScheduleRequest) => ({
  cron: schedule.cron,
  'time-zone': unless('UTC', schedule.timeZone),
  overlap: unless('skip', schedule.overlap),
  missed: unless('latest', schedule.missed),
  paused: unless(false, schedule.paused),
  arguments: schedule.arguments?.length ? schedule.arguments : undefined,
  properties: sortedMap(Object.entries(schedule.properties ?? {})),
});

function contentOf({ streams, tasks }: Declared) {
  const schedulesOf = ({ schedules }: DeclaredTask) =>
    sortedMap(Object.entries(schedules).map(([name, schedule]) => [name, statedSchedule(schedule)]));
  return {
    version: Number(PIPELINE_FORMAT),
    streams: sortedMap(
      streams.map((stream) => [stream.name, { ...statedOf(stream), deploy: unless(true, stream.deploy) }]),
    ),
    tasks: sortedMap(tasks.map((task) => [task.name, { ...statedOf(task), schedules: schedulesOf(task) }])),
  };
}

export function pipelineYaml(declared: Declared): string {
  const document = new Document(contentOf(declared));
  visit(document, {
    Scalar(_key, node) {
      // Only between double quotes can a control code be written as an escape.
      if (/[\p{Cc}\p{Cf}]/u.test(String(node.value))) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return escapeUnsafe(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
}

/** To a file, or else to standard output. The JSON form is a pipeline file too. */
export function writePipelines(
  declared: Declared,
  { output, json }: { output?: string; json?: boolean },
): void {
  const text = json ? `${toJson(contentOf(declared), 2)}\n` : pipelineYaml(declared);
  if (output === undefined) print(text);
  else writeFileSync(resolvePath(output), text);
}
