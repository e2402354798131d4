// XXH64 with the seed 0, which is zstd's checksum. V8 keeps a bigint in a register while each result is cut to 64 bits.
const P1 = 0x9e3779b185ebca87n;
const P2 = 0xc2b2ae3d27d4eb4fn;
const P3 = 0x165667b19e3779f9n;
const P4 = 0x85ebca77c2b2ae63n;
const P5 = 0x27d4eb2f165667c5n;
const STRIPE_BYTES = 32;

const cut = (value: bigint) => BigInt.asUintN(64, value);
const rotated = (value: bigint, bits: bigint) => cut(value << bits) | (cut(value) >> (64n - bits));

function round(lane: bigint, input: bigint): bigint {
  const sum = BigInt.asUintN(64, lane + input * P2);
  return BigInt.asUintN(64, ((sum << 31n) | (sum >> 33n)) * P1);
}

export class Xxh64 {
  readonly #lanes = BigUint64Array.of(P1 + P2, P2, 0n, -P1);
  /** The bytes after the last whole stripe. */
  #rest = Buffer.alloc(0);
  #length = 0;

  update(piece: Uint8Array): void {
    // A copy, since a typed array must start at a multiple of eight.
    const bytes = new Uint8Array(this.#rest.length + piece.length);
    bytes.set(this.#rest);
    bytes.set(piece, this.#rest.length);
    const whole = bytes.length - (bytes.length % STRIPE_BYTES);
    mix(this.#lanes, new BigUint64Array(bytes.buffer, 0, whole / 8));
    this.#rest = Buffer.from(bytes.subarray(whole));
    this.#length += piece.length;
  }

  digest(): bigint {
    const [lanes, rest] = [this.#lanes, this.#rest];
    let hash = P5;
    if (this.#length >= STRIPE_BYTES) {
      hash = [1n, 7n, 12n, 18n].reduce((sum, bits, at) => sum + rotated(lanes[at]!, bits), 0n);
      for (const lane of lanes) hash = (hash ^ round(0n, lane)) * P1 + P4;
    }
    hash += BigInt(this.#length);
    let at = 0;
    for (; at + 8 <= rest.length; at += 8)
      hash = rotated(hash ^ round(0n, rest.readBigUInt64LE(at)), 27n) * P1 + P4;
    for (; at + 4 <= rest.length; at += 4)
      hash = rotated(hash ^ (BigInt(rest.readUInt32LE(at)) * P1), 23n) * P2 + P3;
    for (; at < rest.length; at++) hash = rotated(hash ^ (BigInt(rest[at]!) * P5), 11n) * P1;
    hash = cut(hash);
    hash = cut((hash ^ (hash >> 33n)) * P2);
    hash = cut((hash ^ (hash >> 29n)) * P3);
    return hash ^ (hash >> 32n);
  }
}

function mix(lanes: BigUint64Array, words: BigUint64Array): void {
  for (let at = 0; at < words.length; at++) lanes[at & 3] = round(lanes[at & 3]!, words[at]!);
}
