// Keeps secrets out of an imported file: those that SCDF masked, and those that it let through.
import { MASK, replaceSpans } from '../../../core/secrets.ts';
import { printValue } from '../../../dsl/syntax/value.ts';
import { exportSecrets, type Written } from '../../../plan/secrets/mask.ts';
import { mapValues, partsOf } from '../../../plan/secrets/places.ts';
import type { Catalog } from '../../../plan/streams/plan.ts';

/** Puts a `${secret:NAME}` in place of each, and says which to set. */
export function withSecretReferences(owner: string, written: Written, catalog: Catalog) {
  const masked: string[] = [];
  const unmasked = (value: string, key: string) =>
    value.replaceAll(MASK, () => {
      const base = `${owner}.${key}`.replace(/[^\w.-]+/g, '-');
      let name = base;
      for (let copy = 2; masked.includes(name); copy++) name = `${base}-${copy}`;
      masked.push(name);
      return `\${secret:${name}}`;
    });
  const changes = partsOf(written, catalog).flatMap(({ label, options }) =>
    options
      .filter(({ value }) => value.includes(MASK))
      .map(({ name, value, valueSpan }) => ({
        ...valueSpan,
        text: printValue(unmasked(value, `${label}.${name}`)),
      })),
  );
  const { definition, properties, secrets } = exportSecrets(
    owner,
    {
      ...written,
      definition: replaceSpans(written.definition, changes, (_typed, { text }) => text),
      properties: mapValues(written.properties ?? {}, (value, key) =>
        unmasked(value, key.replace(/^app\./, '')),
      ),
    },
    catalog,
  );
  const toSet = (cause: string) => (name: string) => `${cause} Set it with: millrace secret set ${name}`;
  const attention = [
    ...masked.map(toSet('SCDF masks a value.')),
    ...Object.keys(secrets).map(toSet('A secret is left out of the file.')),
  ];
  return { definition, properties, attention };
}
