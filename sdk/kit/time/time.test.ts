import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Decimal, PermanentError } from '../../index.ts';
import { timeReader, timeZone } from './index.ts';

const read = (value, timeFormat?, zone = 'UTC') =>
  new Date(timeReader({ timeFormat, zone })(value)).toISOString();

test.each([
  ['2027-01-02T10:20:30Z', '2027-01-02T10:20:30.000Z'],
  ['2027-01-02 10:20:30', '2027-01-02T09:20:30.000Z'],
  ['2027-01-02t10:20:30,5z', '2027-01-02T10:20:30.500Z'],
  ['2027-01-02T10:20:30.999999999999Z', '2027-01-02T10:20:30.999Z'],
  ['2027-01-02T10:20:30.123456', '2027-01-02T09:20:30.123Z'],
  ['2027-01-02T10:20:30-05:30', '2027-01-02T15:50:30.000Z'],
  ['2027-01-02 10:20:30 -0530', '2027-01-02T15:50:30.000Z'],
  ['2027-01-02 10:20:30.12+02', '2027-01-02T08:20:30.120Z'],
  ['2027-01-02 10:20:30 UTC', '2027-01-02T10:20:30.000Z'],
  [' 2027-01-02 9:20\r', '2027-01-02T08:20:00.000Z'],
  ['2027-07-02', '2027-07-01T22:00:00.000Z'],
  ['20270102T102030Z', '2027-01-02T10:20:30.000Z'],
  ['2027-01-02T10:20+09:00[Asia/Tokyo]', '2027-01-02T01:20:00.000Z'],
  ['2027-01-02T10:20[Asia/Tokyo]', '2027-01-02T01:20:00.000Z'],
  ['2027-01-02T24:00:00Z', '2027-01-03T00:00:00.000Z'],
  ['2016-12-31T23:59:60Z', '2016-12-31T23:59:59.999Z'],
  ['2027-03-28 02:30:00', '2027-03-28T01:30:00.000Z'],
  ['2027-10-31 02:30:00', '2027-10-31T00:30:00.000Z'],
  ['2027-10-31 03:00:00', '2027-10-31T02:00:00.000Z'],
  ['1500', '1970-01-01T00:00:01.500Z'],
  [' -1 ', '1969-12-31T23:59:59.999Z'],
  [-0.5, '1969-12-31T23:59:59.999Z'],
  [1500n, '1970-01-01T00:00:01.500Z'],
  [new Date(7), '1970-01-01T00:00:00.007Z'],
])('reads %s in Paris', (value, expected) => expect(read(value, undefined, 'Europe/Paris')).toBe(expected));

test.each([
  ['seconds', 1.001, '1970-01-01T00:00:01.001Z'],
  ['seconds', '1798885230.9999', '2027-01-02T10:20:30.999Z'],
  ['seconds', Decimal.from('1798885230.99999999999'), '2027-01-02T10:20:30.999Z'],
  ['Seconds', '2027-01-02T10:20:30Z', '2027-01-02T10:20:30.000Z'],
  ['milliseconds', 1798885230, '1970-01-21T19:41:25.230Z'],
  [undefined, 7 * 86_400_000, '1970-01-08T00:00:00.000Z'],
  [undefined, -1798885230, '1969-12-11T04:18:34.770Z'],
  [undefined, 253402300799999, '9999-12-31T23:59:59.999Z'],
  ['microseconds', -1, '1969-12-31T23:59:59.999Z'],
  ['microseconds', 1798885230999999, '2027-01-02T10:20:30.999Z'],
  ['nanoseconds', 1798885230999999999n, '2027-01-02T10:20:30.999Z'],
  ['nanoseconds', '1798885230999999999', '2027-01-02T10:20:30.999Z'],
  ['nanoseconds', -1n, '1969-12-31T23:59:59.999Z'],
  ['dd.MM.yyyy HH:mm', '2.1.2027 9:05', '2027-01-02T09:05:00.000Z'],
  ['MM/dd/yy hh:mm a', '01/02/99 12:05 am', '1999-01-02T00:05:00.000Z'],
  ['dd/MMM/yyyy:HH:mm:ss Z', '02/JAN/2027:10:20:30 +0100', '2027-01-02T09:20:30.000Z'],
  ["yyyy-MM-dd'T'HH:mm:ss.SSS", '2027-01-02T10:20:30.5', '2027-01-02T10:20:30.500Z'],
  ['yyyyMMdd', 20270102, '2027-01-02T00:00:00.000Z'],
])('reads %s: %s', (format, value, expected) => expect(read(value, format)).toBe(expected));

test.each([
  ['2027-02-29T00:00:00Z', /"2027-02-29T00:00:00Z" does not exist/],
  ['2027-13-01', /does not exist/],
  ['2027-01-01T24:00:01', /does not exist/],
  ['2027-01-01T10:00:00+25:00', /does not exist/],
  ['02.01.2027', /"02.01.2027" is neither ISO 8601.*--time-format/],
  ['', /neither ISO 8601/],
  [1798885230999999, /1798885230999999 is not between.*microseconds/],
  [1798885230999999999n, /is not between.*--time-format/],
  [1798885230, /1798885230 looks like seconds.*--time-format=seconds/],
  ['1798885230.25', /looks like seconds/],
  [789652009, /looks like seconds/],
  ['1e99999', /is not between/],
  [null, /is null/],
  [NaN, /NaN.* neither text nor/],
  [{ at: 1 }, /neither text nor/],
])('refuses %s', (value, message) => {
  expect(() => read(value)).toThrow(PermanentError);
  expect(() => read(value)).toThrow(message);
});

test('refuses a zone or a format that cannot work', () => {
  expect(() => timeReader({ zone: 'Paris' })).toThrow(/no time zone "Paris"/);
  for (const timeFormat of ['secs', 'YYYY-MM-DD', 'yyyy-mm-dd', 'HH:mm', 'yyyy-MM-dd hh:mm', ''])
    expect(() => timeReader({ zone: 'UTC', timeFormat })).toThrow(/--time-format=/);
});

test('reads back every time that Date prints', () => {
  const reader = timeReader({ zone: 'UTC' });
  const dates = fc.date({ min: new Date('0000-01-01'), max: new Date('9999-12-31'), noInvalidDate: true });
  fc.assert(
    fc.property(dates, (date) => {
      expect(reader(date.toISOString())).toBe(date.getTime());
      expect(reader(date.toISOString().toLowerCase())).toBe(date.getTime());
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test.each(['America/Sao_Paulo', 'Australia/Lord_Howe', 'Pacific/Apia'])('%s agrees with Intl', (name) => {
  const zone = timeZone(name);
  const format = new Intl.DateTimeFormat('sv-SE', {
    timeZone: name,
    dateStyle: 'short',
    timeStyle: 'medium',
  });
  for (let instant = Date.UTC(2011, 8, 20); instant < Date.UTC(2012, 3, 5); instant += 5.5 * 3_600_000) {
    const local = zone.localTime(instant);
    expect(local).toBe(Date.parse(`${format.format(instant)}Z`));
    expect(zone.localTime(zone.instant(local))).toBe(local);
    expect(zone.instant(local)).toBeLessThanOrEqual(instant);
  }
});
