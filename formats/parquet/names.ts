// DuckDB renames a field that differs from an earlier one only in letter case: `a` and `A` become `a` and `A_1`.

/** The names in each group of a schema, whose rows are in depth-first order. */
function groupsOf(schema: [name: string, children: number][]): string[][] {
  const groups: string[][] = [];
  let next = 0;
  const read = (): string => {
    const [name, children] = schema[next++]!;
    const names: string[] = [];
    if (children > 0) groups.push(names);
    while (names.length < children) names.push(read());
    return name;
  };
  read();
  return groups;
}

const mayStandFor = (name: string, stored: string) =>
  name.startsWith(stored) && /^(_\d+)*$/.test(name.slice(stored.length));

/** Makes a function that gives a struct's names as the file has them. Call it for each struct, depth first. */
export function nameRestorer(schema: [name: string, children: number][]) {
  const groups = groupsOf(schema);
  let next = 0;
  return (names: readonly string[]): readonly string[] => {
    // The groups that are passed over only wrap lists and maps.
    for (let at = next; at < groups.length; at++) {
      const stored = groups[at]!;
      if (stored.length !== names.length || !stored.every((each, place) => mayStandFor(names[place]!, each)))
        continue;
      next = at + 1;
      // JSON cannot have one name twice.
      return new Set(stored).size === stored.length ? stored : names;
    }
    return names;
  };
}
