// Compiles a writer's and a reader's schema into one function from bytes to JSON, by Avro's rules of resolution.
import type { Type, types } from 'avsc';
import { describeError } from '../../core/diagnostic.ts';
import { PermanentError } from '../../core/errors.ts';
import { quoted } from '../../core/json/stringify.ts';
import { type CodecSettings, type Decode, recursive } from '../values/codec.ts';
import { doubleJson, shortestFloat } from '../values/scalars.ts';
import { Input } from './input.ts';
import { conversionOf } from './logical.ts';
import { avroType, kindOf } from './schema.ts';

type Read = (input: Input) => string;

const PROMOTIONS: Partial<Record<string, string[]>> = {
  int: ['long', 'float', 'double'],
  long: ['float', 'double'],
  float: ['double'],
  string: ['bytes'],
  bytes: ['string'],
};
const PLAIN: Record<string, Read> = {
  null: () => 'null',
  boolean: (input) => String(input.boolean()),
  int: (input) => String(input.long()),
  long: (input) => String(input.long()),
  float: (input) => doubleJson(shortestFloat(input.float())),
  double: (input) => doubleJson(input.double()),
  string: (input) => quoted(input.text()),
  bytes: (input) => `"${input.bytes().toString('base64')}"`,
};

const shortName = (name = '') => name.slice(name.lastIndexOf('.') + 1);
const sizeOf = (type: Type) => (type as Partial<types.FixedType>).size;
const branchesOf = (type: Type) =>
  kindOf(type) === 'union' ? (type as types.WrappedUnionType).types : undefined;
const isSameKind = (writer: Type, reader: Type) =>
  kindOf(writer) === kindOf(reader) &&
  sizeOf(writer) === sizeOf(reader) &&
  [reader.name, ...(reader.aliases ?? [])].some((name) => shortName(name) === shortName(writer.name));

/** A mismatch fails only the records that meet it. */
function failing(problem: string): () => never {
  return () => {
    throw new Error(problem);
  };
}

function blocks(open: string, close: string, readItem: Read): Read {
  return (input) => {
    let json = '';
    for (let count = input.count(); count > 0; count = input.count())
      for (; count > 0; count--) json += json === '' ? readItem(input) : `,${readItem(input)}`;
    return open + json + close;
  };
}

class Compiler {
  readonly #records = new Map<Type, Map<Type, Read>>();

  read(writer: Type, given: Type): Read {
    const branches = branchesOf(writer)?.map((branch) => this.read(branch, given));
    if (branches) return (input) => input.choice(branches)(input);
    const kind = kindOf(writer);
    const choices = branchesOf(given) ?? [given];
    const reader =
      choices.find((choice) => choice.name === writer.name && isSameKind(writer, choice)) ??
      choices.find((choice) => isSameKind(writer, choice)) ??
      choices.find((choice) => PROMOTIONS[kind]?.includes(kindOf(choice)));
    if (!reader)
      return failing(
        `It holds ${writer.name ?? kind} where --schema has ${choices.map((choice) => choice.name ?? kindOf(choice)).join(' or ')}.`,
      );

    if (kind === 'record') {
      const made = this.#records.get(writer) ?? new Map<Type, Read>();
      this.#records.set(writer, made);
      return recursive(made, reader, () =>
        this.#record(writer as types.RecordType, reader as types.RecordType),
      );
    }
    if (kind === 'enum') return enumReader(writer as types.EnumType, reader as types.EnumType);
    if (kind === 'array')
      return blocks(
        '[',
        ']',
        this.read((writer as types.ArrayType).itemsType, (reader as types.ArrayType).itemsType),
      );
    if (kind !== 'map') return scalarReader(writer, reader);
    const readValue = this.read(
      (writer as types.MapType).valuesType as Type,
      (reader as types.MapType).valuesType as Type,
    );
    return blocks('{', '}', (input) => `${quoted(input.text())}:${readValue(input)}`);
  }

  #record(writer: types.RecordType, reader: types.RecordType): Read {
    const labels = reader.fields.map(({ name }, at) => `${at > 0 ? ',' : ''}${quoted(name)}:`);
    const places = writer.fields.map(({ name }) => {
      const at = reader.fields.findIndex((field) => field.name === name);
      return at >= 0 ? at : reader.fields.findIndex(({ aliases }) => aliases.includes(name));
    });
    const reads = writer.fields.map(({ type }, at) =>
      this.read(type, reader.fields[places[at]!]?.type ?? type),
    );
    if (places.length === labels.length && places.every((place, at) => place === at))
      return (input) => {
        let json = '{';
        for (let at = 0; at < reads.length; at++) json += labels[at]! + reads[at]!(input);
        return `${json}}`;
      };
    const lacking = reader.fields.find(
      (field, at) => !places.includes(at) && field.defaultValue() === undefined,
    );
    if (lacking) return failing(`It has no field "${lacking.name}", for which --schema has no default.`);
    const defaults = reader.fields.map((field, at) => {
      if (places.includes(at)) return '';
      const bytes = field.type.toBuffer(field.defaultValue());
      return labels[at]! + new Compiler().read(field.type, field.type)(new Input(bytes, 0, bytes.length));
    });
    return (input) => {
      const fields = defaults.slice();
      for (let at = 0; at < reads.length; at++) {
        const [json, place] = [reads[at]!(input), places[at]!];
        if (place >= 0) fields[place] = labels[place]! + json;
      }
      return `{${fields.join('')}}`;
    };
  }
}

function enumReader(writer: types.EnumType, reader: types.EnumType & { default?: string }): Read {
  const symbols = writer.symbols.map((symbol) => {
    const known = reader.symbols.includes(symbol) ? symbol : reader.default;
    return known === undefined
      ? failing(`--schema has no symbol ${symbol}, and no default.`)
      : () => `"${known}"`;
  });
  return (input) => input.choice(symbols)();
}

/** The writer's logical type wins, so that a value keeps its meaning when a schema changes its scale or its unit. */
function scalarReader(writer: Type, reader: Type): Read {
  const [kind, size] = [kindOf(writer), sizeOf(writer)];
  const conversion = conversionOf(writer) ?? (kind === 'string' ? undefined : conversionOf(reader));
  if (conversion?.from === 'integer') return (input) => conversion.toJson(input.long());
  if (conversion) return (input) => conversion.toJson(input.bytes(size));
  if (kind === 'fixed') return (input) => `"${input.bytes(size).toString('base64')}"`;
  return PLAIN[kind === 'string' || kind === 'bytes' ? kindOf(reader) : kind]!;
}

/**
 * Compiles a schema for reading. With `writerSchema`, a record gets the fields of `schema`: those that it lacks get
 * their defaults, and others are left out.
 *
 * @example
 * ```ts
 * import { avroDecoder } from 'millrace/formats/avro';
 *
 * const decode = avroDecoder({ schema: { text: '{"type":"int","logicalType":"date"}' } });
 * decode(Buffer.of(2)); // "1970-01-02"
 * ```
 */
export function avroDecoder({ schema, writerSchema }: CodecSettings): Decode {
  const reader = avroType(schema);
  const read = new Compiler().read(writerSchema ? avroType(writerSchema) : reader, reader);
  return (bytes, start = 0, end = bytes.length) => {
    try {
      const input = new Input(bytes, start, end);
      const json = read(input);
      if (input.isAtEnd) return json;
      throw new Error('Bytes are left after its last field.');
    } catch (error) {
      throw new PermanentError(`It is no Avro record of this schema. ${describeError(error)}`);
    }
  };
}
