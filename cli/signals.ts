import { EXIT_CODES } from './exit.ts';
import { note } from './output.ts';

/** npm passes on the Ctrl-C that the terminal has already sent to both, so one press can arrive twice. */
const SAME_PRESS_MS = 500;

/** Resolves at the first request to stop. A second one ends the process at once. */
export function stopRequested(
  ifCutShort = 'Stages that are still running will be adopted by the next server.',
  whileStopping = 'Stopping once the streams have drained.',
): Promise<void> {
  let firstAt: number | undefined;
  return new Promise((resolve) => {
    function onSignal() {
      if (firstAt === undefined) {
        firstAt = performance.now();
        note(`${whileStopping} Press Ctrl-C again to exit at once.`);
        resolve();
      } else if (performance.now() - firstAt > SAME_PRESS_MS) {
        note(ifCutShort);
        process.exit(EXIT_CODES.interrupted.code);
      }
    }
    process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  });
}
