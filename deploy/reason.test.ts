import { expect, test } from 'vitest';
import { endOfLog, exitReason, OUT_OF_MEMORY } from './reason.ts';

const ANALYSIS =
  '***\nAPPLICATION FAILED TO START\n***\n\nDescription:\n\nPort 80 is in use.\n\nAction:\n\nFree it.\n';

test.each([
  [ANALYSIS, 'Its log ends: Port 80 is in use. Action: Free it.'],
  [
    `${ANALYSIS}2026-01-01T00:00:00Z INFO Starting\nCaused by: a later fault\n`,
    'Its log ends: Caused by: a later fault',
  ],
  ['Terminating due to java.lang.OutOfMemoryError: Java heap space\n', OUT_OF_MEMORY],
  [
    'Exception in thread "main" java.lang.UnsupportedClassVersionError: a/B is too new (class file version 65.0)\n',
    'needs Java 21',
  ],
])("a JVM's last words are explained: %#", (log, reason) => {
  expect(exitReason(1, endOfLog(log))).toContain(reason);
});
