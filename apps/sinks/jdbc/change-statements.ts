// Builds the statements that apply change events to one table. Values are always bound, and never part of the SQL.
import { type JsonObject, PermanentError, type SinkBatch, stringifyJson } from '../../../sdk/index.ts';
import type { ChangeEvent } from '../../../connectors/cdc/index.ts';
import {
  type Column,
  type ColumnType,
  placeholder,
  quoteIdentifier,
  type Row,
  type SqlKind,
  type SqlValue,
  type Statement,
  UTC,
  valueFitter,
} from '../../../connectors/sql/index.ts';
import { plainValue, refuseOtherKind } from './documents.ts';
import { insertStatements } from './insert.ts';
import { columnNamed, type ReplicaTable } from './replica-table.ts';
import { type Conventions, valueConverter } from './values.ts';
import type { Step } from './writer.ts';

const DELETES_PER_STATEMENT = 64;

type Convert = (value: unknown, event: ChangeEvent) => SqlValue;

/** The columns that some rows have. */
interface Shape {
  names: string[];
  columns: Column[];
  converters: Convert[];
  /** The indexes in `columns` of the key, and of the version or -1. */
  keys: number[];
  version: number;
  inserts: (rows: Row[]) => Statement[];
}

interface Values {
  shape: Shape;
  row: Row;
}

/** A SQL database's JSON arrives as its text, which tells the document `null` from no value. */
function converterOf(
  column: Column,
  { isManaged }: ReplicaTable,
  isKey: boolean,
  usual: Conventions,
): Convert {
  const { element, kind, bits, storesDoubles } = column.type;
  // An instant gets a column without a zone in MySQL. That holds UTC, unless the URL names a zone.
  const holdsUtc = isManaged && kind === 'timestamp' && !usual.zone.isChosen;
  const conventions = holdsUtc ? { ...usual, zone: { zone: UTC, isChosen: true } } : usual;
  const isArray = ({ columns }: ChangeEvent) =>
    columns?.some(([name, type]) => name === column.name && type.endsWith('[]'));
  const sameFloat = bits === 32 ? /^(real|float)$/ : /^double( precision)?$/;
  const isSameFloat = ({ columns }: ChangeEvent) =>
    columns?.some(([name, type]) => name === column.name && sameFloat.test(type));
  const asText = {
    ...column,
    type: { ...column.type, element: { kind: 'text', name: 'text' } as ColumnType },
  };
  const convert = valueConverter(element?.kind === 'json' ? asText : column, conventions);
  const fit = valueFitter(column, conventions.zone);
  return (given, event) => {
    if (given === null) return null;
    const isDocument = event.connector === 'mongodb';
    if (isDocument && isManaged) refuseOtherKind(column, isKey, given, event);
    // An array that no list can express arrives as PostgreSQL's text for it, which is no JSON.
    if (kind === 'json' && !isDocument && typeof given === 'string' && !isArray(event)) return fit(given);
    if (kind === 'other' && given === '') return given;
    // Databases differ in the digits that they write for a float, and each reads them all back exactly.
    if (kind === 'float' && !storesDoubles && typeof given !== 'string' && isSameFloat(event))
      return stringifyJson(given);
    const value = convert(kind === 'json' ? given : plainValue(given, event));
    if (value !== undefined) return value;
    throw new PermanentError(
      `The column "${column.name}" of type ${column.type.name} cannot hold empty text.`,
    );
  };
}

/** MySQL would compare a number that is bound as text as a double. */
function operand(kind: SqlKind, { type }: Column, bound: string): string {
  if (kind !== 'mysql') return bound;
  if (type.kind === 'integer' || type.kind === 'decimal')
    return `cast(${bound} as decimal(65,${type.scale ?? 0}))`;
  if (type.kind === 'bits') return `cast(conv(hex(${bound}), 16, 10) as unsigned)`;
  return type.name === 'float' ? `cast(${bound} as float)` : bound;
}

/** For a table without a key. Some types have no equality, and a collation may take different text for equal. */
function isIdentical(kind: SqlKind, column: Column, bound: string): string {
  const [name, { type }] = [quoteIdentifier(column.name, kind), column];
  if (kind === 'postgres') {
    if (type.kind === 'decimal' && type.scale !== undefined) return `${name} = ${bound}`;
    return `${name}::text = (case when false then ${name} else ${bound} end)::text`;
  }
  if (kind === 'mysql' && type.kind === 'json' && type.storesDoubles)
    return `${name} = cast(${bound} as json)`;
  if (kind === 'mysql' && (type.kind === 'text' || type.kind === 'json'))
    return `cast(convert(${name} using utf8mb4) as binary) = cast(${bound} as binary)`;
  return `${name} = ${operand(kind, column, bound)}`;
}

