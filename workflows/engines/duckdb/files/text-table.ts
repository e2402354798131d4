// A file's rows as a DuckDB query, before their columns have types.
import { identifier, literal, nested } from '../../../../dsl/sql.ts';
import type { Endpoint } from '../../../../dsl/workflow/step.ts';
import { type Cells, isFilled } from '../../../../formats/table/cells.ts';
import { columnNames, looksLikeData } from '../../../../formats/table/header.ts';
import { TOTAL_AMOUNT, TOTAL_LABEL } from '../../../../formats/table/summary-rows.ts';
import type { Column } from '../../../columns.ts';
import type { DuckDb } from '../duckdb.ts';
import { problem } from '../../../problem.ts';
import { hasUnitsToSkip, SUMMARY_REMEDY } from '../../summary-rows.ts';

type Settings = Endpoint['settings'];

export interface TextTable {
  query: string;
  /** A quicker query for the first rows. It fails if one of them is very long, and it keeps rows of totals. */
  sampleQuery?: string;
  columns: Column[];
  /** The text columns whose type is to be inferred. */
  untyped: string[];
  /** Columns without a header, which are left out if they are empty. */
  nameless?: string[];
  commaIsLikely?: boolean;
  /** Columns that the file stores as numbers, whose text has a decimal point whatever the settings say. */
  numeric?: string[];
  /** A query that lets DuckDB read these types itself, if the first rows have only plainly written values. */
  fastQuery?(types: string[]): Promise<string | undefined>;
}

/** A step first reads a file the quickest way. When that fails, it starts again with one of these changed. */
export interface ReadContext {
  engine: DuckDb;
  settings: Endpoint['settings'];
  /** Infer the types from every row, and not from the first ones. */
  thorough: boolean;
  /** Read CSV with the slower parser that takes mixed line ends and lines of spaces. */
  untidy?: boolean;
  /**
   * Takes a check of the whole file that runs beside the query. The step commits only if it comes out true, and
   * otherwise reads the file again without `assume`.
   */
  assume?: (check: Promise<boolean>) => void;
  /** For the step's log. */
  notes?: string[];
}

/** The top of a file of CSV or of a sheet. */
export interface TableHead {
  path: string;
  width: number;
  titles: Cells[];
  header?: Cells;
  /** The first rows under the header that are not empty. */
  sample: Cells[];
}

export interface Header {
  names: string[];
  nameless: string[];
  /** The first row under the header holds units, and is to be skipped. */
  skipsUnits: boolean;
}

/** Names the columns, and refuses a header under which rows would be misread. */
export function readHeader(head: TableHead, { settings, notes }: ReadContext): Header {
  const { path, width, titles, header, sample } = head;
  if (header && !settings.header && looksLikeData(header, sample)) {
    const message = `Its first row looks like data, not like a header: ${header.join(', ').slice(0, 200)}.`;
    throw problem(
      'missing-header',
      message,
      'Set header=false in the source, or header=true if it is one.',
      path,
    );
  }
  const names = columnNames(header ?? Array.from({ length: width }, () => null)).map((name) =>
    name.normalize(),
  );
  const seen = new Set<string>();
  const twice = names.find((name) => seen.size === seen.add(name.toLowerCase()).size);
  if (twice) {
    const remedy = 'Rename one, or set header=false if the file has no header.';
    throw problem('duplicate-column', `Two columns are headed "${twice}".`, remedy, path);
  }
  if (titles.length > 0)
    notes?.push(
      `Skipped ${titles.length} ${titles.length === 1 ? 'row' : 'rows'} above the header of ${path}.`,
    );
  const nameless = header ? names.filter((_name, at) => !isFilled(header[at])) : [];
  return { names, nameless, skipsUnits: header !== undefined && hasUnitsToSkip(path, sample, settings) };
}

/** The SQL condition for `isTotalRow` of formats/table. It passes other rows after a look at one cell. */
function withoutTotals(columns: string[], { summaryRows = 'fail' }: Settings): string {
  if (summaryRows === 'keep' || columns.length < 2) return 'true';
  const first = `coalesce(${columns.map((name) => `nullif(${name}, '')`).join(', ')})`;
  const filled = (separator: string) =>
    `concat_ws(${separator}, ${columns.map((name) => `nullif(trim(${name}), '')`).join(', ')})`;
  const isTotal = `regexp_full_match(${filled('chr(31)')}, ${literal(String.raw`(?i)${TOTAL_LABEL}(?:\x1f${TOTAL_AMOUNT})+`)})`;
  const refusal = `error('The row "' || ${filled("', '")} || ${literal(`" looks like totals. ${SUMMARY_REMEDY}`)})`;
  const onTotal = summaryRows === 'skip' ? 'false' : refusal;
  return `case when regexp_full_match(${first}, ${literal(`(?i)${TOTAL_LABEL}`)}) then if(${isTotal}, ${onTotal}, true) else true end`;
}

/** The rows of `query` without the empty ones, the totals, and the header where it comes again. */
export function textTable(
  query: string,
  { names, nameless }: Header,
  { header, isSpaced }: { header?: Cells; isSpaced?: boolean },
  settings: Settings,
): TextTable {
  const columns = names.map((name) => identifier(name));
  const list = columns.map((name) => {
    const value = isSpaced ? `nullif(ltrim(${name}), '')` : name;
    return `${settings.nullValue ? `nullif(${value}, ${literal(settings.nullValue)})` : value} as ${name}`;
  });
  const isHeader = columns.flatMap((name, at) =>
    header?.[at] ? `${name} is not distinct from ${literal(header[at])}` : [],
  );
  const conditions = [
    columns.map((name) => `${name} is not null`).join(' or '),
    // In a single column, the header could as well be a value.
    isHeader.length > 1 ? `not (${isHeader.join(' and ')})` : 'true',
    withoutTotals(columns, settings),
  ];
  return {
    query: `select ${list.join(', ')} from ${nested(query)} where (${conditions.join(') and (')})`,
    columns: names.map((name) => ({ name, type: 'VARCHAR' })),
    untyped: names,
    nameless,
  };
}
