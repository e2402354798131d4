import {
  appendFileSync,
  closeSync,
  copyFileSync,
  existsSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { sleep } from '../../../sdk/index.ts';
import { started, texts } from '../../../test/support/apps.ts';
import { scratch } from '../../../test/support/cli.ts';
import file from '../file.ts';
import { Tail } from './tail.ts';

/** A followed file whose every poll the test makes itself. */
function following(files: Record<string, string | Buffer>, options = {}) {
  const directory = scratch(files);
  const at = (name: string) => join(directory, name);
  const [stored, changed, errors] = [new Map(), new Map(), []];
  const context = {
    state: {
      get: (key) => (stored.has(key) ? JSON.parse(stored.get(key)) : undefined),
      set: (key, value) => changed.set(key, JSON.stringify(value)),
      commit: async () => changed.forEach((value, key) => stored.set(key, value)),
    },
    log: { info() {}, error: (text) => errors.push(text) },
    count() {},
    maxMessageBytes: () => 2_000_000,
  };
  const start = () => new Tail({ tail: at('a.log'), tailFrom: 'start', ...options }, context);
  let tail = start();
  onTestFinished(() => tail.close());
  return {
    at,
    errors,
    poll: async (onEmit = (_lines) => {}) => {
      const lines = [];
      const commit = async (messages) => {
        onEmit(texts(messages));
        lines.push(...texts(messages));
        await context.state.commit();
      };
      await tail.poll({ commit, signal: new AbortController().signal });
      // Lets the clock of file times move on, as it does between real polls.
      await sleep(12);
      return lines;
    },
    restart: async () => {
      await tail.close();
      tail = start();
    },
  };
}

/** What logrotate does, by each of its settings. */
function rotate(at, { copy = false, compress = false } = {}) {
  for (let number = 30; number > 0; number--)
    for (const ending of ['', '.gz'])
      if (existsSync(at(`a.log.${number}${ending}`)))
        renameSync(at(`a.log.${number}${ending}`), at(`a.log.${number + 1}${ending}`));
  (copy ? copyFileSync : renameSync)(at('a.log'), at('a.log.1'));
  writeFileSync(at('a.log'), '');
  if (!compress) return;
  writeFileSync(at('a.log.1.gz'), gzipSync(readFileSync(at('a.log.1'))));
  const seconds = statSync(at('a.log.1')).mtimeMs / 1000;
  utimesSync(at('a.log.1.gz'), seconds, seconds);
  rmSync(at('a.log.1'));
}

test('every line comes once and in order, whatever happens between polls', async () => {
  const steps = fc.array(fc.constantFrom('write', 'write', 'rotate', 'rotate', 'poll', 'restart'), {
    minLength: 6,
    maxLength: 24,
  });
  const property = fc.asyncProperty(steps, fc.boolean(), fc.boolean(), async (given, copy, compress) => {
    const { at, poll, restart, errors } = following({ 'a.log.1': 'history\n', 'a.log': '' });
    const [written, read] = [[], await poll()];
    for (const step of [...given, 'poll']) {
      if (step === 'write')
        appendFileSync(at('a.log'), `line ${written.push(`line ${written.length + 1}`)}\n`);
      else if (step === 'rotate') rotate(at, { copy, compress });
      else if (step === 'restart') await restart();
      else read.push(...(await poll()));
    }
    expect([read, errors]).toEqual([written, []]);
  });
  await fc.assert(property, { seed: 14, numRuns: 60 });
});

test('files that are rotated under a date are found, and a neighbour with a like name is not', async () => {
  const { at, poll } = following({ 'a.log': 'one\n', 'a-2.log': '', 'ab.log.1': '' });
  expect(await poll()).toEqual(['one']);
  for (const [day, line] of [
    ['01', 'two'],
    ['02', 'three'],
  ]) {
    renameSync(at('a.log'), at(`a-2027-01-${day}.log`));
    writeFileSync(at('a.log'), `${line}\n`);
  }
  for (const name of ['a-2.log', 'ab.log.1']) appendFileSync(at(name), 'other\n');
  expect(await poll()).toEqual(['two', 'three']);
});

test('a failure in the middle of catching up loses none of the rotated files', async () => {
  const { at, poll, restart } = following({ 'a.log': 'one\n' });
  await poll();
  for (const line of ['two', 'three', 'four']) {
    rotate(at, { compress: true });
    appendFileSync(at('a.log'), `${line}\n`);
  }
  const failAtThree = ([line]) => {
    if (line === 'three') throw new Error('down');
  };
  await expect(poll(failAtThree)).rejects.toThrow('down');
  await restart();
  expect(await poll()).toEqual(['three', 'four']);
});

test.runIf(process.platform === 'linux')(
  'a writer that keeps the renamed file open loses no line, nor half of one',
  async () => {
    const { at, poll, restart } = following({ 'a.log': 'first\n' });
    const writer = openSync(at('a.log'), 'a');
    expect(await poll()).toEqual(['first']);
    writeSync(writer, 'la');
    rotate(at);
    appendFileSync(at('a.log'), 'new\n');
    expect(await poll()).toEqual(['new']);
    await restart();
    writeSync(writer, 'te\nlast');
    expect(await poll()).toEqual(['late']);
    closeSync(writer);
    expect(await poll()).toEqual(['last']);
  },
);

test('a file that is rewritten with the same beginning is read from its start', async () => {
  const header = 'h'.repeat(50_000);
  const { at, poll } = following({ 'a.log': `${header}\nold\n` });
  await poll();
  writeFileSync(at('a.log'), `${header}\nnew\n`);
  expect(await poll()).toEqual([header, 'new']);
});

test('a file that is rewritten while its lines are on their way is read from its start', async () => {
  const { at, poll } = following({ 'a.log': 'old\n' });
  expect(await poll(() => writeFileSync(at('a.log'), 'new and longer\n'))).toEqual(['old']);
  expect(await poll()).toEqual(['new and longer']);
});

test.each(['utf8', 'utf16le'])('the hole after a truncation is left out, in %s', async (encoding) => {
  const { at, poll } = following({});
  const writer = openSync(at('a.log'), 'w');
  writeSync(writer, Buffer.from(`\ufeff${'x'.repeat(600_000)}\n`, encoding));
  expect(await poll()).toHaveLength(1);
  for (const line of ['after é', 'again']) {
    truncateSync(at('a.log'));
    writeSync(writer, Buffer.from(`${line}\n`, encoding));
    expect(await poll()).toEqual([line]);
  }
  closeSync(writer);
});

const TEXT = 'one\r\n\u0a0a\u0100\u0d00😀\r\nlast\n';
test.each([
  ['UTF-16LE with a mark', Buffer.from(`\ufeff${TEXT}`, 'utf16le'), {}],
  ['UTF-16BE with a mark', Buffer.from(`\ufeff${TEXT}`, 'utf16le').swap16(), {}],
  ['UTF-16LE by --charset', Buffer.from(TEXT, 'utf16le'), { charset: 'utf-16le' }],
  ['UTF-8 with a mark', Buffer.from(`\ufeff${TEXT}`), { charset: 'windows-1252' }],
])('%s is read, though it comes a byte at a time', async (_, bytes, options) => {
  const { at, poll, restart } = following({ 'a.log': '' }, options);
  const lines = [];
  for (const byte of bytes) {
    appendFileSync(at('a.log'), Buffer.of(byte));
    lines.push(...(await poll()));
    await restart();
  }
  expect(lines).toEqual(TEXT.trim().split(/\r?\n/));
});

test('lines that may be lost are reported', async () => {
  const { at, poll, restart, errors } = following({ 'a.log': 'one\n' });
  await poll();
  await restart();
  writeFileSync(at('a.log.1.xz'), 'compressed');
  writeFileSync(at('next'), 'new\n');
  renameSync(at('next'), at('a.log'));
  expect(await poll()).toEqual(['new']);
  expect(errors.join()).toMatch(/is gone.*a\.log\.1\.xz was compressed/);
});

test('a line that no message can hold stops the source after the lines before it', async () => {
  const { poll } = following({ 'a.log': `short\n${'x'.repeat(5_000_000)}` });
  const sent = [];
  await expect(poll((lines) => sent.push(...lines))).rejects.toThrow('The line at byte 6 is longer');
  expect(sent).toEqual(['short']);
});

test('the source starts at the last line, and follows through restarts, rotation and truncation', async () => {
  const path = join(scratch({ log: 'old\no' }), 'log');
  const app = await started(file, { tail: path, 'tail-polling-delay': 5 });
  const wanted: string[] = [];
  const gets = (...lines: string[]) =>
    expect.poll(() => texts(app.outputs)).toEqual(wanted.push(...lines) && wanted);
  await expect.poll(() => app.log.join()).toContain('Following');
  appendFileSync(path, 'ne\r\ntw');
  await gets('one');
  await app.restart();
  appendFileSync(path, 'o\n');
  await gets('two');
  app.pause(true);
  await expect.poll(() => app.status().phase).toBe('paused');
  appendFileSync(path, 'last');
  renameSync(path, `${path}.1`);
  writeFileSync(path, 'new\n');
  await app.restart();
  await gets('last', 'new');
  writeFileSync(path, 'emptied and longer\n');
  await gets('emptied and longer');
});

test.each([
  ['\n', 'utf8', ''],
  ['\r\n', 'utf16le', '\ufeff'],
])('a stack trace is joined across polls and a restart, with %j in %s', async (end, encoding, mark) => {
  const bytes = (...lines) => Buffer.from(lines.map((line) => line + end).join(''), encoding);
  const options = { recordStart: '^\\d', recordTimeout: 60_000 };
  const start = Buffer.concat([Buffer.from(mark, encoding), bytes('1 fine', '2 broke', '\tat a')]);
  const { at, poll, restart } = following({ 'a.log': start }, options);
  expect([await poll(), await poll()]).toEqual([['1 fine'], []]);
  await restart();
  appendFileSync(at('a.log'), bytes('', 'Caused by: b', '3 last', '\tat c'));
  expect(await poll()).toEqual(['2 broke\n\tat a\n\nCaused by: b']);
  options.recordTimeout = 0;
  await restart();
  expect([await poll(), await poll()]).toEqual([['3 last\n\tat c'], []]);
});

test('a record that never ends is cut, and loses no line', async () => {
  const text = `1 start\n${'\tat somewhere\n'.repeat(50_000)}`;
  const { poll } = following({ 'a.log': text }, { recordStart: '^\\d', recordTimeout: 0 });
  const records = await poll();
  expect([records.length, `${records.join('\n')}\n` === text]).toEqual([3, true]);
});
