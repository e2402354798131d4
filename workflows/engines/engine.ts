// What steps need of the system that runs their SQL. Rows stay in the engine: steps pass them on as queries.
import type { BrokerSettings } from '../../binders/binder.ts';
import type { Logger } from '../../core/logger.ts';
import type { EngineDialect } from '../../dsl/sql.ts';
import type { WriteMode } from '../../dsl/workflow/keys.ts';
import type { Workflow } from '../../dsl/workflow/parse.ts';
import type { Endpoint, Step } from '../../dsl/workflow/step.ts';
import type { QualityRule } from '../../sdk/workflow.ts';
import type { Column, TextRow } from '../columns.ts';
import type { Connections } from '../connections.ts';
import type { BeforeCommit, WorkflowDatabase } from '../databases/database.ts';
import type { Cluster } from '../log/records.ts';
import type { UserModules } from '../user-modules.ts';
import type { Variables } from '../variables.ts';

export type { BeforeCommit };

/** What an engine gets from its job. */
export interface EngineContext {
  project: {
    workflow: Workflow;
    text: string;
    directory: string;
    connections: Connections;
    modules: UserModules;
    options: { log: Logger; broker?: BrokerSettings; memoryBytes?: number; threads?: number };
  };
  /** Identifies the workflow, which has one engine open at a time. */
  owner: string;
  signal: AbortSignal;
  /** Called now and then during long work on a cluster. */
  onProgress: (tasksDone: number, tasks: number) => void;
  /** The job's connection to the database of a source or target. */
  database(endpoint: Endpoint, isSource?: boolean): Promise<WorkflowDatabase>;
}

/** What a step has learnt about its source. If a fast read of a file fails, the step starts again with a slower one. */
export interface ReadState {
  thorough: boolean;
  untidy?: boolean;
  /** Lets a read start before its assumption is verified. The step commits only if the proof holds. */
  assume?: (proof: Promise<boolean>) => void;
  notes: string[];
}

export interface Read {
  step: Step;
  /** The step's source and SQL, with the variables filled in. */
  source: Endpoint;
  sql: string;
  variables: Variables;
  state: ReadState;
}

export interface Write {
  target: Endpoint;
  mode: WriteMode;
  query: string;
  variables: Variables;
  beforeCommit: BeforeCommit;
}

/** One job's use of an engine. */
export interface Engine {
  readonly dialect: EngineDialect;
  readonly cluster?: Cluster;
  /** SQL that numbers a query's rows in their order, perhaps with gaps. */
  readonly rowNumber: string;
  /** The clause, if one is needed, by which `limit` keeps the order of the rows. */
  readonly keepOrder: string;
  /** SQL that gives a value as text: bytes in hexadecimal, and lists and structs as JSON. */
  asText(column: Column): string;
  /** SQL that gives a row as a JSON object. */
  asJson(columns: Column[]): string;

  /** For small results of text and whole numbers. */
  rows(query: string): Promise<TextRow[]>;
  count(query: string): Promise<number>;
  columnsOf(query: string): Promise<Column[]>;
  /** Stores the query's result, and returns a query that reads it. The result lasts until `sweep`. */
  keep(query: string): Promise<string>;
  /** The rows of all the queries, with columns matched by name. A number that would be rounded is an error. */
  unite(queries: string[]): Promise<string>;

  /** Resolves to a query for the step's rows, or to undefined when there are none and their columns are unknown. */
  read(read: Read): Promise<string | undefined>;
  /** Writes all rows or none, and resolves to their number. */
  write(write: Write): Promise<number>;
  /** Runs scripts on the engine's own tables, and resolves to the number of rows changed. */
  execute(step: Step, target: Endpoint, scripts: string[], beforeCommit: BeforeCommit): Promise<number>;
  /** Whether the write that took this receipt was committed, if that can be told. Databases answer for themselves. */
  wasCommitted(receipt: string): Promise<boolean | undefined>;

  /** Cancels whatever an earlier job has left running on the cluster. */
  endSession?(session: string): Promise<void>;
  /** Called after each step. */
  sweep(): Promise<void>;
  close(): Promise<void>;

  /** Present if the engine runs in this process, where every row is within reach. */
  readonly local?: LocalEngine;
}

export interface LocalEngine {
  /** Whether a more careful read may mend the error. If so, it has changed the state to ask for one. */
  canReadAgain(error: unknown, source: Endpoint, state: ReadState): boolean;
  /** Calls a user's rule on each row. Resolves to a query for the values of `rowNumber` in the bad ones. */
  findBadRows(query: string, column: string, rowNumber: string, isBad: QualityRule): Promise<string>;
  /** Adds rows to a table of the log. */
  load(database: WorkflowDatabase, table: string, query: string): Promise<unknown>;
  /** Called when the job has succeeded, for the messages that it read from streams. */
  acknowledge(): Promise<void>;
  /** Gives those messages back to the broker. */
  disconnect(): Promise<void>;
}
