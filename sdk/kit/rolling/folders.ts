// The folder of a row, named as Hive does, so that query engines skip the folders that a query does not need.
import { PermanentError } from '../../../core/errors.ts';
import { isJsonObject, type JsonObject, type JsonValue } from '../../../core/json/index.ts';
import { NULL_FOLDER } from '../../../formats/parquet/read.ts';
import { explained, misfit, refuse, within } from '../../../formats/values/misfit.ts';
import { isNumber, textOf } from '../../../formats/values/scalars.ts';
import { dayOf, timestampOf, timestampText } from '../../../formats/values/times.ts';
import { FOLDER_RULE } from './options.ts';

const MAX_FOLDER_BYTES = 255;
const MAX_PATH_BYTES = 700;
const UNIT_LENGTHS: Record<string, number> = { year: 4, month: 7, day: 10, hour: 13 };

const escaped = (text: string) => encodeURIComponent(text).replaceAll('*', '%2A');

function valueAt(row: JsonObject, field: string, steps: string[]): JsonValue {
  if (Object.hasOwn(row, field)) return row[field]!;
  let value: JsonValue = row;
  for (const step of steps) value = isJsonObject(value) && Object.hasOwn(value, step) ? value[step]! : null;
  return value;
}

/** A time with a zone counts in UTC, and a number as milliseconds since 1970. */
function timeIn(value: JsonValue): string {
  const seconds =
    typeof value === 'number'
      ? Math.floor(value / 1000)
      : typeof value === 'string' && value.length === 10
        ? dayOf(value) * 86_400
        : timestampOf(value).seconds;
  return timestampText({ seconds, nanos: 0 }) ?? misfit(value, 'a time in milliseconds since 1970');
}

function labelOf(value: JsonValue, unit: string | undefined): string {
  if (value === null) return NULL_FOLDER;
  if (unit) return timeIn(value).slice(0, UNIT_LENGTHS[unit]);
  return escaped(isNumber(value) || typeof value === 'boolean' ? String(value) : textOf(value));
}

/** The fields that `folderChooser` takes out of a row. */
export const takenFields = (rules: string[]) => rules.filter((rule) => !/[.:]/.test(rule));

/**
 * Gives a path that is empty or ends in a slash. With `takesFields`, a field that names a folder is taken out of the
 * row, since readers of Parquet get that column from the path, and some refuse a file that has it too.
 */
export function folderChooser(
  rules: string[],
  takesFields: boolean,
): (row: JsonValue, arrival: number) => string {
  const levels = rules.map((rule) => {
    const [, timeField, unit, plainField] = FOLDER_RULE.exec(rule)!;
    const field = plainField ?? timeField!;
    const name = [field.replaceAll('.', '_'), unit].filter(Boolean).join('_');
    return { field, steps: field.split('.'), unit, name, start: `${escaped(name)}=` };
  });
  const taken = takesFields ? takenFields(rules) : [];
  return (row, arrival) => {
    let path = '';
    if (!isJsonObject(row)) throw new PermanentError('The payload must be an object, for --partition-by.');
    for (const { field, steps, unit, name, start } of levels) {
      try {
        const folder = start + labelOf(field ? valueAt(row, field, steps) : arrival, unit);
        path += `${folder}/`;
        if (folder.length > MAX_FOLDER_BYTES || path.length > MAX_PATH_BYTES)
          refuse('is too long to name a folder.');
        if (name !== field && Object.hasOwn(row, name))
          refuse(`names folders "${name}", as another field is named. Rename that.`);
      } catch (error) {
        throw explained(within(error, field || name));
      }
    }
    for (const field of taken) delete row[field];
    return path;
  };
}
