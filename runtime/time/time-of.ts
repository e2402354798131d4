// Reads a message's event time. It is loaded only by the stages that need it.
import * as z from 'zod';
import type { Message } from '../../core/message.ts';
import type { RawOptions } from '../../plan/manifest.ts';
import type { EventTimeSpec } from '../../plan/spec.ts';
import { eventTimeOptions } from '../../sdk/event-time.ts';
import { messageExpression } from '../../sdk/expression.ts';
import { timeReader } from '../../sdk/kit/time/index.ts';
import { parseOptions } from '../modules/options.ts';

const schema = z.object(eventTimeOptions);

export type TimeOptions = z.output<typeof schema>;

export function compileTime({ time, timeFormat, zone }: TimeOptions): (message: Message) => number {
  if (time === undefined) return (message) => message.time;
  const [evaluate, read] = [messageExpression(time), timeReader({ timeFormat, zone })];
  return (message) => read(evaluate(message));
}

/** The options of the next stage, for its producer. */
export function timeOptionsOf(spec: EventTimeSpec): TimeOptions {
  const app = { name: 'the next stage', type: 'processor', description: '', options: schema } as const;
  return parseOptions(app, spec as RawOptions) as TimeOptions;
}
