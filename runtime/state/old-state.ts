// The migration of state that version 0.1.0 stored: a map of JSON values for each instance.
import { DurableState, type StateSettings } from './durable-state.ts';
import { plainKey } from './entry-keys.ts';

/**
 * Opens a changelog that belongs to one instance. If the instance has state in the old form, that becomes the
 * first commit, and is removed only once the commit is durable.
 */
export async function openUnshaped(name: string, settings: StateSettings): Promise<DurableState> {
  const { binder } = settings;
  const old = await binder.readOldState(name);
  if (!old) return DurableState.openOnDemand(name, settings);
  const state = await DurableState.open(name, settings);
  try {
    if (state.isNew) {
      for (const [key, value] of old) state.store.put(plainKey(key), value, 0, null);
      await state.commitChanges();
    }
    await binder.removeOldState(name);
    return state;
  } catch (error) {
    await state.close();
    throw error;
  }
}
