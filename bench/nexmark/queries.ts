// Each query as Millrace's stages, and as the plain function that says what every contestant must write.
import { groupBy } from '../../connectors/kafka/offsets.ts';
import type { Job } from '../harness/job.ts';
import type { Bid, Events, Topic } from './events.ts';

const WINDOW_MS = 10_000;
const SLIDE_MS = 2000;
const JOIN_WITHIN_MS = 600_000;
const LOCAL_STATES = ['OR', 'ID', 'CA'];
const TABLE_ROWS = 10_000;

/** The side input of query 13. */
export const TABLE = Array.from({ length: TABLE_ROWS }, (_, key) => ({ key, value: `value-${key}` }));

export interface Query {
  name: string;
  /** Millrace's source reads the first. */
  topics: Topic[];
  /** The field that each topic's records are keyed by, which spares Kafka Streams a repartitioning. */
  keys?: { people?: 'id'; auctions?: 'seller'; bids?: 'auction' | 'bidder' | 'one for all' };
  stages(job: Job): string[];
  /** Calls `add` with each result, and the event time at which it is complete. */
  answer(events: Events, add: (at: number, result: object | string) => void): void;
}

const iso = (time: number) => new Date(time).toISOString();
const startOf = (time: number, size: number) => time - (time % size);
const priced = ({ auction, bidder, price, dateTime, extra }: Bid) => ({
  auction,
  bidder,
  price,
  dateTime,
  extra,
});

/** The peers never take a quiet input for an idle one, so neither may Millrace between two bursts. */
const CLOCK = '--lateness=4s --idle=1h';
const BY_EVENT_TIME = `--time=payload.dateTime ${CLOCK}`;
const transform = (fields: string) => `transform --expression="{${fields}}"`;
const copied = (from: string, ...names: string[]) =>
  names.map((name) => `${name}: ${from}.${name}`).join(', ');
const BID_FIELDS = ['auction', 'bidder', 'price', 'dateTime', 'extra'];

