// JSON events that vary as real ones do, the same in every run: optional and reordered fields, nesting, lists,
// escapes, text beyond ASCII, 64-bit ids, and 0.2 to 5 KB in one stream.
import { Decimal, stringifyJson } from '../../core/json/index.ts';
import { seededRandom } from './random.ts';

const NAMES = [
  'Ada Lovelace',
  'José Núñez',
  'Łukasz Wójcik',
  'Mira Patel',
  '山田 太郎',
  "Sam O'Neil",
  'Lena Berg',
];
const CITIES = ['Oslo', 'São Paulo', 'Leeds', 'München', 'Austin', 'Pune'];
const TYPES = ['order.created', 'order.paid', 'order.shipped', 'cart.updated'];
const WORDS =
  'please leave the parcel at the back door and ring twice if nobody answers "fragile" C:\\orders café 👍 \n'.split(
    ' ',
  );

export function irregularEvents(count: number): string[] {
  const { random, below, pick } = seededRandom();
  const sometimes = <Value>(share: number, make: () => Value) => (random() < share ? make() : undefined);
  const money = () => Decimal.of(BigInt(below(20_000)), 2);
  const hex = () =>
    below(2 ** 31)
      .toString(16)
      .padStart(8, '0');
  const line = () => ({
    sku: `sku-${below(100_000)}`,
    count: 1 + below(5),
    price: money(),
    options: sometimes(0.3, () => ({ gift: random() < 0.5, size: pick(['S', 'M', 'L', null]) })),
  });

  return Array.from({ length: count }, (_, at) => {
    // Most events are small, and a few are large.
    const size = random() ** 4;
    const fields = Object.entries({
      id: 1_800_000_000_000_000_000n + BigInt(at) * 4_194_305n,
      type: pick(TYPES),
      at: new Date(1_800_000_000_000 + at * 37).toISOString(),
      amount: money(),
      customer: {
        id: below(1e6),
        name: pick(NAMES),
        address: sometimes(0.7, () => ({
          city: pick(CITIES),
          position: [random() * 90, random() * 180].map((degrees) => Number(degrees.toFixed(6))),
        })),
      },
      lines: Array.from({ length: 1 + Math.floor(size * 55) }, line),
      trace: sometimes(0.6, () => hex() + hex() + hex() + hex()),
      tags: sometimes(0.4, () => [pick(TYPES), pick(CITIES)]),
      note: sometimes(0.5, () =>
        Array.from({ length: 3 + below(10 + size * 250) }, () => pick(WORDS)).join(' '),
      ),
    });
    const shuffled = fields.map((field) => ({ field, place: random() })).sort((a, b) => a.place - b.place);
    return stringifyJson(Object.fromEntries(shuffled.map(({ field }) => field)));
  });
}
