import { fail, LIMITS } from './failure.ts';
import { collectContainers, parseJson } from './json.ts';
import { field, type Fields } from './values.ts';

/* What one evaluation remembers. Evaluation is synchronous, so one slot serves every expression. */

let steps = 0;
let work = 0;
let partSource: string | undefined;
let partFields: Fields | undefined;
let lastSource: unknown;
let lastDocument: unknown;
let earlier: Map<unknown, unknown> | undefined;
let owner: View | undefined;
let apart: Map<unknown, unknown> | undefined;
let navigated: unknown[] | undefined;
let nodes: Set<unknown> | undefined;
let flavours: Map<unknown, Flavour> | undefined;

/** Lists that differ in Java: an array has `length` and no methods, and #jsonPath's lists print as JSON. */
type Flavour = 'array' | 'json';

/** `text.field` gives JSON nodes and #jsonPath gives plain maps, so one object cannot serve both. */
type View = 'nodes' | 'paths';

export const utf8 = new TextDecoder('utf-8', { ignoreBOM: true });

export function endEvaluation(): void {
  steps = work = 0;
  partSource =
    partFields =
    lastSource =
    lastDocument =
    earlier =
    owner =
    apart =
    navigated =
    nodes =
    flavours =
      undefined;
}

export function spend(count: number): void {
  steps += count;
  if (steps > LIMITS.steps) {
    fail(
      'limit',
      `The expression visits more than ${LIMITS.steps} elements.`,
      'Nest fewer loops, or split the message first.',
    );
  }
}

/** Counts what a method returns, since a loop can copy one large value many times. */
export function counted(result: unknown): unknown {
  if ((typeof result === 'string' || result instanceof Uint8Array) && (work += result.length) > LIMITS.work) {
    fail(
      'limit',
      `The methods of the expression return more than ${LIMITS.work} characters in all.`,
      'Move work on the whole payload out of loops, into a stage before.',
    );
  }
  return result ?? null;
}

const parsed = (source: string | Uint8Array) =>
  parseJson(typeof source === 'string' ? source : utf8.decode(source));

/**
 * The JSON that text or bytes hold, or undefined if they hold none. It is parsed once per evaluation, and once more
 * for the other view when one has handed out a map or a list.
 */
export function documentOf(source: string | Uint8Array, view: View): unknown {
  if (owner !== undefined && owner !== view) {
    if (!(apart ??= new Map()).has(source)) apart.set(source, parsed(source));
    return apart.get(source);
  }
  if (source === lastSource) return lastDocument;
  if (lastSource !== undefined) (earlier ??= new Map()).set(lastSource, lastDocument);
  lastDocument = earlier?.get(source) ?? parsed(source);
  lastSource = source;
  return lastDocument;
}

/** Spares the parsing of a JSON object as long as only these of its fields are read. */
export function knowFields(source: string, fields: Fields): void {
  partSource = source;
  partFields = fields;
}

export function knownField(source: string, name: string): unknown {
  return source === partSource ? field(partFields!, name) : undefined;
}

/** Notes a value reached as `text.field`. Spring treats it, and all inside, as JSON nodes rather than maps. */
export function markJsonNode(value: unknown): void {
  if (typeof value !== 'object' || value === null) return;
  owner ??= 'nodes';
  (navigated ??= []).push(value);
}

/** Notes a value that #jsonPath found. */
export function markPathResult(value: unknown): void {
  if (typeof value === 'object' && value !== null) owner ??= 'paths';
}

export function isJsonNode(value: unknown): boolean {
  if (!navigated) return false;
  if (navigated.at(-1) === value) return true;
  nodes ??= new Set();
  for (const node of navigated.splice(0)) if (!nodes.has(node)) collectContainers(node, nodes);
  return nodes.has(value);
}

export function flavoured(list: unknown[], flavour: Flavour): unknown[] {
  (flavours ??= new Map()).set(list, flavour);
  return list;
}

export const flavourOf = (value: unknown): Flavour | undefined => flavours?.get(value);
