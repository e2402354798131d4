import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { binderContract } from '../../test/contracts/binder.ts';

binderContract(
  'embedded',
  async () => {
    const directory = mkdtempSync(join(tmpdir(), 'millrace-embedded-'));
    return {
      settings: { url: `embedded:${directory}`, provision: true },
      stop: async () => rmSync(directory, { recursive: true }),
    };
  },
  {
    'cut connections lose nothing and keep first copies in order': 'It has no connections.',
    'sends, reads, dead letters and state outlast a restart':
      'It has no process to restart. Locked files and a full disk have tests of their own.',
  },
);
