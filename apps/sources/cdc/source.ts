// What the `cdc` and `debezium` sources share: a session for each run of the handler, and the clean-up.
import { hash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { AppContext, SourceHandler } from '../../../sdk/index.ts';
import { type CaptureSettings, loadCaptureDriver } from '../../../connectors/cdc/index.ts';
import { Capture, type CaptureOptions } from './capture.ts';

export type SourceSettings = Omit<CaptureSettings, 'reader' | 'isTemporary'>;
type Identity = Pick<AppContext, 'stream' | 'stageId' | 'epoch'>;

/** It fits PostgreSQL's 63 characters, and differs between servers that have a stream of the same name. */
function readerName({ stream, stageId, epoch }: Identity): string {
  const readable = `${stream}_${stageId}`.toLowerCase().replace(/[^a-z\d]/g, '_');
  return `millrace_${readable.slice(0, 40)}_${hash('sha256', `${stream} ${stageId} ${epoch}`).slice(0, 12)}`;
}

export async function removeCapture(given: SourceSettings, identity: Identity): Promise<void> {
  await (await loadCaptureDriver(given.url)).remove?.({ ...given, reader: readerName(identity) });
}

export async function captureSource(
  given: SourceSettings,
  options: Omit<CaptureOptions, 'named'>,
  context: AppContext,
): Promise<SourceHandler> {
  if (context.instance.index > 0) {
    context.log.info('Only instance 0 reads the log. This one stands idle.');
    return async ({ signal }) => {
      if (!signal.aborted) await once(signal, 'abort');
    };
  }
  const driver = await loadCaptureDriver(given.url);
  const { inProcess } = context;
  let named: string[] = [];
  const settings: CaptureSettings = {
    ...given,
    reader: readerName(inProcess ? { ...context, epoch: randomUUID() } : context),
    isTemporary: inProcess,
    select(namespace) {
      const selection = given.select(namespace);
      ({ named } = selection);
      return selection;
    },
  };
  // An update that cannot work then fails in standby, before its predecessor is stopped.
  await (await driver.open(settings)).close();
  if (inProcess && !given.slot) context.onClose(() => driver.remove?.(settings));

  return async (run) => {
    const database = await driver.open(settings);
    const close = () => void database.close();
    run.signal.addEventListener('abort', close);
    try {
      if (!run.signal.aborted)
        await new Capture(database, { ...options, named: () => named }, context, run).run();
    } finally {
      run.signal.removeEventListener('abort', close);
      await database.close();
    }
  };
}
