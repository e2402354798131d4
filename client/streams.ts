import type { Page } from './hal.ts';
import { type Http, path } from './http.ts';
import type { AppRegistration } from './schemas/apps.ts';
import type { DeadLetterCauses, PreviewRequest, StageHistory, StagePreview } from './schemas/diagnosis.ts';
import type { RewindRequest, StreamRewind } from './schemas/rewind.ts';
import type {
  AppStatus,
  DeadLetter,
  DeadLetterReplay,
  DeadLetterSelection,
  KeptStream,
  LogEvent,
  StreamResources,
  StreamInfo,
  TapEvent,
  TestMessage,
} from './schemas/runtime.ts';
import type {
  CreatedStream,
  Creation,
  DeclaredStream,
  DesiredStream,
  Handover,
  PlatformInfo,
  Properties,
  StreamChange,
  StreamDefinition,
  StreamExport,
  StreamRelease,
  StreamUpdate,
  StreamValidation,
} from './schemas/streams.ts';

/** The deployment property that chooses a stream's platform. */
export const PLATFORM_PROPERTY = 'spring.cloud.dataflow.skipper.platformName';

type DryRun = { dryRun?: boolean };

/** A change returns once it is stored. `info(name).settled` says when it has taken effect. */
export function streamsClient(http: Http) {
  const change = (to: string, query: DryRun & Handover & { reuse?: boolean }, json?: object) =>
    http.json<StreamChange>('POST', to, { query: { ...query, report: true }, json });
  return {
    list: (query: { search?: string } = {}) =>
      http.all<StreamDefinition>('/streams/definitions', 'streamDefinition', query),
    get: (name: string) => http.json<StreamDefinition>('GET', path`/streams/definitions/${name}`),
    create: (form: Creation & { name: string; definition: string; description?: string; deploy?: boolean }) =>
      http.json<CreatedStream>('POST', '/streams/definitions', { form }),
    /** The stream and its taps. */
    related: (name: string, query: { nested?: boolean } = {}) =>
      http.all<StreamDefinition>(path`/streams/definitions/${name}/related`, 'streamDefinition', query),
    applications: (name: string) =>
      http.json<AppRegistration[]>('GET', path`/streams/definitions/${name}/applications`),
    validate: (name: string) => http.json<StreamValidation>('GET', path`/streams/validation/${name}`),
    platforms: () => http.json<PlatformInfo[]>('GET', '/streams/deployments/platform/list'),

    /** With `reuse`, the properties are added to those of the last deployment. */
    deploy: (
      name: string,
      properties: Properties = {},
      options: DryRun & Handover & { reuse?: boolean } = {},
    ) => change(path`/streams/deployments/${name}`, options, properties),
    update: (name: string, update: StreamUpdate, options: DryRun = {}) =>
      change(path`/streams/deployments/update/${name}`, options, update),
    /** Version 0 is the release before the one in force. */
    rollback: (name: string, version = 0, options: DryRun & Pick<Handover, 'abandonBacklog'> = {}) =>
      change(path`/streams/deployments/rollback/${name}/${version}`, options),
    scale: (name: string, label: string, count: number, properties: Properties = {}) =>
      change(path`/streams/deployments/scale/${name}/${label}/instances/${count}`, {}, properties),
    /** Has a stage read retained messages again. It deletes the state of that stage and of those after it. */
    rewind: (name: string, json: RewindRequest, query: DryRun = {}) =>
      http.json<StreamRewind>('POST', path`/streams/rewind/${name}`, { query, json }),
    pause: (name: string) => http.send('POST', path`/streams/deployments/pause/${name}`),
    resume: (name: string) => http.send('POST', path`/streams/deployments/resume/${name}`),
    /** Like `destroy`, it waits up to 20 s for the stages to drain and stop, which they go on doing after that. */
    undeploy: (name: string) => http.send('DELETE', path`/streams/deployments/${name}`),
    undeployAll: () => http.send('DELETE', '/streams/deployments'),
    /** What `destroy` with `removeData` would remove, with the backlog that would be lost. */
    holdings: (name: string) => http.json<StreamResources>('GET', path`/streams/holdings/${name}`),
    destroy: (name: string, query: { removeData?: boolean } = {}) =>
      http.send('DELETE', path`/streams/definitions/${name}`, { query }),
    /** What destroyed streams have left on the broker. */
    kept: (names?: string[]) => http.json<KeptStream[]>('GET', '/streams/kept', { query: { names } }),
    destroyAll: (query: { removeData?: boolean } = {}) =>
      http.send('DELETE', '/streams/definitions', { query }),

    /** Creates, deploys, updates or undeploys the stream as needed to match. */
    apply: (name: string, stream: DesiredStream, query: DryRun = {}) =>
      http.json<StreamChange>('PUT', path`/streams/definitions/${name}`, { query, json: stream }),
    /** Applies several streams as one change: all are checked against each other, and all or none are stored. */
    applyAll: (streams: DeclaredStream[], query: DryRun = {}) =>
      http.json<StreamChange[]>('POST', '/streams/apply', { query, json: { streams } }),
    export: (names?: string[]) => http.json<StreamExport>('GET', '/streams/export', { query: { names } }),

    /** The newest first. */
    history: (name: string) => http.json<StreamRelease[]>('GET', path`/streams/deployments/history/${name}`),
    /** YAML. Version 0 is the release in force. */
    manifest: (name: string, version = 0) =>
      http.text('GET', path`/streams/deployments/manifest/${name}/${version}`),
    info: (name: string) => http.json<StreamInfo>('GET', path`/streams/info/${name}`),
    /** A stage's rates, backlog and delay over the last hour. */
    metrics: (name: string, label: string) =>
      http.json<StageHistory>('GET', path`/streams/metrics/${name}/${label}`),
    /** Runs messages through the stages that have no effects outside, and changes nothing. */
    preview: (json: PreviewRequest, signal?: AbortSignal) =>
      http.json<StagePreview[]>('POST', '/streams/preview', { json, signal }),
    /** Of every deployed stream. */
    overview: () => http.json<StreamInfo[]>('GET', '/streams/info'),
    runtimeApps: () => http.all<AppStatus>('/runtime/apps', 'appStatus'),

    /** By deployment id. */
    async logs(name: string, { label, lines }: { label?: string; lines?: number } = {}) {
      const from = label === undefined ? path`/streams/logs/${name}` : path`/streams/logs/${name}/${label}`;
      return (await http.json<{ logs: Record<string, string> }>('GET', from, { query: { lines } })).logs;
    },
    /** Goes on through restarts and updates, until the signal aborts or the stream is destroyed. */
    followLogs: (
      name: string,
      { signal, ...query }: { label?: string; lines?: number; signal?: AbortSignal } = {},
    ) => http.events<LogEvent>(path`/streams/follow/${name}`, { query, signal }),
    /** A sample of what the stage sends from now on. */
    tap: (
      name: string,
      label: string,
      { signal, ...query }: { filter?: string; limit?: number; signal?: AbortSignal } = {},
    ) => http.events<TapEvent>(path`/streams/tap/${name}/${label}`, { query, signal }),
    /** Writes a message to the stage's output, as if the stage had sent it. */
    send: (name: string, label: string, message: TestMessage) =>
      http.send('POST', path`/streams/messages/${name}/${label}`, { json: message }),
  };
}

export function deadLettersClient(http: Http) {
  const count = async (to: string, json: DeadLetterSelection) =>
    (await http.json<{ count: number }>('POST', to, { json })).count;
  return {
    /** One page, by stage and then oldest first. Long payloads are cut short. */
    async list(stream: string, query: { label?: string; cause?: string; page?: number; size?: number } = {}) {
      const from = path`/streams/dead-letters/${stream}`;
      const { _embedded, page } = await http.json<Page<'deadLetter', DeadLetter>>('GET', from, { query });
      return { letters: _embedded?.deadLetterResourceList ?? [], total: page.totalElements };
    },
    causes: (stream: string, query: { label?: string } = {}) =>
      http.json<DeadLetterCauses>('GET', path`/streams/dead-letters/${stream}/causes`, { query }),
    get: (stream: string, id: string) =>
      http.json<DeadLetter>('GET', path`/streams/dead-letters/${stream}/${id}`),
    /** Returns how many were sent again. */
    replay: (stream: string, selection: DeadLetterReplay = {}) =>
      count(path`/streams/dead-letters/${stream}/replay`, selection),
    purge: (stream: string, selection: DeadLetterSelection = {}) =>
      count(path`/streams/dead-letters/${stream}/purge`, selection),
  };
}
