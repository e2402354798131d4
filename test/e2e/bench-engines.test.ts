import { expect, test } from 'vitest';
import { hashOf, Ledger } from '../../bench/harness/ledger.ts';
import { createVisits } from '../../bench/harness/visits.ts';
import { generateBursts } from '../../bench/nexmark/events.ts';
import { QUERIES } from '../../bench/nexmark/queries.ts';

test('a wrong or repeated result is refused, and a lost one stays missing', () => {
  const ledger = new Ledger();
  const receive = (text: string) => ledger.receive(Buffer.from(text));
  ledger.expect({ due: ['a', 'a', 'b'].map(hashOf), optional: ['c', 'd'].map(hashOf) });
  expect(['b', 'a', 'c'].map(receive)).toEqual([true, true, false]);
  expect(ledger.missing).toBe(1);
  for (const text of ['b', 'c', 'a ']) expect(() => receive(text)).toThrow('wrong or repeated');
  receive('a');
  ledger.expect({ due: [] });
  expect(ledger.missing).toBe(1);
  receive('d');
  expect(ledger.missing).toBe(0);
});

test("a user's count goes on from one input to the next", () => {
  const visits = createVisits(2);
  visits.ofEach(0, 1);
  const { messages, due } = visits.ofEach(0, 2);
  expect(messages.visits.map((message) => message.json().user)).toEqual(['user-0', 'user-1']);
  expect(due).toEqual(['{"user":"user-0","count":2}', '{"user":"user-1","count":1}'].map(hashOf));
});

test("Nexmark's events repeat, keep its proportions, and refer only to what exists", () => {
  const generate = () => generateBursts(['people', 'auctions', 'bids'], 5000, 1)[0];
  const { people, auctions, bids } = generate();
  expect(JSON.stringify(generate().bids)).toBe(JSON.stringify(bids));
  expect(auctions.length / people.length).toBeCloseTo(3, 1);
  expect(bids.length / people.length).toBeCloseTo(46, 0);
  const existed = (all, id, at) => all[id - all[0].id]?.dateTime <= at;
  expect(auctions.filter(({ seller, dateTime }) => !existed(people, seller, dateTime))).toEqual([]);
  expect(
    bids.filter(
      (bid) => !existed(people, bid.bidder, bid.dateTime) || !existed(auctions, bid.auction, bid.dateTime),
    ),
  ).toEqual([]);
});

test("the answer to Nexmark's sessions splits at the gap", () => {
  const results = [];
  const bids = [0, 9999, 20_000].map((dateTime) => ({ bidder: 7, dateTime }));
  QUERIES[11].answer({ bids }, (at, result) => results.push([at, result.bids]));
  expect(results).toEqual([
    [19_999, 2],
    [30_000, 1],
  ]);
});
