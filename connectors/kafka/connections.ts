import { setMaxListeners } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import kafkajs, { type Admin, type Broker, type Cluster, type ISocketFactoryArgs, type Kafka } from 'kafkajs';
import { describeError, DiagnosticError } from '../../core/diagnostic.ts';
import { closedError, KafkaError, notYet, type ProtocolFailure, UnreachableError } from './errors.ts';
import { wholeResponses } from './framing.ts';
import { patchClient, type PatchOptions } from './kafkajs-patches.ts';
import { loginRefused, saslOptions } from './sasl.ts';
import { type Address, addressText, type ConnectionSettings } from './settings.ts';

const CONNECT_TIMEOUT_MS = 5000;
export const REQUEST_TIMEOUT_MS = 10_000;
const KEEP_ALIVE_MS = 30_000;
/** kafkajs never forgets a topic, and asks about all of them whenever it meets a new one. */
const MAX_CACHED_TOPICS = 64;
const HUNG_UP =
  'it closed the connection, as it does when it stops, refuses a token, or expects other TLS or SASL settings';
const SASL_ERROR = /^(?:KafkaJSSASLAuthenticationError|UNSUPPORTED_SASL_MECHANISM|SASL_\w+)$/;

/** With the calls that kafkajs's types leave out. */
export type FullBroker = Broker & {
  deleteRecords(request: { topics: object[] }): Promise<unknown>;
  findGroupCoordinator(request: {
    groupId: string;
    coordinatorType: number;
  }): Promise<{ coordinator: { nodeId: number } }>;
  initProducerId(request: object): Promise<{ producerId: string; producerEpoch: number }>;
  addPartitionsToTxn(
    request: object,
  ): Promise<{ errors: { topic: string; partitionErrors: { partition: number; errorCode: number }[] }[] }>;
  endTxn(request: object): Promise<unknown>;
};

/** What all the connections of one client share. */
export interface Endpoints {
  settings: ConnectionSettings;
  /** The seeds and the brokers that were learnt from them. One that fails moves to the end. */
  addresses: Address[];
}

/** A controller that its parent also aborts. Unlike `AbortSignal.any`, it leaves nothing on the parent. */
export function childController(parent: AbortSignal): AbortController {
  const child = new AbortController();
  const abort = (): void => child.abort();
  setMaxListeners(0, parent);
  parent.addEventListener('abort', abort);
  child.signal.addEventListener('abort', () => parent.removeEventListener('abort', abort));
  if (parent.aborted) abort();
  return child;
}

type WrappedError = Error & Partial<ProtocolFailure> & { errors?: Error[]; partitions?: { error: Error }[] };

/** kafkajs wraps an error once for each layer that retries it, and for each list that it is part of. */
function innermost(error: WrappedError): WrappedError {
  if (!error.name.startsWith('KafkaJS')) return error;
  const inner = error.cause ?? error.errors?.[0] ?? error.partitions?.[0]?.error;
  return inner instanceof Error ? innermost(inner) : error;
}

/**
 * A kafkajs client and its sockets, which open on first use. kafkajs can neither cancel a request nor recover from
 * a response that was cut short, so after a connection fails, this object is closed and replaced.
 */
export class Connections {
  readonly kafka: Kafka;
  readonly #endpoints: Endpoints;
  readonly #closing: AbortController;
  readonly #sockets = new Set<Socket>();
  /** Rejects each call that is running. */
  readonly #calls = new Set<(error: Error) => void>();
  readonly #topics = new Set<string>();
  #cluster: Promise<Cluster> | undefined;
  #admin: Promise<Admin> | undefined;
  #hasAnswered = false;
  #isRetired = false;
  #lastAddress: Address;
  #socketFailure: string | undefined;

