// `millrace/kit/sinks`: for sinks that write batches.
export { LOG_LEVELS, linePrefix, oneLine } from '../../../core/logger.ts';
export { groupBy } from './group-by.ts';
export { payloadLines } from './log-lines.ts';
export {
  batchLimits,
  batchSizeOption,
  batchWaitOption,
  convertEach,
  valueOrExpression,
  retryUnlessPermanent,
} from './service-sink.ts';
export { standardOutput } from './standard-output.ts';
export { writeTo } from './write-to.ts';
