// Quicker ways to the same result, for an expression that only reads fields of a JSON payload.
import { compile, type Evaluate } from './compile.ts';
import { knowFields } from './evaluation.ts';
import { checkTextLength } from './failure.ts';
import { FlatJson, payloadField, payloadFields, valueFrom } from './flat-json.ts';
import type { Node } from './syntax.ts';
import { toJson } from './text.ts';
import { setField, type Fields } from './values.ts';

const ON_MESSAGE = { rootIsMessage: true, currentIsMessage: true };

const payloadOf = (root: unknown) => (root as { payload?: unknown }).payload;

/** Gives a function that makes these fields of a match known to the evaluation. */
function fieldTeller(flat: FlatJson, wanted: string[], needed: string[]) {
  const positions = needed.map((name) => wanted.indexOf(name));
  return (text: string, match: RegExpExecArray) => {
    const fields: Fields = {};
    for (const at of positions) setField(fields, wanted[at]!, valueFrom(match[flat.places[at]!]!));
    knowFields(text, fields);
  };
}

/** Builds only the fields that are read. */
export function readingFields(tree: Node, evaluate: Evaluate): Evaluate {
  const wanted = payloadFields(tree);
  if (!wanted?.length) return evaluate;
  const flat = new FlatJson(wanted);
  const tell = fieldTeller(flat, wanted, wanted);
  return (current, root) => {
    const payload = payloadOf(root);
    const match = typeof payload === 'string' && flat.match(payload);
    if (match) tell(payload, match);
    return evaluate(current, root);
  };
}

/** Keys that come out once each, in the order written. */
function plainKeys(keys: Node[]): string[] | undefined {
  const names = keys.flatMap((key) =>
    key.kind === 'literal' && typeof key.value === 'string' && !/^\d+$/.test(key.value) ? key.value : [],
  );
  return new Set(names).size === keys.length ? names : undefined;
}

/** Writes a map as JSON, copying the fields that it passes on. Gives undefined where that cannot be done. */
export function splicingFields(tree: Node): Evaluate | undefined {
  const wanted = payloadFields(tree);
  const keys = tree.kind === 'map' ? plainKeys(tree.keys) : undefined;
  if (tree.kind !== 'map' || !keys || !wanted?.length) return undefined;
  const flat = new FlatJson(wanted);
  const computed = tree.values.filter((value) => payloadField(value) === undefined);
  const tell = fieldTeller(flat, wanted, [
    ...new Set(computed.flatMap((value) => payloadFields(value) ?? [])),
  ]);
  const entries = tree.values.map((value) => ({
    position: wanted.indexOf(payloadField(value) ?? ''),
    evaluate: computed.includes(value) ? compile(value, ON_MESSAGE) : undefined,
  }));
  const parts = [...keys.flatMap((key, at) => [`${at === 0 ? '{' : ','}${JSON.stringify(key)}:`, '']), '}'];

  return (current, root) => {
    const payload = payloadOf(root);
    const match = typeof payload === 'string' && flat.match(payload);
    if (!match) return undefined;
    tell(payload, match);
    // Joined in one go: added piece by piece, the text stays a tree that the collector must copy.
    let length = 0;
    for (let at = 0; at < entries.length; at++) {
      const { position, evaluate } = entries[at]!;
      const value = evaluate ? toJson(evaluate(current, root)) : match[flat.places[position]!]!;
      checkTextLength((length += value.length));
      parts[2 * at + 1] = value;
    }
    return parts.join('');
  };
}
