// Nexmark's online auction. Of every 50 events, one is a new person, three are auctions and 46 are bids.
import { seededRandom } from '../harness/random.ts';

export interface Person {
  id: number;
  name: string;
  emailAddress: string;
  creditCard: string;
  city: string;
  state: string;
  dateTime: number;
  extra: string;
}

export interface Auction {
  id: number;
  itemName: string;
  description: string;
  initialBid: number;
  reserve: number;
  dateTime: number;
  expires: number;
  seller: number;
  category: number;
  extra: string;
}

export interface Bid {
  auction: number;
  bidder: number;
  price: number;
  channel: string;
  url: string;
  dateTime: number;
  extra: string;
}

/** By topic, in order of time. */
export interface Events {
  people: Person[];
  auctions: Auction[];
  bids: Bid[];
}
export type Topic = keyof Events;

export interface Burst extends Events {
  /** The time at which it ends. */
  end: number;
}

const START = Date.UTC(2026, 0, 1);
const FIRST_ID = 1000;
const CYCLE = 50;
const AUCTIONS_IN_CYCLE = 3;
/** 10,000 events a second. */
const SPACING_MICROS = 100;
/** It divides no window, so that no two bids of a tail are exactly a session's gap apart. */
const TAIL_SPACING_MICROS = 97_000;
export const TAIL_MS = 60_000;
const ACTIVE_PEOPLE = 1000;
const OPEN_AUCTIONS = 100;
/** One in so many people and auctions is hot, until the next one is. */
const HOT_EVERY = 100;

const FIRST_NAMES = ['Amara', 'Bo', 'Chloé', 'Dmitri', 'Esther', 'Farid', 'Grace', 'Hiro', 'Inés', 'Jon'];
const LAST_NAMES = ['Abbott', 'Brandt', 'Castillo', 'Dubois', 'Eze', 'Fontaine', 'Gupta', "O'Hara"];
const CITIES = ['Tucson', 'Fresno', 'Boise', 'Eugene', 'Tacoma', 'Laramie', 'San Diego', 'Salem'];
const STATES = ['AZ', 'CA', 'ID', 'OR', 'WA', 'WY'];
const CHANNELS = ['web', 'android', 'ios', 'partner'];
const LETTERS = 'abcdefghijklmnopqrstuvwxyz    '.split('');

/**
 * Bursts of `count` events of these topics. Each ends in a tail: a minute of sparse events, which moves every engine's
 * clock past the burst's windows.
 */
export function generateBursts(topics: readonly Topic[], count: number, bursts: number): Burst[] {
  const { random, below, pick } = seededRandom();
  const letters = Array.from({ length: 100_000 }, () => pick(LETTERS)).join('');
  const text = (least: number, most: number) => {
    const from = below(letters.length - most);
    return letters.slice(from, from + least + below(most - least));
  };
  const price = () => Math.round(100 * 10 ** (6 * random()));
  /** The id of one of those made so far: the hot one, or any of the latest. */
  const choose = (made: number, hotShare: number, latest: number) =>
    FIRST_ID +
    (random() < hotShare ? made - 1 - ((made - 1) % HOT_EVERY) : made - 1 - below(Math.min(made, latest)));

  let [number, micros, people, auctions] = [0, 0, 0, 0];
  const now = () => START + Math.floor(micros / 1000);

  const person = (): Person => ({
    id: FIRST_ID + people - 1,
    name: `${pick(FIRST_NAMES)} ${pick(LAST_NAMES)}`,
    emailAddress: `user${below(1e7)}@example.com`,
    creditCard: Array.from({ length: 4 }, () => 1000 + below(9000)).join(' '),
    city: pick(CITIES),
    state: pick(STATES),
    dateTime: now(),
    extra: text(80, 140),
  });
  const auction = (initialBid = price()): Auction => ({
    id: FIRST_ID + auctions - 1,
    itemName: text(3, 20),
    description: text(3, 100),
    initialBid,
    reserve: initialBid + price(),
    dateTime: now(),
    expires: now() + 1 + below(330),
    seller: choose(people, 3 / 4, ACTIVE_PEOPLE),
    category: 10 + below(5),
    extra: text(300, 450),
  });
  const bid = (): Bid => ({
    auction: choose(auctions, 1 / 2, OPEN_AUCTIONS),
    bidder: choose(people, 3 / 4, ACTIVE_PEOPLE),
    price: price(),
    channel: pick(CHANNELS),
    url: `https://example.com/items/${below(1e9)}?from=list`,
    dateTime: now(),
    extra: text(55, 82),
  });

  /** An event of another topic takes its id and its time, but is not made. */
  function addNext(events: Events, spacingMicros: number): void {
    const place = number++ % CYCLE;
    micros += spacingMicros;
    if (place === 0) {
      people++;
      if (topics.includes('people')) events.people.push(person());
    } else if (place <= AUCTIONS_IN_CYCLE) {
      auctions++;
      if (topics.includes('auctions')) events.auctions.push(auction());
    } else if (topics.includes('bids')) events.bids.push(bid());
  }

  return Array.from({ length: bursts }, () => {
    const events: Events = { people: [], auctions: [], bids: [] };
    while (countOf(events) < count) addNext(events, SPACING_MICROS);
    for (const end = now() + TAIL_MS; now() < end;) addNext(events, TAIL_SPACING_MICROS);
    const end = now();
    micros += 1000;
    return { ...events, end };
  });
}

export const countOf = ({ people, auctions, bids }: Events) => people.length + auctions.length + bids.length;
