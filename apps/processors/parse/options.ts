import * as z from 'zod';
import { delimiterOption } from '../../../formats/csv/index.ts';
import { localeOptions, VALUE_TYPES } from '../../../formats/locale/index.ts';
import { charsetOption } from '../../../formats/text/index.ts';
import {
  checkSchemaOptions,
  isSchemaFormat,
  SCHEMA_FORMATS,
  schemaOptions,
} from '../../../sdk/kit/schemas/index.ts';

export const TYPED_COLUMN = new RegExp(String.raw`^(.+?)\s*:\s*(${VALUE_TYPES.join('|')})$`, 'i');

/** The formats whose values have their own types. */
const HAVE_TYPES = ['jsonl', 'access-log', 'parquet', ...SCHEMA_FORMATS];
/** The formats in which each message stands alone. */
export const DOCUMENTS = ['xml', 'parquet', ...SCHEMA_FORMATS];

const fields = z.object({
  format: z
    .enum([
      'csv',
      'jsonl',
      'fixed-width',
      'excel',
      'parquet',
      'xml',
      'logfmt',
      'access-log',
      'regex',
      ...SCHEMA_FORMATS,
    ])
    .default('csv')
    .describe(
      'The form of the input. With `csv`, an xlsx workbook is recognised too. `access-log` is the common or the combined log format.',
    ),
  columns: z
    .array(z.string())
    .default([])
    .describe(
      'For CSV and Excel, names in place of a header. For fixed-width, `name:width` or `name:first-last` in characters, with `?` after one that may be absent and `_` as the name of one to skip.',
    ),
  header: z
    .boolean()
    .optional()
    .describe(
      'Whether the file has a header row. By default, CSV and Excel have one unless --columns is given.',
    ),
  delimiter: delimiterOption
    .optional()
    .describe('For CSV. By default the one of `,`, `;`, tab and `|` that fits the first rows best.'),
  sheet: z.string().min(1).optional().describe('For Excel. By default the only sheet that holds a table.'),
  pattern: z.string().min(1).optional().describe('For `regex`. Each named group becomes a field.'),
  element: z.string().min(1).optional().describe('For XML, the element that is a row. By default the root.'),
  lists: z
    .array(z.string())
    .default([])
    .describe('For XML, elements that are a list even where there is only one.'),
  trim: z.boolean().default(false).describe('Remove the spaces around each value.'),
  skipLines: z.number().int().min(0).default(0).describe('Lines to skip at the top of each file.'),
  types: z
    .array(
      z.string().regex(TYPED_COLUMN, `must be name:type, where type is one of ${VALUE_TYPES.join(', ')}`),
    )
    .default([])
    .describe(
      'Columns to convert, as `name:type`, where type is `integer`, `decimal`, `boolean`, `date` or `timestamp`. An empty cell in them is null. Other columns stay text.',
    ),
  ...localeOptions,
  nulls: z
    .array(z.string())
    .default([])
    .describe('Texts that stand for null in any column, such as `n/a,NULL`.'),
  emptyAsNull: z.boolean().default(false).describe('Make an empty cell null in columns of text too.'),
  summaryRows: z
    .enum(['fail', 'skip', 'keep'])
    .default('fail')
    .describe('What to do with a row of totals, and with a row of units under the header.'),
  input: z
    .enum(['auto', 'whole', 'lines'])
    .default('auto')
    .describe(
      'Whether a message is a whole file or its next lines. By default, one with several records is a file. With `whole`, several instances share the work.',
    ),
  charset: charsetOption,
  ...schemaOptions,
});

export type ParseOptions = z.output<typeof fields>;

export const hasNamedColumns = ({ format }: ParseOptions) => format === 'csv' || format === 'excel';

export const hasHeader = (given: ParseOptions) =>
  given.header ?? (hasNamedColumns(given) && given.columns.length === 0);

const changesCells = ({ trim, types, nulls, emptyAsNull }: ParseOptions) =>
  trim || emptyAsNull || types.length + nulls.length > 0;

export const parseOptions = fields
  .superRefine(checkSchemaOptions)
  .refine(
    ({ format, keyFormat }) => !keyFormat || isSchemaFormat(format),
    '--key-format needs a --format with a schema',
  )
  .refine(
    (given) => !hasNamedColumns(given) || given.header !== false || given.columns.length > 0,
    'Without a header, give --columns',
  )
  .refine(
    (given) => !hasNamedColumns(given) || new Set(given.columns).size === given.columns.length,
    '--columns has a name twice',
  )
  .refine(
    (given) => !HAVE_TYPES.includes(given.format) || (given.columns.length === 0 && !changesCells(given)),
    'This format takes neither --columns nor --trim, --types or nulls. Change the fields with a transform after this stage',
  )
  .refine(
    (given) => hasNamedColumns(given) || given.format === 'fixed-width' || given.columns.length === 0,
    '--columns is for CSV, Excel and fixed-width text',
  )
  .refine(
    ({ format, header, skipLines }) => !DOCUMENTS.includes(format) || (!header && skipLines === 0),
    'This format has no lines, so it takes no --header or --skip-lines',
  )
  .refine(
    ({ format, pattern }) => (format === 'regex') === Boolean(pattern),
    '--format=regex and --pattern go together',
  )
  .refine(
    ({ format, element, lists }) => format === 'xml' || (!element && lists.length === 0),
    '--element and --lists are for XML',
  )
  .refine(({ format, delimiter }) => format === 'csv' || !delimiter, '--delimiter is for CSV')
  .refine((given) => hasNamedColumns(given) || !given.sheet, '--sheet is for Excel')
  .refine(
    ({ types, locale, decimalSeparator, dateFormat, currency }) =>
      types.length > 0 || !(locale ?? decimalSeparator ?? dateFormat ?? currency),
    'Values stay text unless --types names their columns. Add it, as in --types=total:decimal,day:date',
  );
