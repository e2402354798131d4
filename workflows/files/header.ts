// Finds the headings of a table that people made, under any titles and empty rows.
import { identifier, literal } from '../../dsl/workflow/sql.ts';
import type { TextRow } from '../columns.ts';
import { nested } from '../engine.ts';
import { problem } from '../problem.ts';
import type { TextTable } from './typing.ts';

export const HEAD_ROWS = 100;

export const filledCells = (row: TextRow) => row.filter((cell) => cell?.trim()).length;

/** A title fills at most one cell, or less than half as many as the rows under it. */
export function headerIndex(head: TextRow[]): number {
  const widest = Math.max(0, ...head.map(filledCells));
  return head.findIndex((row) => filledCells(row) >= Math.max(Math.min(widest, 2), widest / 2, 1));
}

export function namesOf(
  heading: TextRow | undefined,
  width: number,
  file: string,
): { names: string[]; nameless: string[] } {
  const nameless: string[] = [];
  const seen = new Set<string>();
  const names = Array.from({ length: width }, (_, at) => {
    const name = heading?.[at]?.trim().normalize() || `column${at + 1}`;
    if (heading && !heading[at]?.trim()) nameless.push(name);
    if (seen.has(name.toLowerCase())) {
      throw problem(
        'duplicate-column',
        `Two columns are headed "${name}".`,
        'Rename one, or set header=false if the file has no headings.',
        file,
      );
    }
    seen.add(name.toLowerCase());
    return name;
  });
  return { names, nameless };
}

/** Leaves out the rows that hold nothing. */
export function textTable(
  query: string,
  names: string[],
  nameless: string[],
  { nullValue, isSpaced }: { nullValue?: string; isSpaced?: boolean },
): TextTable {
  const quoted = names.map((name) => identifier(name));
  const list = quoted.map((name) => {
    const value = isSpaced ? `nullif(ltrim(${name}), '')` : name;
    return `${nullValue ? `nullif(${value}, ${literal(nullValue)})` : value} as ${name}`;
  });
  return {
    query: `select ${list.join(', ')} from ${nested(query)} where ${quoted.map((name) => `${name} is not null`).join(' or ')}`,
    columns: names.map((name) => ({ name, type: 'VARCHAR' })),
    untyped: names,
    nameless,
  };
}
