// Installs the dependencies of a fresh clone. Plain JavaScript, since nothing can run TypeScript yet.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

if (!existsSync(new URL('../node_modules/.package-lock.json', import.meta.url))) {
  console.log('Installing dependencies. This takes a minute or two where SQLite has to be compiled.');
  execSync('npm ci --include=dev --no-audit --no-fund', { stdio: 'inherit' });
}
