// From the text of one option to its declared type.
import { DiagnosticError } from '../../core/diagnostic.ts';
import { embeddedSecrets, isSecretName } from '../../core/secrets.ts';
import type { OptionSchema } from '../manifest.ts';
import { relax } from './names.ts';
import { parseDuration, parseSize } from '../../dsl/quantities.ts';

export const BOOLEANS = new Map([
  ...['true', 'yes', 'on', '1'].map((word) => [word, true] as const),
  ...['false', 'no', 'off', '0'].map((word) => [word, false] as const),
]);
const MAX_QUOTED = 60;

export function invalidValue(
  name: string,
  schema: OptionSchema,
  text: string,
  wanted: string,
): DiagnosticError {
  const hidden = schema.secret || isSecretName(name) || embeddedSecrets(text).length > 0;
  const quoted = hidden || text.length > MAX_QUOTED ? 'this value' : JSON.stringify(text);
  const unset = text.includes('${')
    ? ' A ${NAME} that is not set stays as text: set it, or write ${NAME:default}.'
    : '';
  return new DiagnosticError({
    code: 'invalid-option',
    message: `Option --${name} cannot be ${quoted}.`,
    remedy: `Give ${wanted}.${unset}`,
  });
}

function readNumber(schema: OptionSchema, text: string, refuse: (wanted: string) => never): number {
  const { syntax, type, minimum, maximum, exclusiveMinimum } = schema;
  let value: number;
  if (syntax === 'duration')
    value = parseDuration(text) ?? refuse('a duration such as 500ms, 5s, 2m or PT5S');
  else if (syntax === 'size') value = parseSize(text) ?? refuse('a size such as 512KB or 16MB');
  else value = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(text.trim()) ? Number(text) : NaN;

  const unit = syntax === 'duration' ? ' ms' : syntax === 'size' ? ' bytes' : '';
  if (type === 'integer' && !Number.isSafeInteger(value)) refuse(`a whole number${unit && ` of${unit}`}`);
  if (!Number.isFinite(value)) refuse('a number such as 5 or 0.25');
  if (minimum !== undefined && value < minimum) refuse(`at least ${minimum}${unit}`);
  if (exclusiveMinimum !== undefined && value <= exclusiveMinimum)
    refuse(`more than ${exclusiveMinimum}${unit}`);
  if (maximum !== undefined && value > maximum) refuse(`at most ${maximum}${unit}`);
  return value;
}

/** Converts the text of an option that is neither a list nor a map. */
export function readScalar(name: string, schema: OptionSchema, text: string): string | number | boolean {
  const refuse = (wanted: string): never => {
    throw invalidValue(name, schema, text, wanted);
  };
  if (schema.enum) {
    return (
      schema.enum.find((choice) => String(choice) === text) ??
      schema.enum.find((choice) => relax(String(choice)) === relax(text.trim())) ??
      refuse(`one of ${schema.enum.join(', ')}`)
    );
  }
  if (schema.type === 'boolean') return BOOLEANS.get(text.trim().toLowerCase()) ?? refuse('true or false');
  if (
    ['number', 'integer'].includes(schema.type ?? '') ||
    ['duration', 'size'].includes(schema.syntax ?? '')
  ) {
    return readNumber(schema, text, refuse);
  }
  if (text.length < (schema.minLength ?? 0)) {
    refuse(schema.minLength === 1 ? 'a value that is not empty' : `at least ${schema.minLength} characters`);
  }
  return text;
}

/** A comma list, in which `\,` is a comma. */
export function splitList(text: string): string[] {
  return text
    .split(/(?<!\\),/)
    .map((item) => item.replaceAll('\\,', ',').trim())
    .filter((item) => item !== '');
}

// A typed `\n` separates pairs only where another pair follows, so that paths and patterns keep theirs.
const PAIR_BREAK = /\r?\n|\\n(?=[ \t]*(?:[\w.$/-]+[ \t]*(?:=(?!=)|:(?!\\))|\\n|$))/;
const PAIR = /^((?:\$\{[^{}]*\}|\$(?!\{)|[^\s=:$])+)\s*[=:]\s*(.*)$/s;

/** `a=1 \n b=2`. Backslashes stay as typed. */
export function splitPairs(name: string, schema: OptionSchema, text: string): [string, string][] {
  return text
    .split(PAIR_BREAK)
    .map((line) => line.trim())
    .filter((line) => line !== '' && !/^[#!]/.test(line))
    .map((line) => {
      const [, key, value = ''] = PAIR.exec(line) ?? [];
      if (key === undefined) throw invalidValue(name, schema, line, "pairs such as 'a=1 \\n b=2'");
      return [key, value];
    });
}

const withControls = (text: string) =>
  text.replaceAll('\\n', '\n').replaceAll('\\t', '\t').replaceAll('\\r', '\r');

/** A path or a pattern: it has a drive letter, or a backslash that is no `\n`, `\r` or `\t`. */
const keepsBackslashes = (text: string) => /\\[^nrt]|\\$|\b[A-Za-z]:\\\w\w/.test(text);

/** Makes a typed `\n`, `\r` or `\t` the control character, in a delimiter and in the strings of an expression. */
export function readControls(name: string, schema: OptionSchema, text: string): string {
  const convert = (part: string) => (keepsBackslashes(part) ? part : withControls(part));
  if (schema.syntax === 'expression' || schema.syntax === 'aggregation')
    return text.replace(/'[^']*'|"[^"]*"/g, convert);
  return /delimiter|separator|terminator/i.test(name) ? convert(text) : text;
}
