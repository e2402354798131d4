// The forms that values of `deployer.<label>.kubernetes.*` take, which are SCDF's.
import { parse } from 'yaml';
import * as z from 'zod';

export const trimmed = z.string().trim();
export const whole = (min: number, max = 2 ** 31 - 1) => z.coerce.number().int().min(min).max(max);
export const port = whole(1, 65_535);
export const toggle = trimmed.pipe(z.stringbool('expected true or false'));
export const objectName = trimmed.regex(
  /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/,
  'expected the name of an object',
);

/** One of the choices, in any letter case. */
export const choice = <Choice extends string>(...choices: Choice[]) =>
  trimmed
    .transform((text) => choices.find((each) => each.toLowerCase() === text.toLowerCase()) ?? text)
    .pipe(z.enum(choices));

export const yaml = <Schema extends z.ZodType>(schema: Schema) =>
  z
    .string()
    .transform((text, context): unknown => {
      try {
        return parse(text, { logLevel: 'error' });
      } catch {
        context.addIssue('expected YAML or JSON');
        return z.NEVER;
      }
    })
    .pipe(schema);

/** `[a, b]`, or `a,b`. */
export const names = trimmed
  .transform((text) => (text.startsWith('[') ? text : `[${text}]`))
  .pipe(yaml(z.array(z.coerce.string().pipe(objectName))));

/** `a:1,b:2`. A value may be quoted, and a comma ends one that is not only where another key follows. */
export function pairs(
  separator: ':' | '=',
  key: z.ZodType<string, string>,
  value: z.ZodType<string, string>,
) {
  const nextKey = `\\s*(?:,\\s*(?=[\\w./-]+\\s*${separator})|,?$)`;
  const pair = new RegExp(
    `([^\\s,${separator}]+)\\s*${separator}\\s*(?:'([^']*)'|"([^"]*)"|(.*?))${nextKey}`,
    'gsy',
  );
  return trimmed
    .transform((text, context) => {
      const matches = [...text.matchAll(pair)];
      if (matches.map(([all]) => all).join('') !== text)
        context.addIssue(`expected key${separator}value, with commas between pairs`);
      return new Map(
        matches.map(([, name = '', single, double, bare]) => [name, single ?? double ?? bare ?? '']),
      );
    })
    .pipe(z.map(key, value))
    .transform((map) => Object.fromEntries(map));
}

const text = z.string();
const keyToPath = z.array(z.strictObject({ key: text, path: text, mode: z.int().optional() }));
const projection = {
  items: keyToPath.optional(),
  defaultMode: z.int().optional(),
  optional: z.boolean().optional(),
};
const VOLUME_KINDS = {
  emptyDir: z.strictObject({ medium: text.optional(), sizeLimit: text.optional() }).optional(),
  persistentVolumeClaim: z
    .strictObject({ claimName: objectName, readOnly: z.boolean().optional() })
    .optional(),
  configMap: z.strictObject({ name: objectName, ...projection }).optional(),
  secret: z.strictObject({ secretName: objectName, ...projection }).optional(),
};
const ONE_KIND = `expected a name and one of ${Object.keys(VOLUME_KINDS).join(', ')}`;
const volumeName = objectName.refine(
  (name) => !name.startsWith('millrace-'),
  'names from "millrace-" are taken',
);

/** Only the kinds that reach neither the node nor the API. */
export const volume = z
  .strictObject({ name: volumeName, ...VOLUME_KINDS }, ONE_KIND)
  .refine((given) => Object.keys(given).length === 2, ONE_KIND);

export const volumeMount = z.strictObject({
  name: volumeName,
  mountPath: text.regex(/^\/(?!run\/millrace)/, 'expected an absolute path outside /run/millrace'),
  subPath: text.optional(),
  readOnly: z.boolean().optional(),
});

export const toleration = z
  .strictObject({
    key: text,
    operator: z.enum(['Equal', 'Exists']),
    value: z.coerce.string(),
    effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
    tolerationSeconds: z.int(),
  })
  .partial();

const userId = z.int().min(1, 'expected 1 or more, since a stage never runs as root');
export const identity = z
  .strictObject({
    runAsUser: userId,
    runAsGroup: z.int(),
    fsGroup: userId,
    supplementalGroups: z.array(userId),
  })
  .partial();

const requirements = z.array(z.strictObject({ key: text, operator: text, values: z.array(text).optional() }));
const nodeTerm = z.strictObject({ matchExpressions: requirements, matchFields: requirements }).partial();
export const nodeAffinity = z
  .strictObject({
    requiredDuringSchedulingIgnoredDuringExecution: z.strictObject({ nodeSelectorTerms: z.array(nodeTerm) }),
    preferredDuringSchedulingIgnoredDuringExecution: z.array(
      z.strictObject({ weight: z.int(), preference: nodeTerm }),
    ),
  })
  .partial();

const podTerm = z.strictObject({
  topologyKey: text,
  labelSelector: z
    .strictObject({ matchExpressions: requirements, matchLabels: z.record(text, text) })
    .partial(),
});
export const podAffinity = z
  .strictObject({
    requiredDuringSchedulingIgnoredDuringExecution: z.array(podTerm),
    preferredDuringSchedulingIgnoredDuringExecution: z.array(
      z.strictObject({ weight: z.int(), podAffinityTerm: podTerm }),
    ),
  })
  .partial();
