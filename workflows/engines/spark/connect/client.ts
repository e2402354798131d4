// One session of Spark Connect. Spark has no client for Node, so this makes the five gRPC calls that workflows need.
import { randomUUID } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import {
  Client,
  credentials,
  Metadata,
  type MethodDefinition,
  type ServiceError,
  status,
} from '@grpc/grpc-js';
import { fromJSON, type ServiceDefinition } from '@grpc/proto-loader';
import { tableFromIPC } from '@uwdata/flechette';
import { redactor } from '../../../../core/secrets.ts';
import type { TextRow } from '../../../columns.ts';
import { problem, SqlError } from '../../../problem.ts';
import protocol from './protocol.json' with { type: 'json' };
import { describeSparkAddress, type SparkAddress } from './url.ts';

/** A `Relation` or a `Command` of protocol.json. */
export type Message = Record<string, unknown>;

interface Response {
  arrowBatch?: { data: Uint8Array };
  executionProgress?: { stages?: { numTasks?: number; numCompletedTasks?: number }[] };
  checkpointCommandResult?: { relation: Message };
  observedMetrics?: { values?: { long: number }[] }[];
}

export interface Result {
  rows: TextRow[];
  /** Of a checkpoint: the relation that reads it. */
  relation?: Message;
  /** The value of the plan's observed metric, if it has one. */
  observed?: number;
}

const SERVICE = fromJSON(protocol as Parameters<typeof fromJSON>[0], { longs: Number })[
  'spark.connect.SparkConnectService'
] as ServiceDefinition;
const CALL_TIMEOUT_MS = 60_000;
const RELEASE_TIMEOUT_MS = 5000;
const CHANNEL_OPTIONS = {
  'grpc.max_receive_message_length': 128 * 1024 ** 2,
  // Finds out that the server has vanished. A gRPC server hangs up on a client that pings more often than every 5 minutes.
  'grpc.keepalive_time_ms': 330_000,
};

export class SparkClient {
  readonly address: SparkAddress;
  readonly sessionId = randomUUID();
  /** Called now and then while a plan runs. */
  readonly #onProgress: (tasksDone: number, tasks: number) => void;
  readonly #secrets: string[];
  readonly #channel: Client;
  readonly #metadata = new Metadata();
  /** Sent back with each call, which Spark then refuses if it has restarted and so lost the session's state. */
  #serverSessionId: string | undefined;

