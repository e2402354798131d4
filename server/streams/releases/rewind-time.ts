import * as z from 'zod';
import { parseDuration } from '../../../dsl/quantities.ts';
import { refuse } from '../../../plan/setting.ts';

const ISO_TIME = z.iso.datetime({ offset: true });

function parse(text: string, now: number): number {
  if (text === 'START') return 0;
  if (/^\d{13}$/.test(text)) return Number(text);
  // A bare number would be taken for milliseconds ago, when a year or seconds since 1970 may be meant.
  const ago = /[A-Z]$/.test(text) ? parseDuration(text.toLowerCase()) : undefined;
  if (ago !== undefined) return now - ago;
  const local = text
    .replace(' ', 'T')
    .replace(/^[\d-]+$/, '$&T00:00')
    .replace(/T\d\d:\d\d(?!:)/, '$&:00');
  const full = /T.*[Z+-]/.test(local) ? local : `${local}Z`;
  return ISO_TIME.safeParse(full).success ? Date.parse(full) : NaN;
}

/** Epoch milliseconds, and 0 for the start. A time without an offset is in UTC. */
export function readRewindTime(text: string, now = Date.now()): number {
  const time = parse(text.trim().toUpperCase(), now);
  if (time <= now) return Math.max(0, Math.floor(time));
  refuse(
    'invalid-time',
    Number.isNaN(time)
      ? `"${text}" is not a time to rewind to.`
      : `${new Date(time).toISOString()} is in the future.`,
    'Give start, a time such as 2027-01-31T09:00:00+01:00 (UTC without an offset), or how long ago, such as 2h.',
  );
}
