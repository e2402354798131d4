import * as z from 'zod';
import type { AppManifest } from '../plan/manifest.ts';

export type Declared = Omit<AppManifest, 'options'> & { options?: z.ZodObject };

/** What the server needs to know of an app: its names, and its options as JSON Schema. */
export function manifestOf(app: Declared): AppManifest {
  const { name, type, description, aliases, prefixes, listens, stateful, example } = app;
  const schema = z.toJSONSchema(app.options ?? z.object({}), { io: 'input', unrepresentable: 'any' });
  const options = {
    properties: schema.properties ?? {},
    required: schema.required,
  } as AppManifest['options'];
  return { name, type, description, aliases, prefixes, listens, stateful, example, options };
}
