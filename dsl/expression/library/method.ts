import { Named } from '../values.ts';

/** Overloads are told apart by their number of parameters. */
type Overloads<Call> = Call | Call[];

export type Call = (...args: unknown[]) => unknown;

/** Declared as a method so that one table can hold the methods of every receiver type. */
type Method<Self> = { call(self: Self, ...args: unknown[]): unknown }['call'];

export type Methods<Self> = Record<string, Overloads<Method<Self>>>;

export interface JavaType {
  package: string;
  fields?: Record<string, unknown>;
  statics?: Record<string, Overloads<Call>>;
  create?: Overloads<Call>;
}

const open = new WeakSet<object>();

/** Marks a function whose rest parameter takes any further arguments. */
export function variadic<Fn extends object>(call: Fn): Fn {
  open.add(call);
  return call;
}

export function overload<Fn extends { length: number }>(
  overloads: Overloads<Fn> | undefined,
  count: number,
): Fn | undefined {
  const all = Array.isArray(overloads) ? overloads : overloads ? [overloads] : [];
  return all.find((call) => call.length === count || (open.has(call) && call.length < count));
}

/** Java passes a lone array as the variable arguments themselves. */
export function spread(args: unknown[]): unknown[] {
  return args.length === 1 && Array.isArray(args[0]) ? args[0] : args;
}

export function own<Value>(table: Record<string, Value> | undefined, name: string): Value | undefined {
  return table && Object.hasOwn(table, name) ? table[name] : undefined;
}

/** The fields of an enum. */
export function constants(type: string, names: string[]): Record<string, Named> {
  return Object.fromEntries(names.map((name) => [name.toUpperCase(), new Named(type, name)]));
}

export const capitalised = (name: string): string => name.charAt(0).toUpperCase() + name.slice(1);
