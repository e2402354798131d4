import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readLog } from '../../workflows/log/reader.ts';
import type { RunOptions } from '../../workflows/project.ts';
import { runWorkflow } from '../../workflows/run.ts';
import { scratch } from './cli.ts';

/** Writes a step from its settings on one line: `source=csv filePath=a.csv target=console`. */
export function step(name: string | number, settings: string, sql = ''): string {
  const lines = settings.split(/ (?=[\w.]+=|options\b|args\b)/);
  let level = 1;
  const indented = lines.map((line) => {
    const own = /^(source|target|writeMode|when|onError|loopOver|skipFollow)/.test(line) ? 1 : level;
    level = /^(options|args)$/.test(line) ? 3 : Math.max(2, own);
    return `--${' '.repeat(own)}${line}`;
  });
  return [`-- step=${name}`, ...indented, sql, ''].join('\n');
}

/** A directory with these files, in which workflows run with one log. */
export function workspace(files: Record<string, string | Buffer> = {}, shared: Partial<RunOptions> = {}) {
  const directory = scratch({ 'connections.yaml': 'db: sqlite:db.sqlite\n', ...files });
  const path = (name: string) => join(directory, name);
  const logUrl = shared.logUrl ?? `sqlite:${path('log.db')}`;
  const printed: string[] = [];
  const quiet = () => {};
  const log = { info: quiet, warn: quiet, error: quiet, redact: (text: string) => text };

  /** `header` is `NAME key=value …`. */
  function write(header: string, ...steps: string[]): string {
    const [name, ...settings] = header.split(' ');
    writeFileSync(
      path(`${name}.sql`),
      [`-- workflow=${name}`, ...settings.map((line) => `--  ${line}`), ...steps].join('\n'),
    );
    return path(`${name}.sql`);
  }
  const runFile = (file: string, options: Partial<RunOptions> = {}) =>
    runWorkflow({
      file,
      logUrl,
      log,
      print: (text) => printed.push(text),
      threads: (options.engine ?? shared.engine) ? undefined : 1,
      ...shared,
      ...options,
    });
  const run = (...steps: string[]) => runFile(write('test', ...steps));
  const read = (name: string) => readFileSync(path(name), 'utf8');
  return {
    directory,
    path,
    logUrl,
    printed,
    write,
    runFile,
    run,
    read,
    /** What a source gives, as lines of CSV without the headings. */
    rows: async (source: string, sql = '') => {
      await runFile(
        write(
          'peek',
          step(1, `${source} target=csv filePath=peek.csv header=false writeMode=overwrite`.trim(), sql),
        ),
      );
      return read('peek.csv').split('\n').slice(0, -1);
    },
    job: (id: number) => readLog(logUrl, (reader) => reader.job(id)),
    jobs: async (workflow: string) =>
      (await readLog(logUrl, (reader) => reader.jobs({ workflow }, { page: 0, size: 100 }))).items.reverse(),
    rejected: async (id: number) =>
      (await readLog(logUrl, (reader) => reader.rejected(id, { page: 0, size: 100 }))).items,
  };
}
