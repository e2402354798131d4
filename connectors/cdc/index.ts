// Change capture: reading the logs of databases, and reading the change events that come of them.
import { invalidOption } from '../../core/invalid-option.ts';
import type { CaptureDriver } from './database.ts';

export type * from './database.ts';
export {
  type ChangeEvent,
  changeEventOf,
  changeOptions,
  keyOf,
  refuseSharedTruncation,
  sameNames,
  TABLE_HEADER,
} from './event.ts';
export { withoutStale } from './versions.ts';

/**
 * Loads the driver for the database that a URL names.
 *
 * @example
 * ```ts
 * import { loadCaptureDriver } from 'millrace/connectors/cdc';
 *
 * const url = 'postgres://localhost/shop';
 * const select = () => ({ includes: () => true, named: [] });
 * const database = await (await loadCaptureDriver(url)).open({ url, select, reader: 'audit', isTemporary: true });
 * await database.tables();
 * await database.start(undefined);
 * console.log(await database.read(1000));
 * ```
 */
export function loadCaptureDriver(url: string): Promise<CaptureDriver> {
  const scheme = /^\s*(?:jdbc:)?([a-z]+)/i.exec(url)?.[1]?.toLowerCase();
  if (scheme === 'postgres' || scheme === 'postgresql') return import('./postgres/capture.ts');
  if (scheme === 'mysql' || scheme === 'mariadb') return import('./mysql/capture.ts');
  if (scheme === 'mongodb') return import('./mongodb/capture.ts');
  return invalidOption(
    'Changes can be captured from PostgreSQL, MySQL, MariaDB and MongoDB.',
    'Start --url with postgres://, mysql://, mariadb:// or mongodb://.',
  );
}