  constructor(address: SparkAddress, onProgress: (tasksDone: number, tasks: number) => void = () => {}) {
    const { host, port, usesTls, token, headers } = address;
    this.address = address;
    this.#onProgress = onProgress;
    this.#secrets = [token ?? '', ...Object.values(headers)];
    // Node's own context trusts the same authorities as every other connection of Millrace.
    const security = usesTls
      ? credentials.createFromSecureContext(createSecureContext())
      : credentials.createInsecure();
    this.#channel = new Client(`dns:${host}:${port}`, security, {
      ...CHANNEL_OPTIONS,
      // A proxy from the environment must not see a token.
      'grpc.enable_http_proxy': Number(usesTls),
    });
    for (const [name, value] of Object.entries(headers)) this.#metadata.set(name, value);
    if (token) this.#metadata.set('authorization', `Bearer ${token}`);
  }

  /** Masks this value in Spark's errors. */
  addSecret(secret = ''): void {
    this.#secrets.push(secret);
  }

  #request(name: string, fields: Message) {
    const { path, requestSerialize, responseDeserialize } = SERVICE[name] as MethodDefinition<object, object>;
    const message = {
      sessionId: this.sessionId,
      clientObservedServerSideSessionId: this.#serverSessionId,
      userContext: { userId: this.address.userId },
      clientType: 'millrace',
      ...fields,
    };
    return [path, requestSerialize, responseDeserialize, message, this.#metadata] as const;
  }

  /** The innermost cause of an error, which Spark's message often leaves out. Its id is a field of the trailer. */
  async #causeOf({ code, metadata }: ServiceError): Promise<string | undefined> {
    const trailer = metadata.get('grpc-status-details-bin')[0]?.toString('latin1') ?? '';
    const [, errorId] = /errorId..([\da-f-]{36})/s.exec(trailer) ?? [];
    if (code !== status.INTERNAL || !errorId) return undefined;
    const details = this.#call<{ errors?: { message?: string }[] }>(
      'FetchErrorDetails',
      { errorId },
      RELEASE_TIMEOUT_MS,
    );
    return (await details.catch(() => undefined))?.errors?.slice(1).at(-1)?.message;
  }

  #errorOf({ code, details: raw }: ServiceError, cause = ''): Error {
    const redact = redactor(this.#secrets);
    const details = redact(raw);
    const server = describeSparkAddress(this.address);
    if (code === status.UNAUTHENTICATED || code === status.PERMISSION_DENIED) {
      const remedy = 'Give its token with ;token= in the URL, or in SPARK_CONNECT_AUTHENTICATE_TOKEN.';
      return problem('engine-refused', `Spark at ${server} refuses the login: ${details}.`, remedy);
    }
    if (code === status.INTERNAL && !details.includes('RST_STREAM'))
      return sqlErrorOf(details, redact(cause));
    const remedy = /certificate/i.test(details)
      ? 'For a private authority, set NODE_EXTRA_CA_CERTS.'
      : `Check that Spark Connect runs there, ${this.address.usesTls ? 'with' : 'without'} TLS.`;
    const reason = details.replace(/\.? Resolution note:.*/s, '').trim();
    return problem('engine-unavailable', `Spark at ${server} does not answer: ${reason}.`, remedy);
  }

  #call<Answer>(name: string, fields: Message, timeoutMs: number, signal?: AbortSignal): Promise<Answer> {
    signal?.throwIfAborted();
    return new Promise((resolve, reject) => {
      const cancel = () => call.cancel();
      const call = this.#channel.makeUnaryRequest(
        ...this.#request(name, fields),
        { deadline: Date.now() + timeoutMs },
        (error, answer) => {
          signal?.removeEventListener('abort', cancel);
          if (error) reject(signal?.aborted ? (signal.reason as Error) : this.#errorOf(error));
          else resolve(answer as Answer);
        },
      );
      signal?.addEventListener('abort', cancel);
    });
  }

  async #config(operation: Message, signal?: AbortSignal) {
    const answer = await this.#call<{ serverSideSessionId?: string; pairs?: { value?: string }[] }>(
      'Config',
      { operation },
      CALL_TIMEOUT_MS,
      signal,
    );
    this.#serverSessionId ??= answer.serverSideSessionId;
    return (answer.pairs ?? []).map(({ value }) => value);
  }

  /** Sets options of the session. Undefined removes one. */
  async configure(options: Record<string, string | undefined>, signal?: AbortSignal): Promise<void> {
    const pairs = Object.entries(options).map(([key, value]) => ({ key, value }));
    const keys = pairs.filter(({ value }) => value === undefined).map(({ key }) => key);
    if (keys.length > 0) await this.#config({ unset: { keys } }, signal);
    if (keys.length < pairs.length)
      await this.#config({ set: { pairs: pairs.filter(({ value }) => value !== undefined) } }, signal);
  }

  options(keys: string[], signal?: AbortSignal): Promise<(string | undefined)[]> {
    return this.#config({ getOption: { keys } }, signal);
  }

  /** Runs a relation or a command to its end. The signal ends only the call, and `interrupt` ends the work. */
  async execute(plan: { root: Message } | { command: Message }, signal?: AbortSignal): Promise<Result> {
    signal?.throwIfAborted();
    const call = this.#channel.makeServerStreamRequest(...this.#request('ExecutePlan', { plan }));
    const cancel = () => call.cancel();
    signal?.addEventListener('abort', cancel);
    const batches: Uint8Array[] = [];
    const result: Result = { rows: [] };
    try {
      for await (const response of call as AsyncIterable<Response>) {
        if (response.arrowBatch) batches.push(response.arrowBatch.data);
        result.relation ??= response.checkpointCommandResult?.relation;
        result.observed ??= response.observedMetrics?.[0]?.values?.[0]?.long;
        const stages = response.executionProgress?.stages ?? [];
        const sum = (field: keyof (typeof stages)[0]) =>
          stages.reduce((total, stage) => total + (stage[field] ?? 0), 0);
        if (stages.length > 0) this.#onProgress(sum('numCompletedTasks'), sum('numTasks'));
      }
    } catch (error) {
      signal?.throwIfAborted();
      throw this.#errorOf(error as ServiceError, await this.#causeOf(error as ServiceError));
    } finally {
      signal?.removeEventListener('abort', cancel);
    }
    result.rows = batches.flatMap(rowsOf);
    return result;
  }

  /** Cancels a session's work. Resolves to whether anything was still running. */
  async interrupt(sessionId: string = this.sessionId): Promise<boolean> {
    const fields = { sessionId, interruptType: 'INTERRUPT_TYPE_ALL' };
    const { interruptedIds = [] } = await this.#call<{ interruptedIds?: string[] }>(
      'Interrupt',
      fields,
      RELEASE_TIMEOUT_MS,
    );
    return interruptedIds.length > 0;
  }

  /** Ends a session, and frees what it holds. */
  async release(sessionId: string = this.sessionId): Promise<void> {
    await this.#call('ReleaseSession', { sessionId }, RELEASE_TIMEOUT_MS);
  }

  close(): void {
    this.#channel.close();
  }
}

/** Each batch is an Arrow stream of its own. */
function rowsOf(batch: Uint8Array): TextRow[] {
  const table = tableFromIPC(new Uint8Array(batch), { useBigInt: true });
  return Array.from({ length: table.numRows }, (_, row) =>
    table.children.map((column) => {
      const value = column.at(row) as string | number | bigint | boolean | null;
      return value === null ? null : String(value);
    }),
  );
}

/** Spark goes on to quote the SQL, its plan and a stack trace. */
function sqlErrorOf(details: string, cause: string): SqlError {
  const [message = '', inner = ''] = [details, cause].map((text) =>
    text
      .split(/;? ?(?:SQLSTATE: \w+|\n+== SQL|\n\s+at |; line \d+ pos)/)[0]!
      .replace(/^\[USER_RAISED_EXCEPTION\] /, '')
      .trim(),
  );
  const [, line] = /(?:; line|== SQL \(line) (\d+)/.exec(details) ?? [];
  return new SqlError(
    message.includes(inner) ? message : `${message} ${inner}`,
    line ? Number(line) : undefined,
  );
}
