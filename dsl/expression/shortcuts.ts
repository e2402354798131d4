// Quicker ways to the same result, for an expression that only reads fields of a JSON payload.
import { compile, type Evaluate } from './compile.ts';
import { knowFields } from './evaluation.ts';
import { checkTextLength } from './failure.ts';
import { FlatJson, leadsTo, type Path, payloadFields, payloadPath, valueFrom } from './flat-json.ts';
import type { Node } from './syntax.ts';
import { toJson } from './text.ts';
import { field, setField, type Fields } from './values.ts';

const ON_MESSAGE = { rootIsMessage: true, currentIsMessage: true };

const payloadOf = (root: unknown) => (root as { payload?: unknown }).payload;

/** Gives a function that makes these fields of a match known to the evaluation. */
function fieldTeller(flat: FlatJson, wanted: Path[], needed: Path[]) {
  const positions = needed.map((path) => wanted.indexOf(path));
  return (text: string, match: RegExpExecArray) => {
    const fields: Fields = {};
    for (const at of positions) {
      const path = wanted[at]!;
      let holder = fields;
      for (let depth = 0; depth < path.length - 1; depth++) {
        if (field(holder, path[depth]!) === undefined) setField(holder, path[depth]!, {});
        holder = field(holder, path[depth]!) as Fields;
      }
      setField(holder, path.at(-1)!, valueFrom(match[flat.places[at]!]!));
    }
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

/** Adds the node's JSON to `parts`: fixed text at the even places, and a gap for each of `values` between. */
function layOut(node: Node, parts: string[], values: Node[]): void {
  const keys = node.kind === 'map' ? plainKeys(node.keys) : undefined;
  if (node.kind !== 'map' || !keys?.length) {
    parts.push('', '');
    values.push(node);
    return;
  }
  keys.forEach((key, at) => {
    parts[parts.length - 1] += `${at === 0 ? '{' : ','}${JSON.stringify(key)}:`;
    layOut(node.values[at]!, parts, values);
  });
  parts[parts.length - 1] += '}';
}

/** Writes a map as JSON, copying the fields that it passes on. Gives undefined where that cannot be done. */
export function splicingFields(tree: Node): Evaluate | undefined {
  const wanted = payloadFields(tree, true);
  const parts = [''];
  const values: Node[] = [];
  layOut(tree, parts, values);
  if (values[0] === tree || !wanted?.length) return undefined;
  const flat = new FlatJson(wanted);
  const entries = values.map((value) => {
    const path = payloadPath(value);
    const position = path
      ? wanted.findIndex((each) => each.length === path.length && leadsTo(each, path))
      : -1;
    return { position, evaluate: position < 0 ? compile(value, ON_MESSAGE) : undefined };
  });
  const read = values.flatMap((value, at) => (entries[at]!.evaluate && payloadFields(value, true)) ?? []);
  const tell = fieldTeller(
    flat,
    wanted,
    wanted.filter((each) => read.some((path) => leadsTo(each, path) || leadsTo(path, each))),
  );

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
