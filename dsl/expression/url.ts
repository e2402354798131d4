// Rewrites an expression that builds a URL, so that a value in its path or query stays one value. In
// `'http://shop/users/' + payload`, the payload is put through #urlEncode.
import { literalText, type Node, type NodeOf } from './syntax.ts';

const SPECIFIER = /%(?:(\d+)\$)?[-#+ 0,(]*\d*(?:\.\d+)?([a-z%])/gi;

/** A node, and the literal text of the URL up to that node's end. */
type Rewritten = [node: Node, text: string];

const isPastHost = (text: string) => /[/?#]/.test(text.replace(/^[^/?#]*\/\//, ''));

const isFormat = ({ name, target }: NodeOf<'method'>) => name === 'format' && target?.kind === 'type';

/** Whether literal text is part of the node's result. `1 + payload.n` has none, and so is one value. */
function hasText(node: Node | undefined): boolean {
  if (node?.kind === 'ternary') return hasText(node.whenTrue) || hasText(node.whenFalse);
  if (node?.kind === 'binary')
    return /^(\+|\?:)$/.test(node.operator) && (hasText(node.left) || hasText(node.right));
  if (node?.kind !== 'method') return literalText(node) !== undefined;
  return hasText(node.target) || ((isFormat(node) || node.name === 'concat') && hasText(node.args[0]));
}

function isEncoded(node: Node | undefined): boolean {
  if (node?.kind === 'type') return node.name.endsWith('URLEncoder');
  if (node?.kind === 'function') return node.name === 'urlEncode';
  return node?.kind === 'method' && isEncoded(node.target);
}

function asValue(node: Node, before: string): Node {
  if (!isPastHost(before) || node.kind === 'literal' || isEncoded(node)) return node;
  return { kind: 'function', name: 'urlEncode', args: [node], span: node.span };
}

/** The arguments of `String.format`, each by the place where the pattern puts it. */
function formatArguments(pattern: string, args: Node[], before: string): Node[] {
  const rewritten = [...args];
  let next = 0;
  for (const { 1: number, 2: conversion, index } of pattern.matchAll(SPECIFIER)) {
    if (conversion === '%' || conversion === 'n') continue;
    const at = number ? Number(number) - 1 : next++;
    if (args[at] && /s/i.test(conversion!))
      [rewritten[at]] = rewrite(args[at], before + pattern.slice(0, index));
  }
  return rewritten;
}

function rewriteMethod(node: NodeOf<'method'>, before: string): Rewritten {
  const { name, args } = node;
  const [first, ...rest] = args;
  if (isFormat(node)) {
    const [pattern, text] = rewrite(first!, before);
    return [{ ...node, args: [pattern, ...formatArguments(text.slice(before.length), rest, before)] }, text];
  }
  if (!node.target || (isPastHost(before) && !/^(concat|formatted|replace.*)$/.test(name)))
    return [asValue(node, before), before];
  const [target, text] = rewrite(node.target, before);
  if (name === 'concat' && first) {
    const [end, whole] = rewrite(first, text);
    return [{ ...node, target, args: [end] }, whole];
  }
  if (name === 'formatted')
    return [{ ...node, target, args: formatArguments(text.slice(before.length), args, before) }, text];
  if (!name.startsWith('replace') || !first || !rest[0]) return [{ ...node, target }, text];
  const place = text.lastIndexOf(literalText(first) ?? '\0');
  const [replacement] = rewrite(rest[0], place < 0 ? text : text.slice(0, place));
  return [{ ...node, target, args: [first, replacement] }, text];
}

function rewrite(node: Node, before: string): Rewritten {
  const either = (one: Node, other: Node): [Node, Node, string] => {
    const [[first, text], [second, otherText]] = [rewrite(one, before), rewrite(other, before)];
    return [first, second, isPastHost(text) ? text : otherText];
  };
  if (node.kind === 'literal') return [node, before + String(node.value)];
  if (node.kind === 'ternary') {
    const [whenTrue, whenFalse, text] = either(node.whenTrue, node.whenFalse);
    return [{ ...node, whenTrue, whenFalse }, text];
  }
  if (node.kind === 'binary' && node.operator === '?:') {
    const [left, right, text] = either(node.left, node.right);
    return [{ ...node, left, right }, text];
  }
  if (
    node.kind === 'binary' &&
    node.operator === '+' &&
    (hasText(node) || isEncoded(node.left) || isEncoded(node.right))
  ) {
    const [left, start] = rewrite(node.left, before);
    const [right, text] = rewrite(node.right, start);
    return [{ ...node, left, right }, text];
  }
  return node.kind === 'method' && hasText(node)
    ? rewriteMethod(node, before)
    : [asValue(node, before), before];
}

/** A value before the first literal `/` or `?` of the path is left as it is, since it may be a whole URL or path. */
export const withEncodedValues = (tree: Node): Node => rewrite(tree, '')[0];
