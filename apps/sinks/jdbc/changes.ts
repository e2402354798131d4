// Applies change events: each goes to the table of its name, or to --table-name.
import { type Message, PermanentError } from '../../../sdk/index.ts';
import { type ChangeEvent, refuseSharedTruncation, sameNames } from '../../../connectors/cdc/index.ts';
import { findColumn, type SqlClient, unquoted } from '../../../connectors/sql/index.ts';
import { ChangeStatements } from './change-statements.ts';
import { columnNamed, columnsOf, prepareTable, targetNames } from './replica-table.ts';
import { createsTables, DESCRIBE_AGAIN_MS } from './table.ts';
import type { Conventions } from './values.ts';
import { declarationsOf } from './widen.ts';
import type { Writes } from './writer.ts';

export interface ChangeSettings {
  tableName?: string;
  applyTruncations: boolean;
  keyColumns: string[];
  versionColumn?: string;
  initialize: string;
}

/** Events of one table that have the same key columns. */
interface Group {
  names: string[];
  key: string[];
  events: ChangeEvent[];
}

interface Described {
  statements: ChangeStatements;
  /** The source's column types that the table was compared with. */
  declared: Set<ChangeEvent['columns']>;
  expiresAt: number;
}

export class ChangeWriter {
  readonly #settings: ChangeSettings;
  readonly #conventions: Conventions;
  readonly #keyColumns: string[] | undefined;
  readonly #described = new Map<string, Described>();
  readonly #tableNameOf = sameNames("--table-name='{schema}_{table}'");

  constructor(settings: ChangeSettings, conventions: Conventions) {
    this.#settings = settings;
    this.#conventions = conventions;
    this.#keyColumns = settings.keyColumns.length > 0 ? settings.keyColumns.map(unquoted) : undefined;
  }

  /** Creates and alters the tables first, since that would end MySQL's transaction. */
  async prepare(client: SqlClient, events: ChangeEvent[]): Promise<Writes> {
    const prepared: [ChangeStatements, ChangeEvent[]][] = [];
    for (const group of this.#groupsOf(client, events)) {
      const statements = await this.#statementsFor(client, group);
      if (statements) prepared.push([statements, group.events]);
    }
    const { tableName, applyTruncations } = this.#settings;
    const check = (event: ChangeEvent) =>
      refuseSharedTruncation(event, applyTruncations ? undefined : tableName);
    return {
      engineWithoutTransactions: undefined,
      hasKeys: true,
      stepsOf(messages, reject) {
        const wanted = messages.length < events.length ? new Set<Message>(messages) : undefined;
        return prepared.flatMap(([statements, all]) =>
          statements.stepsOf(wanted ? all.filter(({ message }) => wanted.has(message)) : all, reject, check),
        );
      },
    };
  }

  #groupsOf(client: SqlClient, events: ChangeEvent[]): Group[] {
    const groups: Group[] = [];
    const [namesBySource, latest] = [new Map<string, string[]>(), new Map<string, Group>()];
    for (const event of events) {
      const source = `${event.namespace}.${event.table}`;
      const names =
        namesBySource.get(source) ?? namesBySource.set(source, this.#namesOf(client, event)).get(source)!;
      let group = latest.get(names[0]!);
      const key = this.#keyColumns ?? event.key ?? (event.op === 'truncate' ? (group?.key ?? []) : undefined);
      if (!key)
        throw new PermanentError(
          'The change event does not say which columns are its key. Give --key-columns.',
        );
      if (!group || (group.key !== key && group.key.join() !== key.join())) {
        groups.push((group = { names, key, events: [] }));
        latest.set(names[0]!, group);
      }
      group.events.push(event);
    }
    return groups;
  }

  #namesOf(client: SqlClient, event: ChangeEvent): string[] {
    const { tableName } = this.#settings;
    if (tableName !== undefined) return targetNames(client, tableName, event);
    if (!event.table)
      throw new PermanentError('The change event names no table in its "source". Give --table-name.');
    return targetNames(client, undefined, { ...event, table: this.#tableNameOf(event) });
  }

  async #statementsFor(
    client: SqlClient,
    { names, key, events }: Group,
  ): Promise<ChangeStatements | undefined> {
    const [id, columns] = [JSON.stringify([names[0], key]), columnsOf(events)];
    const known = this.#described.get(id);
    const declarations = declarationsOf(events);
    const isFresh =
      known &&
      performance.now() < known.expiresAt &&
      declarations.every((each) => known.declared.has(each.columns));
    if (isFresh && [...columns.keys()].every((name) => columnNamed(known.statements.table, name)))
      return known.statements;
    const { initialize, versionColumn } = this.#settings;
    const table = await prepareTable(client, {
      names,
      columns,
      declarations,
      key,
      mayAlter: createsTables(initialize),
    });
    if (!table) return undefined;
    const version = versionColumn
      ? findColumn(table.columns, unquoted(versionColumn), `table ${table.name}`)
      : undefined;
    const statements = new ChangeStatements(client.kind, table, key, version, this.#conventions);
    const declared = new Set(declarations.map((each) => each.columns));
    this.#described.set(id, { statements, declared, expiresAt: performance.now() + DESCRIBE_AGAIN_MS });
    return statements;
  }
}
