// The smallest apps that work by event time, for tests of the runtime.
import * as z from 'zod';
import { defineProcessor, eventTimeOptions, option, secondInputOptions } from '../../sdk/index.ts';

const MINUTE = 60_000;

function count(_options, { keyed, eventTime }) {
  const counts = keyed.map('counts');
  eventTime.onTimer(({ at }) => {
    const count = counts.get(String(at));
    counts.delete(String(at));
    return `${keyed.key} ${new Date(at - MINUTE).toISOString().slice(11, 16)} ${count}`;
  });
  return () => {
    const end = (Math.floor(eventTime.time / MINUTE) + 1) * MINUTE;
    if (end <= eventTime.clock) eventTime.late();
    counts.set(String(end), (counts.get(String(end)) ?? 0) + 1);
    eventTime.setTimer(end);
  };
}

const options = { key: option.expression(), ...eventTimeOptions };

export const minuteCounts = defineProcessor({
  name: 'minutes',
  description: 'Sends "KEY HH:MM COUNT" for each key and minute.',
  options: z.object(options),
  key: { option: 'key' },
  eventTime: true,
  create: count,
});

export const minuteCountsOfTwo = defineProcessor({
  ...minuteCounts,
  options: z.object({ ...options, ...secondInputOptions }),
  secondInput: true,
  create(given, context) {
    const handler = count(given, context);
    context.onSecondInput(handler);
    return handler;
  },
});
