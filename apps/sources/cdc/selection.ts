// Reads --tables.
import { invalidOption } from '../../../sdk/index.ts';
import type { TableSelection } from '../../../connectors/cdc/index.ts';

/** The jdbc sink's bookkeeping. A sink that writes to the captured database would otherwise feed itself for ever. */
export const OWN_TABLE = 'millrace_marks';

const PART = '"[^"]+"|`[^`]+`';
/** A collection's name may have dots, so the first one ends the namespace. */
const NAME = new RegExp(`^(?:(${PART}|[^."\`]+)\\.)?(.+)$`, 's');

const unquoted = (part: string) => part.replace(/^["`](.*)["`]$/s, '$1');
const patternOf = (part: string) =>
  new RegExp(`^${part.replace(/[\\^$.+?()[\]{}|]/g, '\\$&').replaceAll('*', '.*')}$`, 's');

export function selectTables(items: string[], defaultNamespace: string | undefined): TableSelection {
  const parts = items.map((item) => {
    const [, namespace = defaultNamespace, name = ''] = NAME.exec(item.trim()) ?? [];
    if (!namespace || !name)
      invalidOption(
        `"${item}" does not say which database it is in.`,
        'Put one in --url, or write --tables=DATABASE.TABLE.',
      );
    return [unquoted(namespace), unquoted(name)] as const;
  });
  const patterns = parts.map((both) => both.map(patternOf));
  const namespaces = [...new Set(parts.map(([namespace]) => namespace))];
  return {
    includes: (namespace, name) =>
      name !== OWN_TABLE && patterns.some(([outer, inner]) => outer!.test(namespace) && inner!.test(name)),
    named: parts.map((both) => both.join('.')).filter((id) => !id.includes('*')),
    namespaces: namespaces.some((namespace) => namespace.includes('*')) ? undefined : namespaces,
  };
}
