// What the steps of one job share: the engine, the variables, and the connections that they have opened.
import type { Endpoint } from '../dsl/workflow/step.ts';
import { describeError, DiagnosticError } from '../core/diagnostic.ts';
import { describeSqlAddress } from '../connectors/sql/url.ts';
import { addressOf } from './connections.ts';
import type { WorkflowDatabase } from './databases/database.ts';
import { openDatabase } from './databases/open.ts';
import type { Engine, EngineContext } from './engines/engine.ts';
import type { Project } from './project.ts';
import type { Variables } from './variables.ts';

export class Session {
  readonly project: Project;
  readonly variables: Variables;
  readonly signal: AbortSignal;
  /** Set by the step that runs. */
  onProgress: EngineContext['onProgress'] | undefined;
  readonly #databases = new Map<string, WorkflowDatabase>();
  readonly #disconnect = () => void this.disconnect();
  #engine: Engine | undefined;

  constructor(project: Project, variables: Variables, signal: AbortSignal) {
    this.project = project;
    this.variables = variables;
    this.signal = signal;
    signal.addEventListener('abort', this.#disconnect);
  }

  /** `owner` identifies the workflow, which has one engine open at a time. */
  async openEngine(owner: string): Promise<void> {
    const { project, signal } = this;
    this.#engine = await project.engine.open({
      project,
      owner,
      signal,
      database: (endpoint, isSource) => this.database(endpoint, isSource),
      onProgress: (done, total) => this.onProgress?.(done, total),
    });
  }

  get engine(): Engine {
    return this.#engine!;
  }

  async database(endpoint: Endpoint, isSource = false): Promise<WorkflowDatabase> {
    const address = addressOf(endpoint, this.project.connections);
    const key = JSON.stringify(address);
    try {
      if (!this.#databases.has(key))
        this.#databases.set(key, await openDatabase(address, this.project.workflow.timeZone, isSource));
    } catch (error) {
      if (error instanceof DiagnosticError) throw error;
      throw new Error(`Cannot open ${describeSqlAddress(address)}: ${describeError(error)}`, {
        cause: error,
      });
    }
    this.signal.throwIfAborted();
    return this.#databases.get(key)!;
  }

  /** Closes the connections, which rolls back open transactions. A later step connects again. */
  async disconnect(): Promise<void> {
    const opened = [...this.#databases.values()];
    this.#databases.clear();
    await Promise.allSettled([
      ...opened.map((database) => database.close()),
      this.#engine?.local?.disconnect(),
    ]);
  }

  async close(): Promise<void> {
    this.signal.removeEventListener('abort', this.#disconnect);
    await this.disconnect();
    await this.#engine?.close();
  }
}
