import {
  bestRow,
  cellsOf,
  endsInQuotes,
  headerAmong,
  isFilled,
  isLikeHeader,
  isSpaced,
  namesOf,
  type Row,
  USUAL_DELIMITERS,
} from './cells.ts';
import type { Findings, Line, Reader, Table } from './reader.ts';

/** The header is looked for among this many records. */
const MAX_UNDECIDED = 20;
const MAX_RECORD_LINES = 1000;

export interface CsvOptions {
  delimiter?: string;
  columns: string[];
  header: boolean;
  trim: boolean;
}

export class CsvReader implements Reader {
  readonly #options: CsvOptions;
  #keys: { columns: string[]; json: string[] } | undefined;

  constructor(options: CsvOptions) {
    this.#options = options;
  }

  push(line: Line, table: Table, found: Findings): boolean {
    const { open } = table;
    if (endsInQuotes(line.text, open !== undefined, this.#delimiters(table))) {
      if ((table.open ??= []).push(line) > MAX_RECORD_LINES) this.#giveUpOpen(table, found);
      return true;
    }
    table.open = undefined;
    const record = open ? { ...open[0], text: [...open, line].map(({ text }) => text).join('\n') } : line;
    const isSettled = table.columns !== undefined || table.problem !== undefined;
    if (isSettled) this.#readRow(record, table, found);
    else this.#seekHeader(record, table, found);
    return open !== undefined || !isSettled;
  }

  flush(table: Table, found: Findings): void {
    while (table.open) this.#giveUpOpen(table, found);
    if (table.undecided) this.#decide(table, found);
  }

  areSeveral(lines: string[]): boolean {
    let inside = false;
    return (
      lines.filter((line) => !(inside = endsInQuotes(line, inside, this.#delimiters({})))).length > 1 ||
      inside
    );
  }

  #delimiters({ delimiter = this.#options.delimiter }: Pick<Table, 'delimiter'>): string[] {
    return delimiter ? [delimiter] : USUAL_DELIMITERS;
  }

  /** Only the line with the stray quote fails. Those that it swallowed are read again. */
  #giveUpOpen(table: Table, found: Findings): void {
    const [first, ...rest] = table.open!;
    table.open = undefined;
    found.bad(first!, `It opens a quote that is not closed within ${MAX_RECORD_LINES} lines.`);
    for (const line of rest) this.push(line, table, found);
  }

  #seekHeader(record: Line, table: Table, found: Findings): void {
    // Excel's way to name the delimiter.
    const [, declared] = /^"?sep=(.)"?$/i.exec(record.text) ?? [];
    if (declared) return void (table.delimiter = this.#options.delimiter ?? declared);
    if (!/[^\s,;|"]/.test(record.text)) {
      const last = table.undecided?.at(-1);
      if (last) last.beforeGap = true;
      return;
    }
    const undecided = (table.undecided ??= []);
    undecided.push(record);
    // Two records that agree are enough: a title that has a comma in it is seldom as wide as the header below it.
    const [first, second] = undecided.slice(0, 2).map(({ text }) => rowOrCell(text, this.#delimiters(table)));
    const agree =
      isLikeHeader(first!) && first!.cells.length > 2 && first!.cells.length === second?.cells.length;
    if (!this.#options.header || agree || undecided.length >= MAX_UNDECIDED) this.#decide(table, found);
  }

  #decide(table: Table, found: Findings): void {
    const { columns, header } = this.#options;
    const records = table.undecided!;
    const delimiters = this.#delimiters(table);
    table.undecided = undefined;
    let next = 0;
    try {
      const rows = records.map(({ text }) => rowOrCell(text, delimiters));
      const at = header
        ? headerAmong(
            rows,
            records.map(({ beforeGap }) => beforeGap),
          )
        : 0;
      const row = rows[at]!;
      table.columns = columns.length > 0 ? columns : namesOf(row);
      table.delimiter = header ? row.delimiter : this.#fitting(records[0]!.text, delimiters);
      table.header = header ? records[at]!.text : columns.join(table.delimiter);
      table.isSpaced = header && isSpaced(records[at]!.text, table.delimiter);
      records.slice(0, at).forEach(found.title);
      next = header ? at + 1 : 0;
    } catch (error) {
      table.problem = (error as Error).message;
    }
    for (const record of records.slice(next)) this.#readRow(record, table, found);
  }

  /** The delimiter under which a row has the given columns. */
  #fitting(record: string, delimiters: string[]): string {
    const fits = (delimiter: string) =>
      rowOrCell(record, [delimiter]).cells.length === this.#options.columns.length;
    return delimiters.find(fits) ?? rowOrCell(record, delimiters).delimiter;
  }

  #readRow(record: Line, table: Table, found: Findings): void {
    const { columns = [], delimiter = ',', header, problem } = table;
    // Files that were joined repeat their header. With one column, it could as well be a value.
    if (record.text === header && columns.length > 1) return;
    try {
      const cells = cellsOf(record.text, delimiter);
      if (!cells.some(isFilled)) return;
      if (problem) return found.bad(record, problem);
      if (
        cells.length !== columns.length &&
        (cells.length < columns.length || cells.slice(columns.length).some(isFilled))
      ) {
        const expected = `${columns.length} (${columns.join(', ').slice(0, 200)})`;
        return found.bad(
          record,
          `It has ${cells.length} field${cells.length === 1 ? '' : 's'}, not ${expected}. Mend it, or see --delimiter and --skip-lines.`,
        );
      }
      found.row(
        this.#json(columns, this.#options.trim || table.isSpaced ? cells.map((cell) => cell.trim()) : cells),
      );
    } catch (error) {
      found.bad(record, (error as Error).message);
    }
  }

  #json(columns: string[], cells: string[]): string {
    if (this.#keys?.columns !== columns)
      this.#keys = {
        columns,
        json: columns.map((name, at) => `${at === 0 ? '{' : ','}${JSON.stringify(name)}:`),
      };
    let json = '';
    for (let at = 0; at < columns.length; at++) json += this.#keys.json[at]! + JSON.stringify(cells[at]);
    return `${json}}`;
  }
}

/** A record that cannot be read is one cell here, and fails by itself later. */
function rowOrCell(record: string, delimiters: string[]): Row {
  try {
    return bestRow(record, delimiters);
  } catch {
    return { delimiter: delimiters[0]!, cells: [record], width: 1, isAmbiguous: false };
  }
}
