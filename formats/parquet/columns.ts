// Works out the columns of JSON rows, and checks each row against them, so that no row can fail a whole file later.
import * as z from 'zod';
import {
  Decimal,
  isJsonObject,
  type JsonObject,
  type JsonValue,
  parseJson,
  stringifyJson,
  VERBATIM,
} from '../../core/json/index.ts';
import { setField } from '../../core/json/objects.ts';
import { explained, Misfit, misfit, refuse, within } from '../values/misfit.ts';
import {
  booleanOf,
  bytesOf,
  doubleOf,
  exactDouble,
  integerOf,
  isNumber,
  textOf,
  unitsOf,
} from '../values/scalars.ts';
import { dayOf, timestampOf, timestampText } from '../values/times.ts';

const MAX_COLUMNS = 2000;
const MAX_DEPTH = 32;
const DECLARED =
  /^(.+?)\s*:\s*(?:(text|boolean|integer|double|date|timestamp|bytes|json)|decimal(?:\((\d+)[,.] ?(\d+)\))?)$/i;
/** It holds every integer of 64 bits. */
const WIDE_DECIMAL = { kind: 'decimal', precision: 38, scale: 18 } as const;

/** The type of a column, or of a part of one. It is plain JSON, to be stored between batches. */
export interface ColumnType {
  /** `unknown` has held only null, and `long` is an integer column that has held a number too long for a double. */
  kind:
    | 'unknown'
    | 'text'
    | 'boolean'
    | 'integer'
    | 'long'
    | 'double'
    | 'decimal'
    | 'date'
    | 'timestamp'
    | 'bytes'
    | 'json'
    | 'list'
    | 'struct';
  /** The user chose it, so it never widens. */
  isDeclared?: boolean;
  precision?: number;
  scale?: number;
  /** Of a timestamp. Its first value decides. */
  hasZone?: boolean;
  /** Of the fields of a struct. */
  names?: string[];
  /** Of the fields of a struct, or the one type of a list's items. */
  types?: ColumnType[];
}

function declaration(entry: string): [string, ColumnType] | undefined {
  const [, name, kind, precision = WIDE_DECIMAL.precision, scale = WIDE_DECIMAL.scale] =
    DECLARED.exec(entry) ?? [];
  if (name === undefined) return undefined;
  if (kind) return [name, { kind: kind.toLowerCase() as ColumnType['kind'], isDeclared: true }];
  const size = { precision: Number(precision), scale: Number(scale) };
  const isLegal = size.precision >= 1 && size.precision <= 38 && size.scale <= size.precision;
  return isLegal ? [name, { kind: 'decimal', ...size, isDeclared: true }] : undefined;
}

/** A list is split at its commas, and so is `decimal(12,2)`. */
const rejoined = (entries: readonly string[]) =>
  entries.length > 0 ? entries.join(',').split(/,(?! ?\d+\))/) : [];

/** The option `--types`, whose value `ParquetColumns` takes. */
export const parquetTypesOption = z
  .array(z.string())
  .refine(
    (entries) => rejoined(entries).every(declaration),
    'must be name:type, where type is one of text, boolean, integer, double, decimal(12,2), date, timestamp, bytes, json',
  )
  .default([])
  .describe(
    'For Parquet, columns as `name:type`, where type is `text`, `boolean`, `integer`, `double`, `decimal(12,2)`, `date`, `timestamp`, `bytes` or `json`. A nested field is `a.b`. Other columns get the type of their values.',
  );

function timestampIn(value: JsonValue, hasZone: boolean | undefined) {
  const moment = timestampOf(value, hasZone);
  const text = moment.nanos % 1000 === 0 ? timestampText(moment) : undefined;
  return { hasZone: moment.hasZone, text: text ?? misfit(value, 'a time in whole microseconds') };
}

/**
 * The columns of a Parquet file. They start empty or as they were stored, and grow with the rows: a new field adds a
 * column, and a fraction widens an integer column.
 *
 * @example
 * ```ts
 * import { ParquetColumns, writeParquet } from 'millrace/formats/parquet';
 *
 * const columns = new ParquetColumns(['price:decimal(12,2)']);
 * const line = columns.add({ id: 7, price: 19.9 });
 * const file = await writeParquet([Buffer.from(`${line}\n`)], columns.type);
 * ```
 */
