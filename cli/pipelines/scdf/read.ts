// Reads a Spring Cloud Data Flow server. It only ever sends GET.
import { parseAllDocuments } from 'yaml';
import * as z from 'zod';
import { Http, path, ResponseError } from '../../../client/http.ts';
import { appType } from '../../../client/schemas/apps.ts';
import { DiagnosticError, describeError } from '../../../core/diagnostic.ts';
import { UsageError } from '../../exit.ts';

const REQUEST_TIMEOUT_MS = 60_000;

const values = z
  .record(z.string(), z.coerce.string())
  .nullish()
  .transform((given) => given ?? {});
const definition = z.object({
  name: z.string(),
  dslText: z.string(),
  description: z.string().nullish(),
  status: z.string().nullish(),
  composedTaskElement: z.boolean().optional(),
});
const features = z.object({
  featureInfo: z.object({
    streamsEnabled: z.boolean(),
    tasksEnabled: z.boolean(),
    schedulesEnabled: z.boolean(),
  }),
});
const registration = z.object({
  name: z.string(),
  type: appType,
  uri: z.string(),
  metaDataUri: z.string().nullish(),
  version: z.string(),
  /** Since SCDF 2.11. Earlier releases run only Boot 2. */
  bootVersion: z.coerce.string().nullish(),
  defaultVersion: z.boolean(),
});
const deployment = z.object({ deploymentProperties: z.string().nullish() });
const deployedApp = z.object({
  metadata: z.object({ name: z.string() }),
  spec: z.object({ applicationProperties: values }),
});
const executions = z.object({
  _embedded: z
    .object({ taskExecutionResourceList: z.array(z.object({ deploymentProperties: values })) })
    .optional(),
});
const platform = z.object({ name: z.string() });
const schedule = z.object({
  scheduleName: z.string(),
  taskDefinitionName: z.string(),
  scheduleProperties: values,
});

type Values = Record<string, string>;
export type ScdfApp = z.infer<typeof registration>;

export interface ScdfStream extends z.infer<typeof definition> {
  isDeployed: boolean;
  /** By label: the version and the deployer's properties of its last release. */
  release: Record<string, Values>;
  /** By label: all that a running app was given. The definition leaves some of that out. */
  running: Record<string, Values>;
}

export interface ScdfTask extends z.infer<typeof definition> {
  /** Those of its last launch, which SCDF uses again for the next. */
  properties: Values;
  schedules: z.infer<typeof schedule>[];
}

export interface Scdf {
  apps: ScdfApp[];
  streams: ScdfStream[];
  tasks: ScdfTask[];
}

function connect(url: string): Http {
  const parsed = URL.parse(url);
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password) {
    const remedy =
      'Write it like http://scdf:9393. Set SCDF_TOKEN, or SCDF_USERNAME and SCDF_PASSWORD, to log in.';
    throw new UsageError("SCDF's URL must start with http:// or https:// and hold no password.", remedy);
  }
  const { SCDF_TOKEN: token, SCDF_USERNAME: user, SCDF_PASSWORD: password = '' } = process.env;
  return new Http({
    url: parsed.origin + parsed.pathname.replace(/\/dashboard(\/.*)?$/, ''),
    token,
    fetch(target, init) {
      const headers = new Headers(init?.headers);
      // SCDF sends a client that does not ask for JSON to its login page.
      headers.set('accept', 'application/json');
      if (user)
        headers.set('authorization', `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`);
      return fetch(target, { headers, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    },
  });
}

async function runningApps(http: Http, name: string): Promise<ScdfStream['running']> {
  const text = await (await http.request('GET', path`/streams/deployments/manifest/${name}/0`)).text();
  // Some releases send the YAML as a JSON string.
  const yaml = /^"(?!apiVersion":)/.test(text) ? z.string().parse(JSON.parse(text)) : text;
  const apps = parseAllDocuments(yaml, { schema: 'failsafe' }).flatMap((each) => each.toJS() || []);
  return Object.fromEntries(
    z
      .array(deployedApp)
      .parse(apps)
      .map(({ metadata, spec }) => [metadata.name, spec.applicationProperties]),
  );
}

async function readStreams(http: Http): Promise<ScdfStream[]> {
  const streams: ScdfStream[] = [];
  for (const found of z.array(definition).parse(await http.all('/streams/definitions', 'streamDefinition'))) {
    const query = { 'reuse-deployment-properties': true };
    const last = deployment.parse(
      await http.json('GET', path`/streams/deployments/${found.name}`, { query }),
    );
    streams.push({
      ...found,
      isDeployed: !['undeployed', 'unknown'].includes(found.status ?? 'unknown'),
      release: z.record(z.string(), values).parse(JSON.parse(last.deploymentProperties || '{}')),
      running: last.deploymentProperties ? await runningApps(http, found.name) : {},
    });
  }
  return streams;
}

async function readSchedules(http: Http): Promise<ScdfTask['schedules']> {
  const schedules: unknown[] = [];
  const platforms = await http.all('/tasks/platforms', 'launcher', { schedulesEnabled: true });
  for (const { name } of z.array(platform).parse(platforms))
    schedules.push(...(await http.all('/tasks/schedules', 'scheduleInfo', { platform: name })));
  return z.array(schedule).parse(schedules);
}

async function readTasks(http: Http, schedules: ScdfTask['schedules']): Promise<ScdfTask[]> {
  const tasks: ScdfTask[] = [];
  for (const found of z.array(definition).parse(await http.all('/tasks/definitions', 'taskDefinition'))) {
    if (found.composedTaskElement) continue;
    const query = { name: found.name, size: 1 };
    const { _embedded } = executions.parse(await http.json('GET', '/tasks/executions', { query }));
    tasks.push({
      ...found,
      properties: _embedded?.taskExecutionResourceList[0]?.deploymentProperties ?? {},
      schedules: schedules.filter(({ taskDefinitionName }) => taskDefinitionName === found.name),
    });
  }
  return tasks;
}

async function readAll(http: Http): Promise<Scdf> {
  const { streamsEnabled, tasksEnabled, schedulesEnabled } = features.parse(
    await http.json('GET', '/about'),
  ).featureInfo;
  return {
    apps: z.array(registration).parse(await http.all('/apps', 'appRegistration')),
    streams: streamsEnabled ? await readStreams(http) : [],
    tasks: tasksEnabled ? await readTasks(http, schedulesEnabled ? await readSchedules(http) : []) : [],
  };
}

function explain(error: unknown): [message: string, remedy: string] {
  const checkUrl = 'Give the URL that /streams/definitions is under.';
  if (error instanceof ResponseError) {
    const login = 'Set SCDF_TOKEN, or SCDF_USERNAME and SCDF_PASSWORD.';
    return [`SCDF refused a request: ${error.message}`, [401, 403].includes(error.status) ? login : checkUrl];
  }
  if (error instanceof DiagnosticError)
    return [`No answer from SCDF: ${describeError(error.cause)}.`, checkUrl];
  return ["The answer does not have the shape of SCDF's.", checkUrl];
}

export async function readScdf(url: string): Promise<Scdf> {
  return readAll(connect(url)).catch((error: unknown) => {
    const [message, remedy] = explain(error);
    throw new DiagnosticError({ code: 'import-failed', message, remedy });
  });
}
