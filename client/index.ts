// The typed client of the REST API. It needs only `fetch`, so it runs in a browser too.
import { auditClient, secretsClient, tokensClient } from './access.ts';
import { appsClient } from './apps.ts';
import { completionsClient } from './completions.ts';
import { type ClientOptions, Http } from './http.ts';
import { jobsClient } from './jobs.ts';
import type { About, Health } from './schemas/about.ts';
import type { Drafts, Finding } from './schemas/checks.ts';
import { stateClient } from './state.ts';
import { deadLettersClient, streamsClient } from './streams.ts';
import { schedulesClient, tasksClient } from './tasks.ts';
import { workflowsClient } from './workflows.ts';

export type { AuditQuery } from './access.ts';
export type { AppId } from './apps.ts';
export type { Page } from './hal.ts';
export { type ClientOptions, ResponseError } from './http.ts';
export type { About, Health } from './schemas/about.ts';
export type { AuditRecord, NewToken, Role, SecretInfo, TokenInfo } from './schemas/access.ts';
export type { AppDetails, AppOption, AppRegistration } from './schemas/apps.ts';
export type * from './schemas/checks.ts';
export type * from './schemas/diagnosis.ts';
export type * from './schemas/jobs.ts';
export type * from './schemas/runtime.ts';
export type { RewindRequest, StreamRewind } from './schemas/rewind.ts';
export type { StateEntry, StatePage, StateQuery } from './schemas/state.ts';
export type * from './schemas/streams.ts';
export type * from './schemas/tasks.ts';
export type * from './schemas/workflows.ts';

/**
 * Creates a client for a server. Its methods throw `ResponseError` when the server refuses a call.
 *
 * @example
 * ```ts
 * import { createClient } from 'millrace/client';
 *
 * const client = createClient({ url: 'http://localhost:9393', token: process.env.MILLRACE_TOKEN });
 * await client.streams.create({ name: 'ticks', definition: 'time | log' });
 * await client.streams.deploy('ticks');
 * ```
 */
export function createClient(options: ClientOptions) {
  const http = new Http(options);
  return {
    about: () => http.json<About>('GET', '/about'),
    health: () => http.json<Health>('GET', '/health'),
    check: (json: Drafts) => http.json<Finding[]>('POST', '/tools/check', { json }),
    apps: appsClient(http),
    audit: auditClient(http),
    completions: completionsClient(http),
    secrets: secretsClient(http),
    streams: streamsClient(http),
    deadLetters: deadLettersClient(http),
    state: stateClient(http),
    tasks: tasksClient(http),
    jobs: jobsClient(http),
    schedules: schedulesClient(http),
    tokens: tokensClient(http),
    workflows: workflowsClient(http),
  };
}

/** The client that `createClient` returns. */
export type Client = ReturnType<typeof createClient>;
