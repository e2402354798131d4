// `millrace/kit/polling`: for sources that poll, and tasks that wait for something.
export { parseDuration } from '../../../dsl/quantities.ts';
export { LookBack, lookBackOption, type LookBackSettings, type PositionedPage } from './look-back.ts';
export { createPoller, pollerOptions } from './poller.ts';
export {
  type PageProgress,
  queryUntilEmpty,
  pollingOptions,
  type PollingOptions,
  pollingSource,
  queryPollingOptions,
  sendAsArray,
  sendPages,
} from './polling-source.ts';
export { pollUntilFound, sensorOptions } from './sensor.ts';
