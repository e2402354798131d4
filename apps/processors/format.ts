import * as z from 'zod';
import { delimiterOption, escapeFormula, joinRecord } from '../../formats/csv/index.ts';
import { fixedColumns, writeFixed } from '../../formats/fixed-width/index.ts';
import {
  defineProcessor,
  isJsonObject,
  type JsonObject,
  PermanentError,
  stringifyJson,
  VERBATIM,
} from '../../sdk/index.ts';
import {
  checkSchemaOptions,
  isSchemaFormat,
  SCHEMA_FORMATS,
  schemaEncoder,
  schemaOptions,
  subjectOptions,
} from '../../sdk/kit/schemas/index.ts';

/** The key in the stage's state of the columns that the last header named. */
const COLUMNS = 'columns';
const CONTENT_TYPES = { csv: 'text/csv', jsonl: 'application/x-ndjson', 'fixed-width': 'text/plain' };

const options = z.object({
  format: z
    .enum(['csv', 'jsonl', 'fixed-width', ...SCHEMA_FORMATS])
    .default('csv')
    .describe('The form of the output.'),
  columns: z
    .array(z.string())
    .default([])
    .describe(
      "The fields to write. For CSV, by default the first object's. For fixed-width, as `name:width`.",
    ),
  header: z.boolean().optional().describe('Write a header row first. By default, CSV has one.'),
  delimiter: delimiterOption.default(',').describe('For CSV.'),
  escapeFormulas: z
    .boolean()
    .default(true)
    .describe("Put `'` before a CSV value that a spreadsheet would run as a formula."),
  ...schemaOptions,
  ...subjectOptions,
});

type Options = z.output<typeof options>;

interface Writer {
  header: (columns: string[]) => string;
  row: (value: unknown, columns: string[]) => string;
}

function fieldsOf(value: unknown): JsonObject {
  if (isJsonObject(value)) return value;
  throw new PermanentError('A row must be a JSON object.');
}

function cellOf(fields: JsonObject, name: string): string {
  const value = Object.hasOwn(fields, name) ? (fields[name] ?? '') : '';
  return typeof value === 'string' ? value : typeof value === 'number' ? String(value) : stringifyJson(value);
}

function csvWriter({ delimiter, escapeFormulas, columns: chosen }: Options): Writer {
  const line = (cells: string[]) => joinRecord(escapeFormulas ? cells.map(escapeFormula) : cells, delimiter);
  return {
    header: line,
    row(value, columns) {
      const fields = fieldsOf(value);
      const names = Object.keys(fields);
      const extra =
        chosen.length > 0
          ? undefined
          : names.find((name, at) => name !== columns[at] && !columns.includes(name));
      if (extra !== undefined)
        throw new PermanentError(`The field "${extra}" is not in the header. List all in --columns.`);
      if (chosen.length > 0 && !chosen.some((name) => Object.hasOwn(fields, name)))
        throw new PermanentError(`The object has none of --columns. It has: ${names.join(', ')}.`);
      return line(columns.map((name) => cellOf(fields, name)));
    },
  };
}

function writerOf(given: Options): Writer {
  if (given.format === 'csv') return csvWriter(given);
  if (given.format === 'jsonl') return { header: () => '', row: (value) => stringifyJson(value) };
  const layout = fixedColumns(given.columns);
  return {
    header: () => writeFixed((name, width) => name.slice(0, width), layout),
    row: (value) => writeFixed((name) => cellOf(fieldsOf(value), name), layout),
  };
}

const keysOf = (rows: unknown[]) => [...new Set(rows.flatMap((row) => Object.keys(fieldsOf(row))))];

export default defineProcessor({
  name: 'format',
  description:
    'Turns JSON into CSV, JSON Lines, fixed-width text, Avro or Protobuf. In text, an object becomes a line, and the header is sent once, as a message of its own. A list becomes a whole file.',
  stateful: true,
  disposableState: true,
  singleReader: {
    remedy: 'To share the work, give it --columns and --header=false.',
    unless: [
      ...['jsonl', ...SCHEMA_FORMATS].map((format) => ({ format })),
      { format: 'fixed-width', header: null },
      { columns: '*', header: 'false' },
    ],
  },
  example: 'stdin | format --format=csv --columns=id,name | stdout',
  options: options
    .superRefine(checkSchemaOptions)
    .refine(
      ({ format, columns, header, keyFormat }) =>
        isSchemaFormat(format) ? columns.length === 0 && !header : !keyFormat,
      'A format with a schema takes no --columns or --header, and only such a format takes --key-format',
    )
    .refine(
      ({ schemaRegistry, subject, keyFormat, keySubject }) =>
        !schemaRegistry || (subject && (!keyFormat || keySubject)),
      'With a registry, give --subject, and for keys --key-subject',
    )
    .refine(({ format, header }) => format !== 'jsonl' || !header, 'JSON Lines has no header')
    .refine(
      ({ format, columns }) => format !== 'jsonl' || columns.length === 0,
      'JSON Lines has no --columns. Choose the fields with a transform before this stage',
    )
    .refine(({ format, delimiter }) => format === 'csv' || delimiter === ',', '--delimiter is for CSV'),
  async create(given, context) {
    const { state, instance } = context;
    const { format, header = format === 'csv', columns: chosen } = given;
    if (isSchemaFormat(format)) {
      const encode = await schemaEncoder(given, context);
      return (message) =>
        message.headers.file_marker === undefined ? encode(message, '', message.key) : undefined;
    }
    const writer = writerOf(given);
    const headers = { contentType: CONTENT_TYPES[format] };
    const isInferred = format === 'csv' && chosen.length === 0;
    /** The stored columns, kept here to save decoding them for each row. */
    let written: string[] | undefined;

    function file(rows: unknown[]): string[] {
      const columns = isInferred ? keysOf(rows) : chosen;
      const lines = rows.map((row) => writer.row(row, columns));
      return rows.length === 0 ? [] : [(header ? [writer.header(columns), ...lines] : lines).join('\n')];
    }

    function line(row: unknown): string[] {
      if (instance.count > 1 && (header || isInferred))
        throw new PermanentError(
          'Several instances cannot agree on one header. Give --columns and --header=false.',
        );
      written ??= state.get<string[]>(COLUMNS);
      const columns = isInferred ? (written ?? keysOf([row])) : chosen;
      if (isInferred && columns.length === 0)
        throw new PermanentError('The first object has no fields to make a header of.');
      const text = writer.row(row, columns);
      if (written?.length === columns.length && written.every((name, at) => name === columns[at]))
        return [text];
      state.set(COLUMNS, columns);
      written = undefined;
      // After an update that changed --columns, the rows need their new header.
      return header ? [writer.header(columns), text] : [text];
    }

    return (message) => {
      if (message.headers.file_marker !== undefined) return undefined;
      const value = message.json<unknown>(VERBATIM);
      return (Array.isArray(value) ? file(value) : line(value)).map((payload) => ({ payload, headers }));
    };
  },
});
