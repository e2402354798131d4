import { PermanentError } from '../../core/errors.ts';
import { unescaped } from './escapes.ts';

/** A request in an access log. A field for which the log has `-` is null. */
export interface AccessLogEntry {
  client: string | null;
  ident: string | null;
  user: string | null;
  /** In ISO 8601, with the log's own offset. */
  time: string;
  method: string | null;
  path: string | null;
  protocol: string | null;
  /** The request as it was logged, only where it is not a method, a path and a protocol. */
  request?: string;
  status: number | null;
  bytes: number | null;
  /** Only in the combined format. */
  referer?: string | null;
  /** Only in the combined format. */
  userAgent?: string | null;
  /** Whatever follows the standard fields. */
  extra?: string;
}

const QUOTED = String.raw`"([^"\\]*(?:\\.[^"\\]*)*)"`;
const TIME = String.raw`\[(\d\d)/(\w{3})/(\d{4}):((?:[01]\d|2[0-3]):[0-5]\d:[0-6]\d(?:\.\d+)?) ([-+]\d\d):?(\d\d)\]`;
const LINE = new RegExp(
  String.raw`^(\S+) (\S+) (.{1,256}?) ${TIME} ${QUOTED} (\d{3}|-) (\d{1,15}|-)(?: ${QUOTED} ${QUOTED})?(?: (.*))?$`,
);
const REQUEST = /^([A-Z][A-Z_-]*) (.+) ([A-Z]+\/[\d.]+)$/;
const MONTHS = new Map(
  'jan feb mar apr may jun jul aug sep oct nov dec'
    .split(' ')
    .map((name, at) => [name, String(at + 1).padStart(2, '0')]),
);

const textIn = (field: string) => (field === '-' ? null : unescaped(field));
const numberIn = (field: string) => (field === '-' ? null : Number(field));

/**
 * Reads a line in the common or the combined log format of Apache and nginx. It throws a `PermanentError` for any
 * other.
 *
 * @example
 * ```ts
 * import { readAccessLog } from 'millrace/formats/logs';
 *
 * readAccessLog('10.0.0.1 - - [02/Mar/2026:13:55:36 +0100] "GET / HTTP/1.1" 200 512').status; // 200
 * ```
 */
export function readAccessLog(line: string): AccessLogEntry {
  const fields = LINE.exec(line.trim()) as string[] | null;
  const month = fields && MONTHS.get(fields[5]!.toLowerCase());
  if (!fields || !month)
    throw new PermanentError(
      'It is in neither the common nor the combined log format. Read another layout with --format=regex.',
    );
  const request = textIn(fields[10]!);
  const parts = request === null ? null : REQUEST.exec(request);
  const entry: AccessLogEntry = {
    client: textIn(fields[1]!),
    ident: textIn(fields[2]!),
    user: textIn(fields[3]!),
    time: `${fields[6]}-${month}-${fields[4]}T${fields[7]}${fields[8]}:${fields[9]}`,
    method: parts?.[1] ?? null,
    path: parts?.[2] ?? null,
    protocol: parts?.[3] ?? null,
    status: numberIn(fields[11]!),
    bytes: numberIn(fields[12]!),
  };
  if (request && !parts) entry.request = request;
  if (fields[13] !== undefined) {
    entry.referer = textIn(fields[13]);
    entry.userAgent = textIn(fields[14]!);
  }
  if (fields[15]) entry.extra = fields[15];
  return entry;
}
