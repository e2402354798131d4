// Readers for logs, in which each line names its own fields.
import { readAccessLog, readLogfmt } from '../../../formats/logs/index.ts';
import { describeError, invalidOption, PermanentError } from '../../../sdk/index.ts';
import { quoted } from '../../../sdk/kit/messages/index.ts';
import { lineReader, type Reader } from './reader.ts';
import type { RowWriter } from './rows.ts';

export const accessLogReader = () => lineReader((line) => JSON.stringify(readAccessLog(line)));

/** A key that comes twice keeps both values, as a list. */
export function logfmtReader(rows: RowWriter): Reader {
  return lineReader((line) => {
    const fields = new Map<string, string[]>();
    for (const [key, value] of readLogfmt(line)) {
      const json = value === true ? 'true' : rows.value(key, value);
      if (!fields.get(key)?.push(json)) fields.set(key, [json]);
    }
    let json = '';
    for (const [key, values] of fields)
      json += `${json && ','}${quoted(key)}:${values.length > 1 ? `[${values.join(',')}]` : values[0]}`;
    return `{${json}}`;
  });
}

function compiled(pattern: string): RegExp {
  try {
    // Python and Go spell a named group with a P. A dot takes line breaks too, for the lines of a stack trace.
    return new RegExp(pattern.replace(/(?<!\\)\(\?P</g, '(?<'), 's');
  } catch (error) {
    return invalidOption(`--pattern is wrong: ${describeError(error)}.`, "Write it in JavaScript's syntax.");
  }
}

export function patternReader(pattern: string, rows: RowWriter): Reader {
  const matcher = compiled(pattern);
  // The empty alternative always matches, and a match lists every group.
  const names = Object.keys(new RegExp(`|${matcher.source}`).exec('')!.groups ?? {});
  if (names.length === 0)
    invalidOption('--pattern has no named group.', 'Name each field, as in (?<level>\\w+).');
  rows.typesOf(names);
  const keys = names.map((name, at) => `${at === 0 ? '{' : ','}${JSON.stringify(name)}:`);
  return lineReader((line) => {
    const groups: Partial<Record<string, string>> | undefined = matcher.exec(line)?.groups;
    if (!groups) throw new PermanentError('It does not match --pattern.');
    let json = '';
    for (let at = 0; at < names.length; at++)
      json += keys[at] + rows.value(names[at]!, groups[names[at]!] ?? null);
    return `${json}}`;
  });
}