export class ChangeStatements {
  readonly table: ReplicaTable;
  readonly #kind: SqlKind;
  readonly #key: string[];
  readonly #version: Column | undefined;
  readonly #conventions: Conventions;
  readonly #shapes = new Map<string, Shape>();
  #last: { fields: string[]; shape: Shape } | undefined;

  constructor(
    kind: SqlKind,
    table: ReplicaTable,
    key: string[],
    version: Column | undefined,
    conventions: Conventions,
  ) {
    this.table = table;
    this.#kind = kind;
    this.#key = key;
    this.#version = version;
    this.#conventions = conventions;
  }

  /** Only the last state of each row is written, so that a batch takes few statements. `check` may refuse a truncation. */
  stepsOf(
    events: ChangeEvent[],
    reject: SinkBatch['reject'],
    check: (truncation: ChangeEvent) => void,
  ): Step[] {
    let steps: Step[] = [];
    const deletes = new Map<string | symbol, Values>();
    const writes = new Map<string | symbol, Values & { event: ChangeEvent }>();
    const flush = () => {
      steps = steps.concat(this.#deletes([...deletes.values()]), this.#writes([...writes.values()]));
      deletes.clear();
      writes.clear();
    };
    for (let event of events) {
      try {
        if (event.op === 'truncate') {
          check(event);
          flush();
          // TRUNCATE would end MySQL's transaction, and PostgreSQL refuses it for a table that another refers to.
          steps = [{ sql: `delete from ${this.table.name}` }];
        } else if (this.#key.length === 0) {
          const [old, row] = this.#withoutKey(event);
          if (old) flush();
          if (old) steps.push(this.#deleteOne(old));
          if (row) writes.set(Symbol(), { ...row, event });
        } else {
          let values = this.#valuesOf(event.row, event);
          const id = this.#idOf(values);
          // The database compares the versions, so it must see each.
          if (this.#version && (writes.has(id) || deletes.has(id))) flush();
          const earlier = writes.get(id)?.event;
          if (event.isPartial && earlier) {
            event = { ...event, row: { ...earlier.row, ...event.row }, isPartial: earlier.isPartial };
            values = this.#valuesOf(event.row, event);
          }
          writes.delete(id);
          if (event.op === 'delete') deletes.set(id, values);
          else writes.set(id, { shape: values.shape, row: values.row, event });
        }
      } catch (error) {
        if (!(error instanceof PermanentError)) throw error;
        reject(event.message, error);
      }
    }
    flush();
    return steps;
  }

  /** The row to remove and the row to add. */
  #withoutKey(event: ChangeEvent): (Values | undefined)[] {
    const { op, row, before } = event;
    if (op === 'delete') return [this.#valuesOf(row, event), undefined];
    return [
      before && this.#valuesOf(before, event),
      this.#valuesOf(event.isPartial ? { ...before, ...row } : row, event),
    ];
  }

  #idOf({ shape, row }: Values): string {
    const parts = shape.keys.map((at, index) => {
      const value = row[at];
      if (value === undefined || value === null)
        throw new PermanentError(`The change event has no value for the key column "${this.#key[index]}".`);
      return value instanceof Uint8Array ? Buffer.from(value).toString('hex') : String(value);
    });
    return parts.length === 1 ? parts[0]! : JSON.stringify(parts);
  }

  #valuesOf(given: JsonObject, event: ChangeEvent): Values {
    const fields = Object.keys(given);
    const last = this.#last;
    const isLikeLast =
      last?.fields.length === fields.length && last.fields.every((name, at) => name === fields[at]);
    const shape = isLikeLast ? last.shape : this.#shapeOf(fields);
    if (!isLikeLast) this.#last = { fields, shape };
    const row = shape.names.map((name, at) => shape.converters[at]!(given[name], event));
    if (
      event.connector !== 'mongodb' ||
      event.op === 'delete' ||
      shape.columns.length === this.table.columns.length
    )
      return { shape, row };
    // A document is always whole, so a field that it lacks has been removed.
    const absent = this.table.columns.filter(
      (column) => !shape.columns.includes(column) && !this.table.generated.includes(column.name),
    );
    const whole = this.#shapeOf([...shape.names, ...absent.map(({ name }) => name)]);
    return { shape: whole, row: [...row, ...absent.map(() => null)] };
  }

  #shapeOf(fields: string[]): Shape {
    const id = JSON.stringify(fields);
    const known = this.#shapes.get(id);
    if (known) return known;
    const { table } = this;
    // A field that the table lacks is null in every row, or it would have been added or refused.
    const names = fields.filter((name) => {
      const column = columnNamed(table, name);
      return column && !table.generated.includes(column.name);
    });
    const columns = names.map((name) => columnNamed(table, name)!);
    if (columns.length === 0) throw new PermanentError('The row of the change event is empty.');
    const twin = columns.findIndex((column, at) => columns.indexOf(column) < at);
    if (twin >= 0)
      throw new PermanentError(
        `Both "${names[columns.indexOf(columns[twin]!)]}" and "${names[twin]}" would go to the column "${columns[twin]!.name}". Rename one of them.`,
      );
    const keys = this.#key.map((name) => columns.indexOf(columnNamed(table, name)!));
    const version = columns.indexOf(this.#version!);
    const target = { ...table, columns, keys, version: version < 0 ? undefined : version, isReplica: true };
    const converters = columns.map((column, at) =>
      converterOf(column, table, keys.includes(at), this.#conventions),
    );
    const shape = {
      names,
      columns,
      converters,
      keys,
      version,
      inserts: insertStatements(this.#kind, target),
    };
    this.#shapes.set(id, shape);
    return shape;
  }

  /** A statement, whose text calls `bind` for each value in the order in which they appear. */
  #statement(write: (bind: (value: SqlValue | undefined) => string) => string): Statement {
    const values: SqlValue[] = [];
    return { sql: write((value) => placeholder(this.#kind, values.push(value ?? null))), values };
  }

  /** Matches the row with this key, unless its version is newer. */
  #matching(
    { shape, row }: Values,
    bind: (value: SqlValue | undefined) => string,
    checksVersion = true,
  ): string {
    const name = (at: number) => quoteIdentifier(shape.columns[at]!.name, this.#kind);
    const value = (at: number) => operand(this.#kind, shape.columns[at]!, bind(row[at]));
    const terms = shape.keys.map((at) => `${name(at)} = ${value(at)}`);
    const { version } = shape;
    if (checksVersion && (row[version] ?? null) !== null)
      terms.push(`coalesce(${name(version)} <= ${value(version)}, true)`);
    return terms.join(' and ');
  }

  #deletes(all: Values[]): Statement[] {
    const statements: Statement[] = [];
    for (let at = 0; at < all.length; at += DELETES_PER_STATEMENT) {
      const some = all.slice(at, at + DELETES_PER_STATEMENT);
      statements.push(
        this.#statement(
          (bind) =>
            `delete from ${this.table.name} where ${some.map((each) => this.#matching(each, bind)).join(' or ')}`,
        ),
      );
    }
    return statements;
  }

  /** Of several equal rows, only one is meant. */
  #deleteOne({ shape, row }: Values): Statement {
    const [kind, { name }] = [this.#kind, this.table];
    return this.#statement((bind) => {
      const terms = shape.columns.map((column, at) =>
        row[at] === null
          ? `${quoteIdentifier(column.name, kind)} is null`
          : isIdentical(kind, column, bind(row[at])),
      );
      const first = `where ${terms.join(' and ')} limit 1`;
      if (kind === 'mysql') return `delete from ${name} ${first}`;
      const place = kind === 'postgres' ? 'tableoid, ctid' : 'rowid';
      return `delete from ${name} where (${place}) = (select ${place} from ${name} ${first})`;
    });
  }

  #writes(all: (Values & { event: ChangeEvent })[]): Step[] {
    const whole = new Map<Shape, Row[]>();
    const updates: Step[] = [];
    for (const values of all) {
      if (values.event.isPartial && this.#key.length > 0) updates.push(this.#update(values));
      else if (!whole.get(values.shape)?.push(values.row)) whole.set(values.shape, [values.row]);
    }
    return updates.concat([...whole].flatMap(([shape, rows]) => shape.inserts(rows)));
  }

  /** An upsert would be refused for a column that it leaves out and that may not be null, even if the row exists. */
  #update(values: Values): Step {
    const { shape, row } = values;
    const { name } = this.table;
    const update = this.#statement((bind) => {
      const set = (at: number) =>
        `${quoteIdentifier(shape.columns[at]!.name, this.#kind)} = ${bind(row[at])}`;
      const others = [...shape.columns.keys()].filter((at) => !shape.keys.includes(at));
      return `update ${name} set ${(others.length > 0 ? others : shape.keys).map(set).join(', ')} where ${this.#matching(values, bind)}`;
    });
    const existing = this.#statement(
      (bind) => `select 1 from ${name} where ${this.#matching(values, bind, false)}`,
    );
    return async (client) => {
      if ((await client.run(update)) > 0 || (await client.query(existing)).rows.length > 0) return;
      await client.run(shape.inserts([row])[0]!);
    };
  }
}
