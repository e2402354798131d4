// Times as messages spell them, and the time zones that they are read in.
export { timeReader, type TimeReaderOptions } from '../../../formats/locale/time/reader.ts';
export { sortableTime } from './sortable.ts';
export { timeZone, type TimeZone } from '../../../formats/locale/time/zone.ts';
export { wakeBy } from './wake-by.ts';
