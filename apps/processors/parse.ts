import { fixedColumns, readFixed } from '../../formats/fixed-width/index.ts';
import {
  defineProcessor,
  type HandlerContext,
  type Message,
  PermanentError,
  type ProcessorHandler,
} from '../../sdk/index.ts';
import { isSchemaFormat, schemaDecoder } from '../../sdk/kit/schemas/index.ts';
import { whenInflated } from './parse/compressed.ts';
import { CsvReader } from './parse/csv.ts';
import { accessLogReader, logfmtReader, patternReader } from './parse/logs.ts';
import { type InputOptions, MessageParser } from './parse/messages.ts';
import { DOCUMENTS, hasHeader, hasNamedColumns, type ParseOptions, parseOptions } from './parse/options.ts';
import { readParquetMessage } from './parse/parquet.ts';
import { lineReader, type Reader, type Results } from './parse/reader.ts';
import { resultsOf } from './parse/results.ts';
import { RowWriter } from './parse/rows.ts';
import { readWorkbook } from './parse/workbook.ts';
import { xmlReader } from './parse/xml.ts';

/** The line is only checked, and passes as it is, so that no number loses a digit. */
function checkedJson(text: string): string {
  try {
    JSON.parse(text);
    return text.trim();
  } catch (cause) {
    const message = `It is not JSON: ${(cause as Error).message}. Put each value on a line of its own.`;
    throw new PermanentError(message, { cause });
  }
}

function readerOf(options: ParseOptions, rows: RowWriter): Reader {
  if (hasNamedColumns(options)) return new CsvReader(options, rows);
  if (options.format === 'jsonl') return lineReader(checkedJson);
  if (options.format === 'logfmt') return logfmtReader(rows);
  if (options.format === 'access-log') return accessLogReader();
  if (options.pattern) return patternReader(options.pattern, rows);
  const layout = fixedColumns(options.columns);
  const named = { columns: layout.flatMap(({ name }) => name ?? []) };
  return lineReader((line) => rows.json(named, readFixed(line, layout)));
}

/** For a format in which each message is a whole file. */
function eachFile(
  read: (file: Message, results: Results) => unknown,
  context: HandlerContext,
): ProcessorHandler {
  const rowsOf = (file: Message) => {
    const rows: Message[] = [];
    const reading = read(file, resultsOf(file, rows, context));
    return reading instanceof Promise ? reading.then(() => rows) : rows;
  };
  return (message) => (message.headers.file_marker === undefined ? whenInflated(message, rowsOf) : message);
}

export default defineProcessor({
  name: 'parse',
  description:
    'Turns CSV, Excel, JSON Lines, fixed-width text, Parquet, XML, logs, Avro or Protobuf into a JSON message for each row. It takes whole files, or their lines one by one. Values stay text unless --types names them, and a bad row is dead-lettered alone.',
  stateful: true,
  singleReader: {
    inOrder: true,
    remedy: 'If each message is a whole file, give it --input=whole. For lines, partition its input by file.',
    unless: [
      { input: 'whole' },
      ...['excel', ...DOCUMENTS].map((format) => ({ format })),
      ...['jsonl', 'fixed-width', 'logfmt', 'access-log', 'regex'].map((format) => ({
        format,
        skipLines: null,
      })),
    ],
  },
  example: 'stdin | parse --format=csv | stdout',
  options: parseOptions,
  async create(options, context) {
    if (isSchemaFormat(options.format)) {
      const decode = await schemaDecoder(options, context);
      return (message) => (message.headers.file_marker === undefined ? decode(message) : message);
    }
    const rows = new RowWriter(options);
    if (options.format === 'parquet') return eachFile(readParquetMessage, context);
    if (options.format === 'xml') return eachFile(await xmlReader(options, rows), context);
    const isNamed = hasNamedColumns(options);
    const input: InputOptions = {
      input: options.input,
      charset: options.charset,
      skip: options.skipLines + Number(hasHeader(options) && !isNamed),
      needsStart: isNamed && hasHeader(options),
      readWorkbook: isNamed ? (file, results) => readWorkbook(file, options, rows, results) : undefined,
      onlyWorkbooks: options.format === 'excel',
    };
    const parser = new MessageParser(readerOf(options, rows), input, context);
    return (message) => parser.parse(message);
  },
});
