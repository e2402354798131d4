import * as z from 'zod';
import { type AppManifest, CALLBACK_NAMES } from '../../plan/manifest.ts';

export type Declared = Omit<AppManifest, 'options'> & { options?: z.ZodObject };

/** What the server needs to know of an app: its names, and its options as JSON Schema. */
export function manifestOf(app: Declared): AppManifest {
  const {
    name,
    type,
    description,
    aliases,
    prefixes,
    springOptions,
    listens,
    key,
    eventTime,
    secondInput,
    disposableState,
    deterministic,
    exactlyOnce,
    singleReader,
    sendsInOrder,
    example,
    launchesTasks,
    usesBroker,
  } = app;
  const schema = z.toJSONSchema(app.options ?? z.object({}), { io: 'input', unrepresentable: 'any' });
  const options = {
    properties: schema.properties ?? {},
    required: schema.required,
  } as AppManifest['options'];
  const callbacks = type === 'task' ? CALLBACK_NAMES.filter((callback) => callback in app) : undefined;
  const stateful = app.stateful ?? (key && true);
  const traits = {
    listens,
    stateful,
    key,
    eventTime,
    secondInput,
    disposableState,
    deterministic,
    exactlyOnce,
    singleReader,
    sendsInOrder,
    cleansUp: 'onDestroy' in app || undefined,
    cleanupOptions: app.cleanupOptions,
    launchesTasks,
    usesBroker,
    callbacks,
  };
  return { name, type, description, aliases, prefixes, springOptions, ...traits, example, options };
}