export const QUERIES = {
  0: {
    name: 'pass-through',
    topics: ['bids'],
    stages: () => [transform(copied('payload', ...BID_FIELDS))],
    answer: ({ bids }, add) => bids.forEach((bid) => add(bid.dateTime, priced(bid))),
  },
  1: {
    name: 'currency conversion',
    topics: ['bids'],
    stages: () => [
      transform(copied('payload', ...BID_FIELDS).replace('payload.price', '#decimal(payload.price) * 0.908')),
    ],
    answer({ bids }, add) {
      for (const bid of bids) {
        const euros = ((bid.price * 908) / 1000).toFixed(3);
        add(bid.dateTime, JSON.stringify(priced(bid)).replace(`"price":${bid.price}`, `"price":${euros}`));
      }
    },
  },
  2: {
    name: 'selection',
    topics: ['bids'],
    stages: () => [
      'filter --expression="payload.auction % 123 == 0"',
      transform(copied('payload', 'auction', 'price')),
    ],
    answer({ bids }, add) {
      for (const { auction, price, dateTime } of bids)
        if (auction % 123 === 0) add(dateTime, { auction, price });
    },
  },
  3: {
    name: 'local item suggestion',
    topics: ['auctions', 'people'],
    keys: { people: 'id', auctions: 'seller' },
    stages: ({ id }) => [
      'filter --expression="payload.category == 10"',
      `join --with=${id}-people --key=payload.seller --with-key=payload.id --within=10m ${BY_EVENT_TIME}`,
      `local: filter --expression="${LOCAL_STATES.map((state) => `payload.right.state == '${state}'`).join(' or ')}"`,
      transform(`${copied('payload.right', 'name', 'city', 'state')}, id: payload.left.id`),
    ],
    answer({ people, auctions }, add) {
      const byId = new Map(people.map((person) => [person.id, person]));
      for (const { id, seller, category, dateTime } of auctions) {
        const { name, city, state, dateTime: joinedAt } = byId.get(seller)!;
        if (category === 10 && LOCAL_STATES.includes(state) && dateTime - joinedAt <= JOIN_WITHIN_MS)
          add(dateTime, { name, city, state, id });
      }
    },
  },
  5: {
    name: 'hot items',
    topics: ['bids'],
    keys: { bids: 'auction' },
    stages: () => [
      `window --key=payload.auction --size=10s --slide=2s --compute.bids="count()" ${BY_EVENT_TIME}`,
      // Of two auctions with as many bids, the newer wins.
      `hottest: window --size=2s --compute.top="maxBy(payload, payload.bids * 1000000000 + payload.key)" --time=payload.start ${CLOCK}`,
      transform(`auction: payload.top.key, ${copied('payload.top', 'bids', 'start')}`),
    ],
    answer({ bids }, add) {
      const slides = groupBy(bids, ({ dateTime }) => startOf(dateTime, SLIDE_MS));
      const offsets = Array.from({ length: WINDOW_MS / SLIDE_MS }, (_, at) => at * SLIDE_MS);
      for (const start of new Set([...slides.keys()].flatMap((slide) => offsets.map((by) => slide - by)))) {
        const within = offsets.flatMap((by) => slides.get(start + by) ?? []);
        const [hottest] = [...groupBy(within, ({ auction }) => auction)]
          .map(([auction, { length }]) => ({ auction, bids: length }))
          .sort((a, b) => b.bids - a.bids || b.auction - a.auction);
        add(start + WINDOW_MS, { ...hottest, start: iso(start) });
      }
    },
  },
  7: {
    name: 'highest bid',
    topics: ['bids'],
    keys: { bids: 'one for all' },
    stages: () => [
      `window --size=10s --compute.top="maxBy(payload, payload.price)" ${BY_EVENT_TIME}`,
      transform(copied('payload.top', ...BID_FIELDS)),
    ],
    answer({ bids }, add) {
      for (const [start, within] of groupBy(bids, ({ dateTime }) => startOf(dateTime, WINDOW_MS)))
        add(start + WINDOW_MS, priced(within.reduce((top, bid) => (bid.price > top.price ? bid : top))));
    },
  },
  8: {
    name: 'new sellers',
    topics: ['auctions', 'people'],
    keys: { people: 'id', auctions: 'seller' },
    stages: ({ id }) => [
      `window --key=payload.seller --size=10s --compute.auctions="count()" ${BY_EVENT_TIME}`,
      `join --with=${id}-people --key=payload.key --time=payload.start --with-key=payload.id --with-time="payload.dateTime - payload.dateTime % ${WINDOW_MS}" --within=1ms ${CLOCK}`,
      transform(`${copied('payload.right', 'id', 'name')}, start: payload.left.start`),
    ],
    answer({ people, auctions }, add) {
      const sold = new Set(
        auctions.map(({ seller, dateTime }) => `${seller} ${startOf(dateTime, WINDOW_MS)}`),
      );
      for (const { id, name, dateTime } of people) {
        const start = startOf(dateTime, WINDOW_MS);
        if (sold.has(`${id} ${start}`)) add(start + WINDOW_MS, { id, name, start: iso(start) });
      }
    },
  },
  11: {
    name: 'user sessions',
    topics: ['bids'],
    keys: { bids: 'bidder' },
    stages: () => [
      `window --key=payload.bidder --gap=10s --compute.bids="count()" ${BY_EVENT_TIME}`,
      transform(`bidder: payload.key, ${copied('payload', 'bids', 'start', 'end')}`),
    ],
    answer({ bids }, add) {
      for (const [bidder, own] of groupBy(bids, (bid) => bid.bidder)) {
        let first = 0;
        for (const [at, { dateTime }] of own.entries()) {
          const end = dateTime + WINDOW_MS;
          if ((own[at + 1]?.dateTime ?? Infinity) < end) continue;
          add(end, { bidder, bids: at + 1 - first, start: iso(own[first]!.dateTime), end: iso(end) });
          first = at + 1;
        }
      }
    },
  },
  13: {
    name: 'side input join',
    topics: ['bids'],
    stages: ({ table }) => [
      `lookup --table=${table} --key="payload.auction % ${TABLE_ROWS}" --key-column=key --into=side`,
      transform(`${copied('payload', 'auction', 'bidder', 'price', 'dateTime')}, value: payload.side.value`),
    ],
    answer({ bids }, add) {
      for (const { auction, bidder, price, dateTime } of bids)
        add(dateTime, { auction, bidder, price, dateTime, value: TABLE[auction % TABLE_ROWS]!.value });
    },
  },
} satisfies Record<number, Query>;
