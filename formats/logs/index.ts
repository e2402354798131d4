// The lines of logs.
export { type AccessLogEntry, readAccessLog } from './access-log.ts';
export { readLogfmt } from './logfmt.ts';
