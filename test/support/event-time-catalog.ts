// The common catalog, with processors that stand in for `window` and `join`.
import { catalog as common } from './catalog.ts';

const expression = { type: 'string', syntax: 'expression' };
const timed = { stateful: true, eventTime: true, key: { option: 'key' } };
const TIME = { key: expression, time: expression, lateness: { syntax: 'duration', default: 10_000 } };
const APPS = {
  pure: [{ deterministic: true }, {}],
  totals: [timed, TIME],
  pairs: [
    { ...timed, secondInput: true },
    { ...TIME, with: { type: 'string' }, withKey: expression, withTime: expression },
  ],
};
export const eventTimeCatalog = {
  ...common,
  find(type, name) {
    if (type !== 'processor' || !APPS[name]) return common.find(type, name);
    const [traits, properties] = APPS[name];
    const manifest = { name, type, description: '', options: { properties }, ...traits };
    return { name, type, version: '1.0', uri: `builtin:${type}/${name}`, manifest };
  },
};
