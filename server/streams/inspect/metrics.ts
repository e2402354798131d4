// The metrics of streams, from what the stages and the broker say.
import type { EventTimeInfo, StreamInfo } from '../../../client/schemas/runtime.ts';
import type { StageCounters } from '../../../runtime/process/control.ts';
import type { Families, Labels } from '../../metrics.ts';
import type { SeenInstance } from './status.ts';

export interface MeasuredStream {
  info: StreamInfo;
  seen: SeenInstance[];
}

const COUNTERS: [keyof StageCounters, name: string, help: string][] = [
  ['received', 'messages_received', 'Messages that the instance has taken.'],
  ['sent', 'messages_sent', 'Messages that the broker has confirmed.'],
  ['dropped', 'messages_dropped', 'Messages for which the app gave no result.'],
  ['failed', 'messages_failed', 'Messages that the instance gave up on.'],
  ['repeated', 'messages_repeated', 'Messages that were delivered again and skipped.'],
  ['retries', 'retries', 'Further attempts at a message.'],
  ['handlingSeconds', 'handling_seconds', "Time in the app's handler."],
  ['bytesSent', 'sent_bytes', 'Bytes written to the broker.'],
];

const legalName = (name: string) => name.replace(/\W/g, '_');

/** A tag whose name is taken, reserved or illegal gains a prefix. */
function withTags(labels: Labels, tags: Labels): Labels {
  const named = Object.entries(tags).map(([tag, value]) => {
    const name = legalName(tag);
    return [name in labels || !/^[a-z]/i.test(name) ? `tag_${name}` : name, value] as const;
  });
  return { ...Object.fromEntries(named), ...labels };
}

function addEventTime(families: Families, labels: Labels, info: EventTimeInfo): void {
  const gauge = (name: string, help: string, value: number | undefined) =>
    families.add('gauge', `event_time_${name}`, help, labels, value);
  gauge(
    'clock_seconds',
    "The stage's clock, since 1970.",
    info.clock ? Date.parse(info.clock) / 1000 : undefined,
  );
  gauge('behind_seconds', "How far the stage's clock is behind the server's.", info.behindSeconds);
  gauge('held', '1 while an input holds the clock back.', +(info.heldBy !== undefined));
  gauge('timers', 'Timers that have not fired, such as open windows.', info.timers);
  gauge('input_paused', '1 while an input that is far ahead is not read.', +(info.pausedInput !== undefined));
}

function addStream(families: Families, { info, seen }: MeasuredStream): void {
  const { name: stream, status } = info;
  families.add(
    'gauge',
    'stream_up',
    '1 while every instance of a deployed stream runs.',
    { stream },
    +(status === 'deployed'),
  );
  families.add('gauge', 'stream_paused', '1 while the stream is paused.', { stream }, +info.paused);
  for (const {
    label: stage,
    count,
    backlog,
    delaySeconds,
    deadLetters,
    eventTime,
    instances,
  } of info.stages) {
    const ofStage = { stream, stage };
    families.add('gauge', 'stage_instances', 'Instances that the stage should have.', ofStage, count);
    families.add('gauge', 'backlog_messages', 'Messages waiting for the stage.', ofStage, backlog?.messages);
    families.add('gauge', 'backlog_bytes', 'Bytes waiting for the stage.', ofStage, backlog?.bytes);
    families.add('gauge', 'delay_seconds', 'How long a message waits for the stage.', ofStage, delaySeconds);
    families.add('gauge', 'dead_letters', 'Dead letters that the stage has.', ofStage, deadLetters);
    if (eventTime) addEventTime(families, ofStage, eventTime);
    for (const {
      index,
      state,
      counters,
      restarts,
      inFlight,
      memoryBytes,
      cpuSeconds,
      storedState,
    } of instances) {
      const labels = { ...ofStage, index: String(index) };
      for (const [key, name, help] of COUNTERS) families.add('counter', name, help, labels, counters?.[key]);
      families.add('gauge', 'instance_up', '1 while the instance runs.', labels, +(state === 'deployed'));
      families.add('counter', 'restarts', 'Restarts after a crash.', labels, restarts);
      families.add('gauge', 'in_flight_messages', 'Messages taken and not yet settled.', labels, inFlight);
      families.add('gauge', 'memory_bytes', 'Resident memory.', labels, memoryBytes);
      families.add('counter', 'cpu_seconds', 'CPU time.', labels, cpuSeconds);
      families.add('gauge', 'state_bytes', 'Size of the state.', labels, storedState?.bytes);
      families.add(
        'gauge',
        'state_restored_bytes',
        'State read from the broker at the start.',
        labels,
        storedState?.restoredBytes,
      );
    }
  }
  for (const { label: stage, backlog, deadLetters } of info.unread) {
    const help = 'Messages and dead letters that no stage reads.';
    families.add('gauge', 'unread_messages', help, { stream, stage }, backlog + deadLetters);
  }
  for (const { id, status: reported } of seen) {
    const labels = { stream, stage: id.label, index: String(id.index) };
    families.add(
      'counter',
      'messages_late',
      'Messages dead-lettered as late.',
      labels,
      reported?.eventTime?.late,
    );
    for (const { kind, name, tags, value } of reported?.metrics ?? []) {
      families.add(kind, `app_${legalName(name)}`, 'Reported by an app.', withTags(labels, tags), value);
    }
  }
}

export function addStreams(families: Families, defined: number, streams: MeasuredStream[]): void {
  families.add('gauge', 'streams_defined', 'Streams that are defined.', {}, defined);
  for (const stream of streams) addStream(families, stream);
}
