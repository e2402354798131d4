import { type Dialect, identifier } from '../dsl/sql.ts';
import { problem } from './problem.ts';

export { findColumn } from '../connectors/sql/names.ts';

export interface Column {
  name: string;
  /** As its engine writes it. A database's column has DuckDB's nearest type. */
  type: string;
}

/** Values as text, in the order of their columns. */
export type TextRow = (string | null)[];

export const TIMESTAMPTZ = 'TIMESTAMP WITH TIME ZONE';
export const MAX_DECIMAL_DIGITS = 38;
/** Stands for a database's decimal type that may not fit DuckDB's, until its values have been measured. */
export const ANY_NUMBER = 'NUMERIC';

export const isInteger = (type: string) => /^U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?$/.test(type);
export const isNested = (type: string) => /^(STRUCT|MAP|UNION)\(|\]$/.test(type);

export const nameList = (columns: { name: string }[], dialect?: Dialect) =>
  columns.map(({ name }) => identifier(name, dialect)).join(', ');

/** Finds the narrowest exact type for numbers that are written out. */
export class DigitCounter {
  whole = 1;
  scale = 0;

  add(number: string): void {
    const point = number.indexOf('.');
    this.whole = Math.max(this.whole, (point < 0 ? number.length : point) - Number(number[0] === '-'));
    if (point >= 0) this.scale = Math.max(this.scale, number.length - point - 1);
  }

  /** VARCHAR if no decimal type holds all the numbers. */
  get type(): string {
    const digits = this.whole + this.scale;
    if (digits > MAX_DECIMAL_DIGITS) return 'VARCHAR';
    // With all 38 digits, DuckDB would round a decimal of a larger scale that it is compared or joined with.
    if (digits > 18) return `DECIMAL(${digits},${this.scale})`;
    return this.scale === 0 ? 'BIGINT' : `DECIMAL(18,${this.scale})`;
  }
}

export const delimiterOf = (sep: string | undefined) => (sep === '\\t' || sep === 'tab' ? '\t' : sep);

/** Reads the setting `schema`. The types are as the user wrote them. */
export function declaredTypes(schema = ''): Column[] {
  return (schema.match(/(?:"[^"]*"|\([^)]*\)|[^,])+/g) ?? []).map((entry) => {
    const [, quoted, plain, type] = /^\s*(?:"([^"]+)"|(\S+))\s+(\w[\w\s,()[\]]*)$/.exec(entry) ?? [];
    if (type) return { name: quoted ?? plain!, type };
    throw problem(
      'invalid-workflow',
      `schema cannot hold "${entry.trim()}".`,
      'Write schema=zip varchar, total decimal(10,2).',
    );
  });
}
