import { Message } from '../message.ts';
import { RecordMark } from './record-mark.ts';

class MarkedRecord extends Message {
  override mark: RecordMark | undefined = undefined;
}

/** The record with this mark, which may be given as its text. It is the record itself if there is none. */
export function withMark(record: Message, given: unknown): Message {
  const mark = given instanceof RecordMark ? given : RecordMark.parse(given);
  if (!mark) return record;
  const marked = new MarkedRecord(record.body, record.headers, record.key, record.start, record.end);
  marked.mark = mark;
  return marked;
}
