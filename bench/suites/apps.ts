// Each connector beside a bare loop on its client library. A file of bench/apps/ exports its `cases`.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Rates } from '../apps/storage/timing.ts';
import { row } from '../harness/rows.ts';
import type { Bench } from '../harness/suite.ts';

export const APP_FILES = readdirSync(join(import.meta.dirname, '..', 'apps'))
  .filter((file) => file.endsWith('.ts'))
  .map((file) => file.slice(0, -'.ts'.length));

export async function appsSuite({ options, attempt, report }: Bench): Promise<void> {
  for (const file of options.app ?? APP_FILES) {
    await attempt(file, async () => {
      const { cases = [] }: { cases?: { app: string; run(): Promise<Rates> }[] } = await import(
        `../apps/${file}.ts`
      );
      for (const each of cases) {
        await attempt(each.app, async () => {
          const { millrace, bare } = await each.run();
          report(
            row({ scenario: each.app, broker: 'none' }, 'messages/s vs its client library', millrace, bare),
          );
        });
      }
    });
  }
}