  constructor(endpoints: Endpoints, signal: AbortSignal, options: PatchOptions = {}) {
    const { settings, addresses } = endpoints;
    this.#endpoints = endpoints;
    this.#lastAddress = addresses[0]!;
    this.#closing = childController(signal);
    this.#closing.signal.addEventListener('abort', () => {
      for (const reject of this.#calls) reject(closedError());
      // With an error, so that kafkajs ends its requests and timers.
      for (const socket of this.#sockets) socket.destroy(closedError());
    });
    this.kafka = new kafkajs.Kafka({
      // kafkajs cannot parse an IPv6 address, so it gets a stand-in that `#openSocket` resolves.
      brokers: addresses.map(({ host, port }) => `${host.replaceAll(':', '%')}:${port}`),
      clientId: settings.clientId,
      sasl: settings.sasl && saslOptions(settings.sasl),
      socketFactory: patchClient((target) => this.#openSocket(target), options),
      connectionTimeout: CONNECT_TIMEOUT_MS,
      // Its request timeouts poll ten times a second, so `run` keeps the time.
      enforceRequestTimeout: false,
      // Just enough to try each address once. Our callers decide on further attempts.
      retry: { retries: addresses.length - 1, initialRetryTime: 1, maxRetryTime: 10 },
      // Every failure reaches a caller, and its log lines can quote credentials.
      logLevel: kafkajs.logLevel.NOTHING,
      logCreator: () => () => {},
    });
  }

  /** True once this object is due to be replaced. Calls that are running may still finish. */
  get isRetired(): boolean {
    return this.#isRetired;
  }

  /** kafkajs's view of the cluster, which it hands out only to a consumer's partition assigner. */
  cluster({ allowAutoTopicCreation = false } = {}): Promise<Cluster> {
    return (this.#cluster ??= (async () => {
      let cluster!: Cluster;
      const capture = (given: { cluster: Cluster }) => {
        cluster = given.cluster;
        return kafkajs.PartitionAssigners.roundRobin(given as never);
      };
      const unused = this.kafka.consumer({
        groupId: 'unused',
        allowAutoTopicCreation,
        partitionAssigners: [capture],
      });
      await unused.connect();
      await cluster.refreshMetadata();
      return cluster;
    })());
  }

  /** The cluster, with this topic among those whose metadata it keeps. */
  async clusterWith(topic: string): Promise<Cluster> {
    if (this.#topics.add(topic).size > MAX_CACHED_TOPICS) this.#isRetired = true;
    const cluster = await this.cluster();
    await cluster.addTargetTopic(topic);
    return cluster;
  }

  async broker(nodeId: number): Promise<FullBroker> {
    return (await this.cluster()).findBroker({ nodeId: String(nodeId) }) as Promise<FullBroker>;
  }

  admin(): Promise<Admin> {
    return (this.#admin ??= (async () => {
      const admin = this.kafka.admin();
      await admin.connect();
      return admin;
    })());
  }

  /** Runs calls to kafkajs within a time limit, and turns its errors into ours. `action` ends "Kafka could not …". */
  run<T>(
    action: string,
    work: (connections: this) => Promise<T>,
    timeoutMs = REQUEST_TIMEOUT_MS,
  ): Promise<T> {
    if (this.#closing.signal.aborted) return Promise.reject(closedError());
    return new Promise<T>((resolve, reject) => {
      const end = (): void => {
        clearTimeout(timer);
        this.#calls.delete(fail);
        if (this.#isRetired && this.#calls.size === 0) this.close();
      };
      const fail = (error: Error): void => {
        if (!(error instanceof KafkaError) || !this.#hasAnswered) this.#isRetired = true;
        reject(error);
        end();
      };
      // The first call may have to wait out each address that does not answer.
      const limitMs =
        timeoutMs + (this.#hasAnswered ? 0 : CONNECT_TIMEOUT_MS * this.#endpoints.addresses.length);
      const timer = setTimeout(
        () => fail(this.#unreachable(`it did not answer within ${limitMs / 1000} s`)),
        limitMs,
      );
      this.#calls.add(fail);
      work(this).then(
        (result) => {
          this.#hasAnswered = true;
          resolve(result);
          end();
        },
        (error: Error) => fail(this.translate(action, error)),
      );
    });
  }

  translate(action: string, thrown: Error): Error {
    const error = innermost(thrown);
    if (error instanceof KafkaError || error instanceof UnreachableError || error instanceof DiagnosticError)
      return error;
    const { sasl } = this.#endpoints.settings;
    const isLoginError = SASL_ERROR.test(error.type ?? error.name);
    // A connection that breaks during the login comes as a login error.
    if (
      /^KafkaJS(?:Connection|LockTimeout)/.test(error.name) ||
      (isLoginError && /connect(?:ion|ed)/i.test(error.message))
    )
      return this.#unreachable(this.#socketFailure ?? error.message);
    // A connection that renews its login can meet this too, so it is not final.
    if (error.type === 'ILLEGAL_SASL_STATE') return this.#unreachable('it did not expect a SASL login');
    if (sasl && isLoginError) return loginRefused(sasl, addressText(this.#lastAddress), error.message);
    if (error.type !== undefined) return new KafkaError(action, error as ProtocolFailure);
    // What is left comes from a view of the cluster that is out of date, which new connections do not have.
    this.#isRetired = true;
    return notYet(action, error.message);
  }

  /** Calls that are running reject. */
  close(): void {
    this.#closing.abort();
  }

  #unreachable(cause: string): UnreachableError {
    return new UnreachableError(`Cannot reach Kafka at ${addressText(this.#lastAddress)}: ${cause}.`);
  }

  #onSocketFailure(address: Address, cause: string): void {
    if (this.#closing.signal.aborted) return;
    this.#lastAddress = address;
    this.#socketFailure = cause;
    const { addresses } = this.#endpoints;
    const at = addresses.findIndex((each) => addressText(each) === addressText(address));
    if (at >= 0) addresses.push(...addresses.splice(at, 1));
  }

  #openSocket({ host, port, onConnect }: ISocketFactoryArgs): Socket {
    if (this.#closing.signal.aborted) throw closedError();
    const address = (this.#lastAddress = { host: host.replaceAll('%', ':'), port });
    const { tls } = this.#endpoints.settings;
    const target = { ...address, onread: wholeResponses() };
    const servername = isIP(address.host) ? undefined : address.host;
    const socket = tls
      ? process.getBuiltinModule('node:tls').connect({ ...target, servername, ...tls }, onConnect)
      : connect(target, onConnect);
    this.#sockets.add(socket);
    socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS);
    socket.on('error', (error) => this.#onSocketFailure(address, describeError(error).trim()));
    socket.on('end', () => this.#onSocketFailure(address, HUNG_UP));
    socket.on('close', () => this.#sockets.delete(socket));
    // A seed that accepts the connection and then says nothing must not keep kafkajs from the next one.
    if (this.#sockets.size === 1 && !this.#hasAnswered) {
      socket.setTimeout(CONNECT_TIMEOUT_MS, () => socket.destroy(new Error('it did not answer')));
      socket.once('data', () => socket.setTimeout(0));
    }
    return socket;
  }
}

/**
 * Connections that are replaced when they fail. A broker serves one request of a connection at a time, so work
 * that waits there, such as a write, takes a pool of its own.
 */
export class ConnectionPool {
  readonly #endpoints: Endpoints;
  readonly #signal: AbortSignal;
  #current: Connections | undefined;

  constructor(endpoints: Endpoints, signal: AbortSignal) {
    this.#endpoints = endpoints;
    this.#signal = signal;
  }

  run<T>(action: string, work: (connections: Connections) => Promise<T>, timeoutMs?: number): Promise<T> {
    if (!this.#current || this.#current.isRetired)
      this.#current = new Connections(this.#endpoints, this.#signal);
    return this.#current.run(action, work, timeoutMs);
  }
}
