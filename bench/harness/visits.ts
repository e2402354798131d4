// The input of a keyed count, and the counts that must come of it.
import { Message } from '../../core/message.ts';
import type { Input } from './job.ts';
import { hashOf } from './ledger.ts';
import { seededRandom } from './random.ts';

export const VISITS = 'visits';
const PAGES = ['home', 'search', 'cart', 'checkout', 'help/returns'];

/** Every input must be given to every contestant, in order, since its results go on from those before. */
export function createVisits(users: number) {
  const { below, pick } = seededRandom();
  const counts = new Uint32Array(users);
  const digits = String(users).length;

  function inputOf(length: number, userAt: (index: number) => number): Input {
    const due: number[] = [];
    const lines: string[] = [];
    for (let index = 0; index < length; index++) {
      const number = userAt(index);
      const user = `user-${String(number).padStart(digits, '0')}`;
      lines.push(`{"user":"${user}","page":"/${pick(PAGES)}","ms":${below(5000)}}`);
      due.push(hashOf(`{"user":"${user}","count":${++counts[number]!}}`));
    }
    // One buffer for all is much quicker to make. Its text is ASCII, so each character is a byte.
    const body = Buffer.from(lines.join(''), 'latin1');
    let end = 0;
    const messages = lines.map((line) => new Message(body, undefined, undefined, end, (end += line.length)));
    return { messages: { [VISITS]: messages }, due };
  }

  return {
    /** One visit of each of these users, in order. */
    ofEach: (from: number, to: number) => inputOf(to - from, (index) => from + index),
    random: (length: number) => inputOf(length, () => below(users)),
  };
}
