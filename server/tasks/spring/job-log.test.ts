import { expect, test } from 'vitest';
import { batchFailure } from './job-log.ts';

const ended = (name: string, parameters: string, status: string) =>
  `INFO Job: [FlowJob: [name=${name}]] completed with the following parameters: [{${parameters}}] and the following status: [${status}] in 9ms\n`;

test('a job that did not complete fails the run, unless the app restarted it with success', () => {
  const failed = ended('load', 'day=1', 'FAILED');
  expect(batchFailure(ended('load', '', 'COMPLETED'))).toBeUndefined();
  expect(batchFailure(ended('load', '', 'STOPPED'))).toBe('The Spring Batch job "load" ended as STOPPED.');
  expect(batchFailure(failed + ended('load', 'day=2', 'COMPLETED'))).toContain('"load" ended as FAILED');
  expect(batchFailure(failed + ended('report', 'day=1', 'COMPLETED'))).toContain('"load" ended as FAILED');
  expect(batchFailure(failed + ended('load', 'day=1', 'COMPLETED'))).toBeUndefined();
});
