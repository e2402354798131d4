// Keeps a message from redirecting a request. In `'https://api.example' + payload`, a payload of `.evil.example`
// would change the host. So the expression is reduced to templates, literal text with gaps where a message's
// text goes, and each URL must have an origin that a template allows.
import { type ExpressionNode, parseExpression } from '../../../dsl/index.ts';
import { PermanentError } from '../../../sdk/index.ts';

/** Stands for text that is not known until a message comes. */
const GAP = '\0';
const MAX_TEMPLATES = 256;
const PLACEHOLDER = /%(?:\d+\$)?[sd]|\{\w*\}/g;
/** Some servers decode a slash before they resolve the dots. */
const DOT_SEGMENT = /^[^?#]*(?:[/\\]|%2f|%5c)(?:\.|%2e){1,2}(?:[/\\?#]|%2f|%5c|\s*$)/i;

function joined(left: ExpressionNode, right: ExpressionNode): string[] {
  const ends = templatesOf(right);
  const starts = templatesOf(left);
  if (starts.length * ends.length > MAX_TEMPLATES) return starts.map((start) => start + GAP);
  return starts.flatMap((start) => ends.map((end) => start + end));
}

/** One template for each branch that the expression can take. */
function templatesOf(node: ExpressionNode): string[] {
  if (node.kind === 'literal') return [String(node.value)];
  if (node.kind === 'ternary') return [node.whenTrue, node.whenFalse].flatMap(templatesOf);
  if (node.kind === 'binary' && node.operator === '?:') return [node.left, node.right].flatMap(templatesOf);
  if (node.kind === 'binary' && node.operator === '+') return joined(node.left, node.right);
  if (node.kind !== 'method' || !node.target) return [GAP];
  const [first] = node.args;
  if (node.name === 'concat' && first) return joined(node.target, first);
  const isFormat = node.name === 'format' && node.target.kind === 'type' && first;
  if (!isFormat && !/^(?:formatted|replace|trim|toString)/.test(node.name)) return [GAP];
  const replaced = node.name.startsWith('replace') && first?.kind === 'literal' && String(first.value);
  return templatesOf(isFormat ? first : node.target).map((template) =>
    (replaced ? template.replaceAll(replaced, GAP) : template).replace(PLACEHOLDER, GAP),
  );
}

/** A pattern for the scheme, host and port, or undefined if no part of the template's host is literal. */
function originPattern(template: string): string | undefined {
  const [, scheme, authority] = /^([^:/]*:\/\/)([^/?#]*)/.exec(template.trimStart()) ?? [];
  if (!scheme || !authority || !/[a-z\d]/i.test(authority.replace(/:\d*$/, ''))) return undefined;
  const escaped = (text: string) => text.replace(/[^\w\0]/g, '\\$&');
  const [first = '', ...rest] = authority.split(GAP);
  let pattern = escaped(scheme).replaceAll(GAP, '[a-z]*') + escaped(first);
  let before = first;
  for (const after of rest) {
    // A gap after a complete host name starts the path, as in 'http://example.com' + x. In
    // 'http://node' + x + '.example.com' it is a part of the host.
    const continuesHost = !/[.:]/.test(before) && /^[\w-]*(?:\.[\w-]+\.|[.\w-]*:\d)/.test(after);
    if (/[a-z\d\]]$/i.test(before) && !continuesHost) break;
    pattern += (before.endsWith(':') && !after.includes('@') ? '\\d*' : '[\\w.-]*') + escaped(after);
    before = after;
  }
  return pattern;
}

export interface UrlGuard {
  /** False if a message can choose the host. A host that does not answer may then be the message's fault. */
  hasFixedHost: boolean;
  check(this: void, text: string): URL;
}

export function urlGuard(expression: string): UrlGuard {
  const templates = templatesOf(parseExpression(expression));
  const patterns = templates.map(originPattern);
  const origin = patterns.includes(undefined)
    ? undefined
    : new RegExp(`^\\s*(?:${patterns.join('|')})(?:[/?#]|$)`);
  const allowsDots = templates.some((template) => DOT_SEGMENT.test(template));
  return {
    hasFixedHost: patterns.every((pattern) => pattern !== undefined && !/\[\\w|\\d\*/.test(pattern)),
    check(text) {
      const url = /\p{Cc}/u.test(text) ? null : URL.parse(text);
      // The text is not quoted, since it may hold a key.
      if (!url || !/^https?:$/.test(url.protocol))
        throw new PermanentError('--url-expression gave no valid http:// or https:// URL.');
      if (origin && !origin.test(text))
        throw new PermanentError(
          `The message would send the request to ${url.host}, which is not the host in --url-expression.`,
        );
      if (!allowsDots && DOT_SEGMENT.test(text))
        throw new PermanentError(
          'The message puts "." or ".." in the path of the URL, which would lead elsewhere.',
        );
      return url;
    },
  };
}
