import { createHash } from 'node:crypto';

export type Random = ReturnType<typeof seeded>;

/** The same seed gives the same choices. */
export function seeded(seed: string) {
  let draws = 0;
  const fraction = () => createHash('sha1').update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least: number, most: number) => least + Math.floor(fraction() * (most - least + 1));
  return {
    fraction,
    between,
    pick: <T>(choices: readonly T[]) => choices[between(0, choices.length - 1)]!,
    shuffled: <T>(items: readonly T[]) =>
      items
        .map((item) => ({ item, place: fraction() }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}
