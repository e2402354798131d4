import { PermanentError } from '../../core/errors.ts';
import { isJsonObject, type JsonValue, parseJson, stringifyJson } from '../../core/json/index.ts';

/** A value that its type cannot hold. It gathers the path of its field while it passes up through a record. */
export class Misfit {
  readonly path: string[] = [];
  readonly problem: string;

  constructor(problem: string) {
    this.problem = problem;
  }
}

export const shown = (value: unknown) => stringifyJson(value).slice(0, 60);

/** It is no `Error`, since the branches of a union are tried in turn, and a stack trace for each would be slow. */
export function refuse(problem: string): never {
  // oxlint-disable-next-line only-throw-error
  throw new Misfit(problem);
}

export const misfit = (value: unknown, expected: string) =>
  refuse(`is ${shown(value)}, which is not ${expected}.`);

/** Adds the name of a field, or a place in a list, to the path of a misfit. */
export function within(error: unknown, name: string | number): unknown {
  if (error instanceof Misfit) error.path.unshift(typeof name === 'number' ? `[${name}]` : `.${name}`);
  return error;
}

/** The error that users see. */
export function explained(error: unknown): unknown {
  if (!(error instanceof Misfit)) return error;
  const path = error.path.join('').replace(/^\./, '').slice(0, 200);
  return new PermanentError(`${path ? `The field "${path}"` : 'The payload'} ${error.problem}`);
}

/** Gives what `convert` makes of a text of JSON, or throws the error that users see. */
export function fromJson<Result>(json: string, convert: (value: JsonValue) => Result): Result {
  try {
    return convert(parseJson(json));
  } catch (cause) {
    if (cause instanceof SyntaxError) throw new PermanentError('The payload is not JSON.', { cause });
    if (cause instanceof RangeError)
      throw new PermanentError('The payload is past a limit of JSON.', { cause });
    throw explained(cause);
  }
}

export function listOf<Item>(value: JsonValue, convert: (item: JsonValue) => Item): Item[] {
  if (!Array.isArray(value)) return misfit(value, 'a list');
  const items: Item[] = [];
  try {
    for (const item of value) items.push(convert(item));
  } catch (error) {
    throw within(error, items.length);
  }
  return items;
}

export const objectOf = (value: JsonValue) => (isJsonObject(value) ? value : misfit(value, 'an object'));

export function entriesOf<Entry>(
  value: JsonValue,
  convert: (key: string, item: JsonValue) => Entry,
): Entry[] {
  return Object.entries(objectOf(value)).map(([key, item]) => {
    try {
      return convert(key, item);
    } catch (error) {
      throw within(error, key);
    }
  });
}

/** A field that the schema lacks would be lost. */
export const refuseUnknown = () =>
  refuse('is not in the schema. Add it there, or remove it with transform --remove.');
