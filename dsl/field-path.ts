// Paths to the fields of a JSON payload, such as `customer.city` or `lines[*].sku`.
import { invalidOption } from '../core/invalid-option.ts';

export const EVERY_ELEMENT = -1;
/** The last form is what the option name `--set['a.b']` leaves of its path. */
const STEP = /^'([^']*)'$|(?:^|(?<!^)\.)([^.[\]]+)|\[(\d{1,9}|\*)\]|\['([^']*)'\]/gy;

/** A name, a position in a list, or EVERY_ELEMENT. */
export type Step = string | number;

export function stepsOf(path: string): Step[] {
  const matches = [...path.matchAll(STEP)];
  if (path === '' || matches.map(([text]) => text).join('') !== path)
    invalidOption(
      `"${path}" is not a path.`,
      "Write it like total, customer.city, lines[0].sku, lines[*].sku or ['a.b'].",
    );
  // Taken as it stands, `--remove=payload.pin` would leave the pin in every message.
  const [, root, rest] = /^(payload|\$)\.(.+)/s.exec(path) ?? [];
  if (root)
    invalidOption(
      `A path starts inside the payload, so "${path}" would mean a field named ${root}.`,
      `Write ${rest}, or ['${root}'].${rest} if there is such a field.`,
    );
  return matches.map(
    ([, alone, name, index, inQuotes]) =>
      alone ?? name ?? inQuotes ?? (index === '*' ? EVERY_ELEMENT : Number(index)),
  );
}

const kindOf = (step: Step) => (step === EVERY_ELEMENT ? 'every' : typeof step);

function overlap(one: Step[], other: Step[]): boolean {
  const fork = one.findIndex((step, at) => step !== other[at]);
  return fork < 0 || fork === other.length || kindOf(one[fork]!) !== kindOf(other[fork]!);
}

/** The paths of one edit. It refuses one that overlaps another, since the result would depend on their order. */
export class DistinctPaths {
  readonly #known: [path: string, steps: Step[]][] = [];

  add(path: string): Step[] {
    const steps = stepsOf(path);
    const [other] = this.#known.find(([, known]) => overlap(known, steps)) ?? [];
    if (other !== undefined)
      invalidOption(`The paths ${other} and ${path} overlap.`, 'Leave one out, or use two stages.');
    this.#known.push([path, steps]);
    return steps;
  }
}
