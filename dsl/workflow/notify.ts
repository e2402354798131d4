// The header's `notify` blocks: who gets an e-mail when a run ends.
import { mistake, type Setting } from './blocks.ts';
import { byKey, choiceOf, listOf, valueOf } from './keys.ts';

/** Addresses, by how the run ends. */
export type Recipients = Record<'success' | 'failure', string[]>;

export const MAIL_ADDRESS = /^[^\s@<>,;:?]+@[^\s@<>,;:?]+$/;

export const isNotify = ({ key }: Setting) => key.toLowerCase() === 'notify';

export function recipientsOf(header: Setting[]): Recipients {
  const recipients: Recipients = { success: [], failure: [] };
  for (const { value, valueSpan, keySpan, children } of header.filter(isNotify)) {
    if (value) throw mistake(valueSpan, 'notify has no value of its own.', 'Put recipients=… under it.');
    const found = byKey(children, ['notifyType', 'recipients', 'notifyCondition'], 'notify');
    const [type, to, condition] = ['notifyType', 'recipients', 'notifyCondition'].map((key) =>
      found.get(key),
    );
    if (type) choiceOf(type, ['email']);
    if (!to) throw mistake(keySpan, 'notify needs recipients.', 'Add "--   recipients=…" under it.');
    const addresses = listOf(valueOf(to, 'recipients').replaceAll(';', ','));
    const wrong =
      addresses.length === 0 ? to.value : addresses.find((address) => !MAIL_ADDRESS.test(address));
    if (wrong)
      throw mistake(to.valueSpan, `"${wrong}" is not an e-mail address.`, 'Put commas between several.');
    const when = condition ? choiceOf(condition, ['success', 'failure', 'always']) : 'failure';
    for (const event of when === 'always' ? (['success', 'failure'] as const) : [when])
      recipients[event] = [...new Set([...recipients[event], ...addresses])];
  }
  return recipients;
}
