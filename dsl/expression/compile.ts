// Generates a JavaScript function from an expression's tree, one statement for each node. Types and methods are
// looked up here, once. Each function has its own call sites, so V8 can inline the helpers that it calls.
import { type Field, FieldFinder, type JsonOutput } from '../../core/json/fields.ts';
import { mayBeIndex, orderedObject } from '../../core/json/objects.ts';
import { utf8Of } from '../../core/json/scan.ts';
import { each, methodFinder, propertyReader, readIndex } from './access.ts';
import { type Code, FunctionBuilder, js } from './code.ts';
import { asBoolean, asDecimal, asText } from './convert.ts';
import { counted } from './evaluation.ts';
import { fail, located, quote } from './failure.ts';
import { compileJsonPath, foundByPath } from './json-path.ts';
import { percentEncode } from './library/bytes.ts';
import { constructorOf, findType, staticMethod, staticProperty } from './library/index.ts';
import { OPERATORS, UNARY_OPERATORS } from './operators.ts';
import { findFields, readField, readNode, wholePayload } from './payload.ts';
import { compileRegex } from './regex.ts';
import { bareName, literalText, type Node, type NodeOf } from './syntax.ts';
import { toJson, toText } from './text.ts';
import { BigDecimal, isMap, Named } from './values.ts';

/** Takes the root, and gives the result. */
export type Evaluate = (input: unknown, output?: JsonOutput) => unknown;

/** What a function that writes JSON gives in place of the result that it wrote. */
export const WRITTEN = Symbol('written');

interface Scope {
  /** What bare names and `#this` refer to. Undefined for the root. */
  element?: Code;
  /** In a selection or projection, where reading a field of the payload anew for each element would be slow. */
  inLoop?: boolean;
}

const fixedKey = (key: Node) => (key.kind === 'literal' ? toText(key.value) : undefined);
/** Whether assigning to the key adds it to an object's end. */
const isSafeKey = (key: string | undefined) => key !== undefined && key !== '__proto__' && !mayBeIndex(key);
const decimalOf = (value: unknown) => (value === null ? null : new BigDecimal(asDecimal(value), 'exact'));
const urlEncoded = (value: unknown) => (value === null ? null : percentEncode(toText(value)));

class Compiler {
  readonly code = new FunctionBuilder();
  readonly #finder = new FieldFinder();
  /** Whether the root is a message, which has `payload` and `headers` and nothing else. */
  readonly #rootIsMessage: boolean;

  constructor(rootIsMessage: boolean) {
    this.#rootIsMessage = rootIsMessage;
    this.code.add(js`let payload, message, searched;`);
  }

  /** Adds the statements that evaluate the node. Returns the name that then holds its value. */
  value(node: Node, scope: Scope): Code {
    try {
      return this.#value(node, scope);
    } catch (error) {
      throw located(error, node.span);
    }
  }

