// From a table's header and cells to JSON objects, the same for every format of text.
import { valueReader, type ValueType } from '../../../formats/locale/index.ts';
import {
  type Cells,
  columnNames,
  isTotalRow,
  isUnitRow,
  looksLikeData,
} from '../../../formats/table/index.ts';
import { PermanentError } from '../../../sdk/index.ts';
import { quoted } from '../../../sdk/kit/messages/index.ts';
import { type ParseOptions, TYPED_COLUMN } from './options.ts';

/** The columns of one table. */
export interface Columns {
  columns: string[];
  /** The indexes of those that have no name and no value in the first rows. They are left out while empty. */
  unused?: number[];
}

/** Gives a cell as JSON. `isNumber` says that a workbook stored it as a number, which has a decimal point. */
type Convert = (text: string, isNumber: boolean) => string;

export const isFilled = (cell: string | null | undefined) => Boolean(cell?.trim());

export class RowWriter {
  readonly #options: ParseOptions;
  readonly #nulls: Set<string>;
  readonly #fields = new WeakMap<string[], { firstKey: string; key: string; convert?: Convert }[]>();

  /** By the names in --types, and by those in lower case. */
  readonly #byName = new Map<string, Convert>();

  constructor(options: ParseOptions) {
    this.#options = options;
    this.#nulls = new Set([...options.nulls, ...(options.emptyAsNull ? [''] : [])]);
    for (const entry of options.types) {
      const [, name = '', type = ''] = TYPED_COLUMN.exec(entry)!;
      const convert = this.#converter(name, type.toLowerCase() as ValueType);
      if (!this.#byName.has(name.toLowerCase())) this.#byName.set(name.toLowerCase(), convert);
      this.#byName.set(name, convert);
    }
  }

  /** The columns that --columns or the header names. Throws for a header under which rows would be misread. */
  columnsOf(header: Cells, below: Cells[]): Columns {
    const { columns: given, header: isSure } = this.#options;
    if (given.length > 0) return { columns: given };
    const columns = columnNames(header.slice(0, header.findLastIndex(isFilled) + 1));
    const twice = columns.toSorted().find((name, at, sorted) => name === sorted[at + 1]);
    if (twice !== undefined)
      throw new PermanentError(
        `The header has "${twice}" twice. Name the columns with --columns and --header=true.`,
      );
    if (!isSure && looksLikeData(header, below))
      throw new PermanentError(
        'The first row has only numbers, or values like those below it, so it is no header. Name the columns with --columns, or give --header=true.',
      );
    const isUnused = (at: number) => [header, ...below].every((row) => !isFilled(row[at]));
    const unused = [...columns.keys()].filter(isUnused);
    return unused.length > 0 ? { columns, unused } : { columns };
  }

  /** Whether the first row under a header is to be skipped as a row of units. Throws if it is to fail. */
  skipsUnits(cells: Cells, below: Cells[]): boolean {
    const withNulls = (row: Cells) => row.map((cell) => (this.#isNull(cell) ? null : cell));
    return isUnitRow(withNulls(cells), below.map(withNulls)) && this.#skips('units');
  }

  /** Undefined for a row that is skipped. `numbers` are the indexes of a workbook's numeric cells. */
  json({ columns, unused }: Columns, cells: Cells, numbers?: number[]): string | undefined {
    if (isTotalRow(cells) && this.#skips('totals')) return undefined;
    if (
      cells.length !== columns.length &&
      (cells.length < columns.length || cells.slice(columns.length).some(isFilled))
    ) {
      const expected = `${columns.length} (${columns.join(', ').slice(0, 200)})`;
      throw new PermanentError(
        `It has ${cells.length} field${cells.length === 1 ? '' : 's'}, not ${expected}. Mend it, or see --delimiter and --skip-lines.`,
      );
    }
    const fields = this.#fieldsOf(columns);
    let json = '';
    for (let at = 0; at < fields.length; at++) {
      const { firstKey, key, convert } = fields[at]!;
      const cell = cells[at]!;
      if (unused?.includes(at) && !isFilled(cell)) continue;
      json += json === '' ? firstKey : key;
      if (this.#isNull(cell)) json += 'null';
      else if (convert) json += convert(cell, numbers?.includes(at) ?? false);
      else json += quoted(this.#options.trim ? cell.trim() : cell);
    }
    return `${json}}`;
  }

  /** One value as JSON, for the formats in which each record names its own fields. */
  value(name: string, text: string | null): string {
    if (text === null || this.#isNull(text)) return 'null';
    const convert = this.#byName.size > 0 && (this.#byName.get(name) ?? this.#byName.get(name.toLowerCase()));
    return convert ? convert(text, false) : quoted(this.#options.trim ? text.trim() : text);
  }

  /** The type that --types gives each column. An exact name wins over one in another letter case. */
  typesOf(columns: string[]): (ValueType | undefined)[] {
    const types: (ValueType | undefined)[] = columns.map(() => undefined);
    for (const entry of this.#options.types) {
      const [, name = '', type = ''] = TYPED_COLUMN.exec(entry)!;
      const at = columns.includes(name)
        ? columns.indexOf(name)
        : columns.findIndex((column) => column.toLowerCase() === name.toLowerCase());
      if (at < 0)
        throw new PermanentError(
          `--types names "${name}", but the columns are: ${columns.join(', ').slice(0, 200)}.`,
        );
      types[at] = type.toLowerCase() as ValueType;
    }
    return types;
  }

  #isNull(cell: string | null): boolean {
    return cell === null || (this.#nulls.size > 0 && this.#nulls.has(cell.trim()));
  }

  #skips(what: 'totals' | 'units'): boolean {
    const { summaryRows } = this.#options;
    if (summaryRows !== 'fail') return summaryRows === 'skip';
    throw new PermanentError(
      `It looks like a row of ${what}. Give --summary-rows=skip to leave such rows out, or keep if they are data.`,
    );
  }

  #fieldsOf(columns: string[]) {
    let fields = this.#fields.get(columns);
    if (fields) return fields;
    const types = this.typesOf(columns);
    fields = columns.map((name, at) => ({
      firstKey: `{${JSON.stringify(name)}:`,
      key: `,${JSON.stringify(name)}:`,
      convert: types[at] && this.#converter(name, types[at]),
    }));
    this.#fields.set(columns, fields);
    return fields;
  }

  #converter(column: string, type: ValueType): Convert {
    const readText = valueReader(type, this.#options);
    const readNumber = valueReader(type, { ...this.#options, decimalSeparator: '.' });
    const isQuoted = type === 'date' || type === 'timestamp';
    return (text, isNumber) => {
      try {
        const value = (isNumber ? readNumber : readText)(text, column);
        return value === null ? 'null' : isQuoted ? `"${value}"` : value;
      } catch (cause) {
        if (/\d/.test(text)) throw cause;
        throw new PermanentError(`${(cause as Error).message} If it means none, list it in --nulls.`, {
          cause,
        });
      }
    };
  }
}
