// Each figure of docs/limits.md links to a file, and its title names the constant there that it must equal.
import { readFileSync } from 'node:fs';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';

const PAGE = new URL('../../docs/limits.md', import.meta.url);
const FIGURE = /\[([\d,]+) ?(\w*)\]\((\.\.\/\S+?\.tsx?)(?: ["']([\w-]+)["'])?\)/g;
const UNITS = { KiB: 2 ** 10, Mi: 2 ** 20, MiB: 2 ** 20, GiB: 2 ** 30, million: 1e6, s: 1000, ms: 1, '': 1 };

const page = readFileSync(PAGE, 'utf8');

/** Read from the source, so that a module need not export a constant for the manual's sake. */
function constant(name: string, file: URL): number {
  const source = readFileSync(file, 'utf8');
  const formula = new RegExp(String.raw`(?:const ${name} = |(?:^ +|')${name}'?: )([\w *+-]+)[;,]`, 'm').exec(
    source,
  )?.[1];
  if (formula) return runInNewContext(formula.replace(/\b[A-Z]\w+/g, (other) => constant(other, file)));
  const from = new RegExp(String.raw`\b${name}\b[^}]*\} from '(.+)'`).exec(source)?.[1];
  if (!from) throw new Error(`${file.pathname} no longer sets ${name}. Correct docs/limits.md.`);
  return constant(name, new URL(from, file));
}

const figures = [...page.matchAll(FIGURE)].map((match) => [...match]);

test.each(figures.filter((figure) => !figure[4]))('%s is what the refusal says', (_, amount, unit, path) => {
  expect(readFileSync(new URL(path, PAGE), 'utf8').toLowerCase()).toContain(
    `up to ${amount} ${unit}`.toLowerCase(),
  );
});

test.each(figures.filter((figure) => figure[4]))('%s', (_, amount, unit, path, name) => {
  const file = new URL(path, PAGE);
  const unitInCode = name.endsWith('_MIB') ? UNITS.MiB : /seconds$/i.test(name) ? UNITS.s : 1;
  expect(Number(amount.replaceAll(',', '')) * UNITS[unit]).toBe(constant(name, file) * unitInCode);
});

test('no figure but a status code goes unchecked', () => {
  expect(page.replace(FIGURE, '').match(/\b(?!(?:413|429|431|503)\b)\d+/g)).toBeNull();
});
