import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const pagesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.md'))
    .map((file) => join(folder, file));

export const PAGES = ['README.md', 'CHANGELOG.md', ...pagesIn('docs'), ...pagesIn('examples')];

/** The code blocks in one language, of these pages or of all. */
export function examplesOf(language: string, pages = PAGES): { page: string; code: string }[] {
  const block = new RegExp(`^ *\`{3}${language}\n(.*?)^ *\`{3}`, 'gms');
  return pages.flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(block)].map(([, code]) => ({ page, code })),
  );
}
