// What a number in a spreadsheet stands for depends on how its cell is formatted.

const DAY_MS = 86_400_000;
/** Excel keeps this many digits. Any beyond them in a fraction are the noise of binary arithmetic. */
export const EXCEL_DIGITS = 15;

/** Of the built-in formats, only whether one shows a date or a time matters. */
export function formatOfId(id: number): string {
  if ((id >= 18 && id <= 21) || (id >= 45 && id <= 47)) return 'h:mm';
  return (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 50 && id <= 58) ? 'yyyy-mm-dd' : '';
}

function dateText(days: number, is1904: boolean): string {
  // The 1900 calendar has a 29 February that never was.
  const epoch = is1904 ? Date.UTC(1904, 0, 1) : Date.UTC(1899, 11, days < 61 ? 31 : 30);
  const text = new Date(epoch + Math.round(days * DAY_MS)).toISOString();
  return text.replace('T', ' ').replace(/( 00:00:00)?\.000Z$|Z$/, '');
}

function durationText(days: number): string {
  const seconds = Math.round(Math.abs(days) * 86_400);
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
  return (days < 0 ? '-' : '') + parts.map((part) => String(part).padStart(2, '0')).join(':');
}

export function cellText(stored: string, format: string, is1904: boolean): string {
  const code = format.replace(/"[^"]*"|\\.|[_*].|\[(?![hms]+\])[^\]]*\]|General/gi, '');
  if (/[yd]|mmm/i.test(code)) return dateText(Number(stored), is1904);
  if (/[hs]/i.test(code)) return durationText(Number(stored));
  if (/^-?\d+$/.test(stored))
    return /^00+$/.test(format) && stored[0] !== '-' ? stored.padStart(format.length, '0') : stored;
  return String(Number(Number(stored).toPrecision(EXCEL_DIGITS)));
}
