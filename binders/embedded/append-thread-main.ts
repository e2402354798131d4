// The other end of an `AppendThread`.
import { parentPort, workerData } from 'node:worker_threads';
import type { ThreadRequest, ThreadSetup } from './append-thread.ts';
import { Broker } from './broker.ts';

/** A longer wait for the lock or for room is left to the publisher, which reports it. */
const WAIT_MS = 100;

const { url, destination: name, shared } = workerData as ThreadSetup;
const port = parentPort!;
const broker = new Broker({ url });
const destination = await broker.open(name, { create: false });

async function obey(request: ThreadRequest): Promise<void> {
  if (!request) {
    destination.release();
    return port.close();
  }
  const rows = request.map(({ start, end, ...row }) => ({
    ...row,
    body: Buffer.from(shared, start, end - start),
  }));
  const appending = broker.retries.whileLockedOrFull(
    () => destination.append(rows),
    AbortSignal.timeout(WAIT_MS),
  );
  port.postMessage(
    await appending.then(
      () => true,
      () => false,
    ),
  );
}

let turn = Promise.resolve();
port.on('message', (request: ThreadRequest) => void (turn = turn.then(() => obey(request))));
port.postMessage(true);