  #values(nodes: Node[], scope: Scope): Code[] {
    return nodes.map((node) => this.value(node, scope));
  }

  #value(node: Node, scope: Scope): Code {
    const { code } = this;
    switch (node.kind) {
      case 'literal':
        return code.constant(node.value);
      case 'list':
        return code.variable(js`[${this.#values(node.items, scope)}]`);
      case 'map':
        return this.#map(node, scope);
      case 'variable':
        return node.name === 'this'
          ? this.#current(scope)
          : node.name === 'root'
            ? this.#current({})
            : js`null`;
      case 'type':
        return code.constant(new Named('Class', findType(node.name)));
      case 'function':
        return this.#function(node, scope);
      case 'new':
        return this.#libraryCall(node, constructorOf(node.name, node.args.length), scope);
      case 'unary':
        return code.call(node.span, UNARY_OPERATORS[node.operator]!, this.value(node.operand, scope));
      case 'binary':
        return this.#binary(node, scope);
      case 'ternary':
        return this.#either(
          this.#condition(node.condition, scope),
          () => this.value(node.whenTrue, scope),
          () => this.value(node.whenFalse, scope),
        );
      case 'property':
        return this.#property(node, scope);
      case 'method':
        return this.#method(node, scope);
      case 'index':
        return this.#index(node, scope);
      case 'each':
        return this.#each(node, scope);
    }
  }

  /** Evaluates only one of the two branches. */
  #either(condition: Code, whenTrue: () => Code, whenFalse: () => Code): Code {
    const { code } = this;
    const result = code.variable();
    code.block(js`if (${condition})`, () => code.add(js`${result} = ${whenTrue()};`));
    code.block(js`else`, () => code.add(js`${result} = ${whenFalse()};`));
    return result;
  }

  #condition(node: Node, scope: Scope): Code {
    return this.code.call(node.span, asBoolean, this.value(node, scope));
  }

  #binary({ operator, left, right, span }: NodeOf<'binary'>, scope: Scope): Code {
    if (operator === '&&' || operator === '||') {
      const first = this.#condition(left, scope);
      return this.#either(
        operator === '&&' ? first : js`!${first}`,
        () => this.#condition(right, scope),
        () => first,
      );
    }
    const first = this.value(left, scope);
    if (operator === '?:')
      return this.#either(
        js`${first} === null || ${first} === ''`,
        () => this.value(right, scope),
        () => first,
      );
    // A pattern that is not valid is refused before any message is read.
    if (operator === 'matches' && right.kind === 'literal') compileRegex(toText(right.value));
    return this.code.call(span, OPERATORS[operator], first, this.value(right, scope));
  }

  #map({ keys, values, span }: NodeOf<'map'>, scope: Scope): Code {
    const { code } = this;
    if (keys.map(fixedKey).every(isSafeKey)) {
      const map = code.variable(js`{}`);
      keys.forEach((key, at) =>
        code.add(js`${map}[${code.constant(fixedKey(key))}] = ${this.value(values[at]!, scope)};`),
      );
      return map;
    }
    const entries = keys.map(
      (key, at) =>
        js`[${code.call(span, toText, this.value(key, scope))}, ${this.value(values[at]!, scope)}]`,
    );
    return code.call(span, orderedObject, js`[${entries}]`);
  }

  #isOnMessage(node: NodeOf<'property'>, scope: Scope): boolean {
    return !node.target && !scope.element && this.#rootIsMessage;
  }

  #messagePart(name: string): Code {
    if (name === 'payload') return js`(payload ??= ${this.code.constant(wholePayload)}(input.payload))`;
    if (name === 'headers') return js`(input.headers ?? {})`;
    return fail(
      'missing',
      `A message has no ${quote(name)}.`,
      `Start from payload or headers, or put text in single quotes: '${name}'.`,
    );
  }

  #current({ element }: Scope): Code {
    if (element || !this.#rootIsMessage) return element ?? js`input`;
    const [payload, headers] = [this.#messagePart('payload'), this.#messagePart('headers')];
    return this.code.variable(js`message ??= { payload: ${payload}, headers: ${headers} }`);
  }

  /** Evaluates the step's target, and then the step unless `?.` skips it. */
  #step(
    node: NodeOf<'property' | 'method' | 'index' | 'each'>,
    scope: Scope,
    apply: (target: Code) => Code,
  ): Code {
    const target = node.target ? this.value(node.target, scope) : this.#current(scope);
    if (!node.safe) return apply(target);
    return this.#either(
      js`${target} === null`,
      () => target,
      () => apply(target),
    );
  }

  /** The field of the payload that a node such as `payload.a.b` names. */
  #fieldOf(node: Node | undefined, scope: Scope): Field | undefined {
    if (node?.kind !== 'property' || scope.inLoop) return undefined;
    if (this.#isOnMessage(node, scope)) return node.name === 'payload' ? this.#finder.root : undefined;
    const { target, name } = node;
    const parent = this.#fieldOf(target, scope);
    // Without such a field, `payload.bytes` is a getter of the text.
    return parent === this.#finder.root && name === 'bytes' ? undefined : parent?.child(name);
  }

  /** Returns the field finder, which scans the payload on first use. */
  #searchedFinder(): Code {
    const finder = this.code.constant(this.#finder);
    this.code.add(js`searched ??= ${this.code.constant(findFields)}(${finder}, input.payload);`);
    return finder;
  }

  #property(node: NodeOf<'property'>, scope: Scope): Code {
    const { code } = this;
    const { target, name, span } = node;
    if (target?.kind === 'type') return code.call(span, staticProperty(target.name, name));
    if (this.#isOnMessage(node, scope)) return code.variable(this.#messagePart(name));
    const fromTarget = () => this.#step(node, scope, (value) => code.call(span, propertyReader(name), value));
    const field = this.#fieldOf(node, scope);
    if (!field) return fromTarget();
    const finder = this.#searchedFinder();
    return this.#either(
      js`${finder}.isObject(${code.constant(this.#fieldOf(target, scope))})`,
      () => code.call(span, readNode, finder, code.constant(field)),
      fromTarget,
    );
  }

  #libraryCall(
    { span, args }: NodeOf<'function' | 'new' | 'method'>,
    call: (...values: unknown[]) => unknown,
    scope: Scope,
  ) {
    return this.code.call(span, counted, this.code.call(span, call, ...this.#values(args, scope)));
  }

  #method(node: NodeOf<'method'>, scope: Scope): Code {
    const { target, name, args, span } = node;
    if (target?.kind === 'type')
      return this.#libraryCall(node, staticMethod(target.name, name, args.length), scope);
    return this.#step(node, scope, (value) => {
      const isRoot = this.#rootIsMessage ? js`false` : js`${value} === input`;
      const findMethod = methodFinder(name, args.length, this.#rootIsMessage);
      const method = this.code.call(span, findMethod, value, isRoot);
      const values = this.#values(args, scope);
      this.code.pointAt(span);
      return this.code.call(span, counted, js`${method}(${[value, ...values]})`);
    });
  }

  /** An index is evaluated on the root, except that a bare word on a map is a key. */
  #index(node: NodeOf<'index'>, scope: Scope): Code {
    const { code } = this;
    const key = bareName(node.index);
    return this.#step(node, scope, (target) => {
      const index =
        key === undefined
          ? this.value(node.index, { inLoop: scope.inLoop })
          : this.#either(
              code.call(node.span, isMap, target),
              () => code.constant(key),
              () => this.value(node.index, { element: this.#current({}) }),
            );
      return code.call(node.span, readIndex, target, index);
    });
  }

  #each(node: NodeOf<'each'>, scope: Scope): Code {
    const { code } = this;
    return this.#step(node, scope, (target) => {
      const [body, element] = [code.name(), code.name()];
      code.block(js`const ${body} = (${element}) =>`, () => {
        const result = this.value(node.body, { element, inLoop: true });
        code.pointAt(node.span);
        code.add(js`return ${result};`);
      });
      return code.call(node.span, each, code.constant(node.mode), target, body);
    });
  }

  /** The field of the payload that a node such as `#jsonPath(payload, '$.a.b')` names. */
  #fieldOfPath(node: Node, scope: Scope): Field | undefined {
    if (node.kind !== 'function' || node.name !== 'jsonPath') return undefined;
    const [root, path] = [this.#finder.root, literalText(node.args[1])];
    if (path === undefined || this.#fieldOf(node.args[0], scope) !== root) return undefined;
    return compileJsonPath(path).names?.reduce((field, name) => field.child(name), root);
  }

  #function(node: NodeOf<'function' | 'new'>, scope: Scope): Code {
    const { code } = this;
    const { name, args, span } = node;
    if (name === 'decimal' || name === 'urlEncode') {
      if (args.length !== 1) fail('syntax', `#${name} takes one argument.`, `Write #${name}(payload.price).`);
      return code.call(span, name === 'decimal' ? decimalOf : urlEncoded, this.value(args[0]!, scope));
    }
    if (name !== 'jsonPath')
      fail(
        'unsupported',
        `There is no function #${name}.`,
        'The functions are #jsonPath, #decimal and #urlEncode.',
      );
    const [source, path] = args;
    if (!source || !path || args.length > 2)
      fail('syntax', '#jsonPath takes two arguments.', "Write #jsonPath(payload, '$.name').");
    if (path.kind !== 'literal') {
      const query = (document: unknown, text: unknown) => compileJsonPath(asText(text))(document);
      return code.call(span, query, ...this.#values(args, scope));
    }
    const fromSource = () => code.call(span, compileJsonPath(asText(path.value)), this.value(source, scope));
    const field = this.#fieldOfPath(node, scope);
    if (!field) return fromSource();
    const finder = this.#searchedFinder();
    return this.#either(
      js`${finder}.has(${code.constant(field)})`,
      () => code.call(span, foundByPath, code.call(span, readField, finder, code.constant(field))),
      fromSource,
    );
  }

  #writeFixed(json: string): void {
    const bytes = utf8Of(json);
    this.code.add(
      js`output.bytes(${this.code.constant(bytes)}, 0, ${this.code.constant(bytes.byteLength)});`,
    );
  }

  /**
   * Adds the statements that write the node as JSON. Fields of the payload are copied, and never parsed. At the top,
   * a result that is not spelled out as a map or a list is returned instead, since text there is not JSON.
   */
  write(node: Node, isTop: boolean): void {
    const { code } = this;
    const keys = node.kind === 'map' ? node.keys.map(fixedKey) : [];
    const hasFixedKeys =
      node.kind === 'map' && !keys.includes(undefined) && new Set(keys).size === keys.length;
    const items = node.kind === 'list' ? node.items : hasFixedKeys ? node.values : [];
    if (items.length > 0) {
      items.forEach((item, at) => {
        this.#writeFixed(
          (at > 0 ? ',' : hasFixedKeys ? '{' : '[') + (hasFixedKeys ? `${toJson(keys[at])}:` : ''),
        );
        this.write(item, false);
      });
      return this.#writeFixed(hasFixedKeys ? '}' : ']');
    }
    const evaluate = () => {
      const value = this.value(node, {});
      code.add(isTop ? js`return ${value};` : js`output.text(${code.call(node.span, toJson, value)});`);
    };
    const field = this.#fieldOf(node, {}) ?? this.#fieldOfPath(node, {});
    if (!field || (field === this.#finder.root && node.kind === 'property')) return evaluate();
    const [finder, found] = [this.#searchedFinder(), code.constant(field)];
    code.block(isTop ? js`if (${finder}.isContainer(${found}))` : js`if (${finder}.has(${found}))`, () => {
      code.pointAt(node.span);
      code.add(js`${finder}.copy(${found}, output);`);
    });
    code.block(js`else`, evaluate);
  }
}

/** The function that gives the tree's value. */
export function compileValue(tree: Node, rootIsMessage: boolean): FunctionBuilder {
  const compiler = new Compiler(rootIsMessage);
  compiler.code.add(js`return ${compiler.value(tree, {})};`);
  return compiler.code;
}

/** The function that either writes the tree's value to `output` and gives WRITTEN, or gives the value. */
export function compileWriter(tree: Node): FunctionBuilder {
  const compiler = new Compiler(true);
  compiler.write(tree, true);
  compiler.code.add(js`return ${compiler.code.constant(WRITTEN)};`);
  return compiler.code;
}
