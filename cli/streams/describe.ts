// Streams and their changes, as people read them.
import { describeLag } from '../../client/event-time.ts';
import type { MessageView, StageInfo, StreamInfo } from '../../client/schemas/runtime.ts';
import type { StreamChange } from '../../client/schemas/streams.ts';
import { byteSize, counted, fields, paragraphs, table, toJson } from '../output.ts';

export const STREAM = { name: "The stream's name." };

export const urlsOf = ({ instances }: StageInfo) => [
  ...new Set(instances.flatMap(({ attributes }) => attributes.url ?? [])),
];

export const readyOf = ({ instances, count }: StageInfo) =>
  `${instances.filter(({ state }) => state === 'deployed').length}/${count}`;

export function describeOutcome({ name, status, paused, version, stages }: StreamInfo): string {
  const release = version === undefined || status === 'undeployed' ? '' : `, at release ${version}`;
  return [
    `Stream "${name}" is ${paused ? 'paused' : status}${release}.`,
    ...stages.flatMap((stage) => urlsOf(stage).map((url) => `${name}.${stage.label} listens on ${url}`)),
  ].join('\n');
}

/** Such as `replace log`, or `rename log to out`. */
export function describeStageChange({
  change,
  label,
  previousLabel,
}: StreamChange['stages'][number]): string {
  return previousLabel ? `rename ${previousLabel} to ${label}` : `${change} ${label}`;
}

export function describePlan({ stages, drains }: StreamChange): string {
  const plan = table(
    stages,
    {
      STAGE: ({ label }) => label,
      CHANGE: ({ change, previousLabel }) => (previousLabel ? `rename from ${previousLabel}` : change),
      APP: ({ app, version }) => `${app} ${version}`,
      INSTANCES: ({ count, previousCount }) =>
        count === previousCount ? `${count}` : `${previousCount} -> ${count}`,
    },
    '',
  );
  return paragraphs(
    plan,
    drains.length > 0 && `Drained first, with their producers paused: ${drains.join(', ')}.`,
  );
}

function describeGuarantee({ label, guarantee }: StageInfo): string[] {
  if (!guarantee) return [];
  return [
    `${label} gets each result ${guarantee.level}.`,
    ...guarantee.limits.map(({ at, reason }) => `  ${at}: ${reason}`),
  ];
}

function describeSecondInput({ label, secondInput, eventTime }: StageInfo): string[] {
  if (!secondInput) return [];
  const { destination, backlog } = secondInput;
  const waiting = backlog?.messages ? `, with ${counted(backlog.messages, 'message')} waiting` : '';
  const paused = eventTime?.pausedInput;
  return [
    `${label} also reads :${destination}${waiting}.`,
    ...(paused ? [`  :${paused} is far ahead, and is not read until the other input has caught up.`] : []),
  ];
}

function describeClocks(stages: StageInfo[]): string {
  return table(
    stages.flatMap(({ label, eventTime }) => (eventTime ? { label, ...eventTime } : [])),
    {
      STAGE: ({ label }) => label,
      'EVENT TIME': ({ clock }) => clock,
      BEHIND: describeLag,
      OPEN: ({ timers }) => timers,
      LATE: ({ late }) => late,
      'HELD BACK BY': ({ heldBy }) => heldBy,
    },
    '',
  );
}

export function describeStream(info: StreamInfo): string {
  const summary = fields({
    Stream: info.name,
    Description: info.description,
    Definition: info.definition,
    Status: `${info.status}${info.paused ? ', paused' : ''}: ${info.statusDescription}`,
    Release: info.version?.toString(),
    Platform: info.platform,
    'Last change': info.failure && `Release ${info.failure.version} failed: ${info.failure.reason}`,
  });
  const stages = table(
    info.stages,
    {
      STAGE: ({ label }) => label,
      APP: ({ app }) => `${app.name} ${app.version}`,
      STATE: ({ state }) => state,
      READY: readyOf,
      IN: ({ counters }) => counters.received,
      OUT: ({ counters }) => counters.sent,
      BACKLOG: ({ backlog }) => backlog?.messages,
      DEAD: ({ deadLetters }) => deadLetters,
      RESTARTS: ({ restarts }) => restarts,
      URL: (stage) => urlsOf(stage).join(' '),
    },
    '',
  );
  const links = table(
    info.links,
    {
      LINK: ({ destination }) => destination,
      WIRE: ({ wire }) => wire,
      PARTITIONS: ({ keyed, partitions }) => (keyed ? `${partitions}` : 'unkeyed'),
      READERS: ({ readers }) => readers.map(({ group }) => group).join(', '),
    },
    '',
  );
  const reasons = info.stages
    .flatMap(({ instances }) => instances)
    .flatMap(({ id, reason }) => (reason ? `${id}: ${reason}` : []));
  const gauges = info.stages
    .flatMap(({ instances }) => instances)
    .flatMap(({ id, gauges: own = {} }) => Object.entries(own).map((pair) => `${id}: ${pair.join(' ')}`));
  const properties = Object.entries(info.properties).map((pair) => pair.join('='));
  const warnings = info.warnings
    .filter((warning) => !info.statusDescription.includes(warning))
    .map((warning) => `Warning: ${warning}`);
  return paragraphs(
    summary,
    stages,
    links,
    describeClocks(info.stages),
    ...[
      info.stages.flatMap(describeSecondInput),
      info.stages.flatMap(describeGuarantee),
      properties,
      gauges,
      reasons,
      warnings,
    ].map((lines) => lines.join('\n')),
  );
}

export function describePayload({ payload, encoding, truncated, size }: MessageView): string {
  return `${encoding === 'base64' ? '(base64) ' : ''}${payload}${truncated ? `… (${byteSize(size)} in all)` : ''}`;
}

export function describeHeaders({ key, headers }: MessageView): string {
  return `${key === undefined ? '' : `key=${toJson(key)} `}${toJson(headers)}`;
}