export class ParquetColumns {
  /** The struct that holds the columns. */
  readonly type: ColumnType;
  readonly #declared: Map<string, ColumnType>;
  /** The types that the current row has changed, as they were before. */
  readonly #undo: [ColumnType, ColumnType][] = [];
  /** The names, and the places in lists, from the row to the current value. */
  readonly #path: (string | number)[] = [];
  /** The current row's text, and once it is needed, the row with its numbers as they were written. */
  #text: string | undefined;
  #verbatim: JsonValue | undefined;
  #count: number;
  /** How many fields the current row has, or NaN once one of its values has been replaced. */
  #fieldsAsGiven = 0;

  /** `inFolders` names the fields that are in a file's path, and so get no column even if they are declared. */
  constructor(
    declared: readonly string[] = [],
    stored: ColumnType = { kind: 'struct', names: [], types: [] },
    inFolders: readonly string[] = [],
  ) {
    this.#declared = new Map(rejoined(declared).map((entry) => declaration(entry.trim())!));
    // A column of nulls would hide the value that readers take from the path.
    for (const name of inFolders) this.#declared.delete(name);
    this.type = structuredClone(stored);
    this.#count = countOf(stored);
  }

  /**
   * Gives a row's line for `writeParquet`, and may change the row. It throws a `PermanentError` if it does not fit.
   * `text` is the line that the row was parsed from, if any. It is given back if it holds just these values.
   */
  add(row: JsonValue, text?: string): string {
    this.#fieldsAsGiven = 0;
    this.#text = text;
    this.#verbatim = undefined;
    try {
      if (!isJsonObject(row)) misfit(row, 'an object');
      const isFirst = this.type.names!.length === 0;
      this.#fitFields(this.type, row as JsonObject, 0);
      if (this.type.names!.length === 0) refuse('has no fields to make columns of.');
      // So that every file has the declared columns, whichever rows it holds.
      if (isFirst)
        for (const name of this.#declared.keys())
          if (!name.includes('.') && !this.type.names!.includes(name)) this.#addField(this.type, name);
      // DuckDB would refuse a field that the text has twice.
      return text !== undefined && this.#fieldsAsGiven === mostFieldsIn(text) ? text : stringifyJson(row);
    } catch (error) {
      for (const [type, before] of this.#undo.reverse()) {
        for (const key of Object.keys(type)) Reflect.deleteProperty(type, key);
        Object.assign(type, before);
      }
      this.#count = countOf(this.type);
      this.#path.length = 0;
      throw explained(error);
    } finally {
      if (this.#undo.length > 0) this.#undo.length = 0;
    }
  }

  #change(type: ColumnType, changes: Partial<ColumnType>): void {
    this.#undo.push([type, { ...type }]);
    Object.assign(type, changes);
  }

  #addField(struct: ColumnType, name: string): number {
    const names = struct.names!;
    if (name === '' || /[\0\p{Surrogate}]/u.test(name)) refuse('has a name that no column can have.');
    const twin = names.find((other) => other.toLowerCase() === name.toLowerCase());
    if (twin !== undefined) refuse(`differs from the column "${twin}" only in letter case. Rename it.`);
    if (++this.#count > MAX_COLUMNS)
      refuse(
        `would make more than ${MAX_COLUMNS} columns. Give an object whose keys vary the type json in --types.`,
      );
    const declared = this.#declared.get(
      [...this.#path.filter((step) => typeof step === 'string'), name].join('.'),
    );
    this.#change(struct, {
      names: [...names, name],
      types: [...struct.types!, { kind: 'unknown', ...declared }],
    });
    return names.length;
  }

  #fitFields(struct: ColumnType, object: JsonObject, depth: number): void {
    let at = -1;
    for (const name in object) {
      try {
        // Rows mostly have their fields in the same order.
        if (struct.names![++at] !== name) at = struct.names!.indexOf(name);
        if (at < 0) at = this.#addField(struct, name);
        const value = object[name]!;
        this.#path.push(name);
        const fitted = this.#fit(struct.types![at]!, value, depth);
        this.#path.pop();
        this.#fieldsAsGiven += fitted === value ? 1 : NaN;
        if (fitted !== value) setField(object, name, fitted);
      } catch (error) {
        throw within(error, name);
      }
    }
  }

  /** Gives the value as DuckDB is to read it. */
  #fit(type: ColumnType, value: JsonValue, depth: number): JsonValue {
    if (value === null) return null;
    if (type.isDeclared) return this.#fitScalar(type, value);
    if (depth > MAX_DEPTH) refuse(`is nested more than ${MAX_DEPTH} deep. Give it the type json in --types.`);
    if (type.kind === 'unknown') this.#change(type, typeFor(value));
    if (type.kind === 'struct' && isJsonObject(value)) this.#fitFields(type, value, depth + 1);
    else if (type.kind === 'list' && Array.isArray(value))
      for (let at = 0; at < value.length; at++) {
        this.#path.push(at);
        const fitted = this.#fit(type.types![0]!, value[at]!, depth + 1);
        this.#path.pop();
        if (fitted !== value[at]) [value[at], this.#fieldsAsGiven] = [fitted, NaN];
      }
    else return this.#fitInferred(type, value);
    return value;
  }

  #fitInferred(type: ColumnType, value: JsonValue): JsonValue {
    try {
      if (type.kind === 'text') return textOf(value);
      if (
        (type.kind === 'integer' || type.kind === 'long') &&
        !Number.isSafeInteger(value) &&
        isNumber(value)
      ) {
        const isLong = typeof value === 'bigint' && BigInt.asIntN(64, value) === value;
        const isDouble =
          type.kind === 'integer' && typeof value !== 'bigint' && exactDouble(value) !== undefined;
        if (!isLong) this.#change(type, isDouble ? { kind: 'double' } : WIDE_DECIMAL);
        else if (type.kind === 'integer') this.#change(type, { kind: 'long' });
      }
      return this.#fitScalar(type, value);
    } catch (error) {
      if (!(error instanceof Misfit)) throw error;
      return refuse(
        `${error.problem} Earlier values gave its column that type. Choose another with --types.`,
      );
    }
  }

  /** The JSON of the current value, in which `19.90` keeps its zero. */
  #asWritten(value: JsonValue): string {
    if (this.#text === undefined || typeof value === 'string') return stringifyJson(value);
    let written = (this.#verbatim ??= parseJson(this.#text, VERBATIM));
    for (const step of this.#path) written = (written as JsonObject)[step]!;
    return stringifyJson(written);
  }

  #fitScalar(type: ColumnType, value: JsonValue): JsonValue {
    switch (type.kind) {
      case 'text':
        return typeof value === 'string' ? textOf(value) : this.#asWritten(value);
      case 'json':
        return this.#asWritten(value);
      case 'boolean':
        return booleanOf(value);
      case 'integer':
      case 'long':
        return integerOf(value, 64);
      case 'double':
        return doubleOf(value);
      // As text, since DuckDB reads a fraction in JSON as a double.
      case 'decimal':
        return Decimal.of(unitsOf(value, type.precision!, type.scale!), type.scale).text;
      case 'bytes':
        return bytesOf(value).toString('hex').replace(/../g, '\\x$&');
      case 'date':
        dayOf(value);
        return value;
      case 'timestamp': {
        const { text, hasZone } = timestampIn(value, type.hasZone);
        if (type.hasZone === undefined) this.#change(type, { hasZone });
        return hasZone ? `${text}Z` : text;
      }
      default:
        return misfit(value, type.kind === 'list' ? 'a list' : 'an object');
    }
  }
}

/** Counts the colons that may end a key. */
function mostFieldsIn(json: string): number {
  let count = 0;
  for (let at = json.indexOf(':'); at >= 0; at = json.indexOf(':', at + 1)) {
    const before = json.charCodeAt(at - 1);
    if (before === 0x22 || before <= 0x20) count++;
  }
  return count;
}

function typeFor(value: JsonValue): ColumnType {
  if (isNumber(value)) return { kind: 'integer' };
  if (Array.isArray(value)) return { kind: 'list', types: [{ kind: 'unknown' }] };
  if (isJsonObject(value)) return { kind: 'struct', names: [], types: [] };
  return { kind: typeof value === 'string' ? 'text' : 'boolean' };
}

const countOf = ({ names = [], types = [] }: ColumnType): number =>
  types.reduce((sum, type) => sum + countOf(type), names.length);
