import { toBase64 } from '@exodus/bytes/base64.js';
import { isWellFormed, strictDecoder } from '../../../core/text.ts';
import { asBytes, asText } from '../convert.ts';
import { textOfBytes } from '../evaluation.ts';
import { bounded, fail, quote } from '../failure.ts';
import { toText } from '../text.ts';
import { Named } from '../values.ts';
import type { JavaType, Methods } from './method.ts';

const encoder = new TextEncoder();
const CHARSETS = new Map(
  Object.entries({
    UTF8: 'UTF-8',
    ISO88591: 'ISO-8859-1',
    LATIN1: 'ISO-8859-1',
    USASCII: 'US-ASCII',
    ASCII: 'US-ASCII',
    UTF16: 'UTF-16',
    UTF16BE: 'UTF-16BE',
    UTF16LE: 'UTF-16LE',
  }),
);

function charsetName(charset: unknown): string {
  const name = CHARSETS.get(asText(charset).toUpperCase().replace(/[-_]/g, ''));
  return (
    name ??
    fail(
      'value',
      `The charset ${quote(asText(charset))} is not available.`,
      'Use UTF-8, UTF-16, ISO-8859-1 or US-ASCII.',
    )
  );
}

function toLatin1(bytes: Uint8Array): string {
  let text = '';
  for (let at = 0; at < bytes.length; at += 8192)
    text += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return text;
}

// Java writes ? for a character that the charset lacks, and U+FFFD for bytes that it cannot read. Both lose data.
const cannotEncode = (name: string) =>
  fail(
    'value',
    `The text has a character that ${name} cannot hold.`,
    'Use UTF-8, or replace the character first.',
  );
const cannotDecode = (name: string) =>
  fail('value', `The bytes are not ${name} text.`, 'Name their real character set.');

export function encode(text: string, charset?: unknown): Uint8Array {
  const name = charset === undefined ? 'UTF-8' : charsetName(charset);
  if (!isWellFormed(text)) cannotEncode(name);
  if (name === 'UTF-8') return encoder.encode(text);
  if (!name.startsWith('UTF-16')) {
    const highest = name === 'US-ASCII' ? 127 : 255;
    return Uint8Array.from(text, (char) =>
      char.charCodeAt(0) > highest ? cannotEncode(name) : char.charCodeAt(0),
    );
  }
  const units = name === 'UTF-16' && text ? `\ufeff${text}` : text;
  const view = new DataView(new ArrayBuffer(units.length * 2));
  for (let index = 0; index < units.length; index++)
    view.setUint16(index * 2, units.charCodeAt(index), name === 'UTF-16LE');
  return new Uint8Array(view.buffer);
}

export function decode(bytes: Uint8Array, charset: unknown): string {
  const name = charsetName(charset);
  if (name === 'UTF-8') return textOfBytes(bytes);
  if (name === 'ISO-8859-1') return toLatin1(bytes);
  if (name === 'US-ASCII') return bytes.some((byte) => byte > 127) ? cannotDecode(name) : toLatin1(bytes);
  const littleEndian = name === 'UTF-16LE' || (name === 'UTF-16' && bytes[0] === 0xff && bytes[1] === 0xfe);
  try {
    return strictDecoder(littleEndian ? 'utf-16le' : 'utf-16be')(bytes, true);
  } catch {
    return cannotDecode(name);
  }
}

function encodeBase64(codec: Named, bytes: unknown): string {
  const text = bounded(toBase64(asBytes(bytes)));
  const spelled = codec.text.includes('url') ? text.replaceAll('+', '-').replaceAll('/', '_') : text;
  return codec.text.includes('unpadded') ? spelled.replaceAll('=', '') : spelled;
}

function decodeBase64(codec: Named, input: unknown): Uint8Array {
  const text = asText(input);
  try {
    return encode(
      atob(codec.text === 'url' ? text.replaceAll('-', '+').replaceAll('_', '/') : text),
      'ISO-8859-1',
    );
  } catch {
    return fail('value', `${quote(text)} is not Base64.`, 'For text with - and _, use getUrlDecoder().');
  }
}

function urlEncode(text: unknown, charset: unknown): string {
  const escape = (char: string) =>
    char === ' ' ? '+' : `%${char.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
  return bounded(toLatin1(encode(asText(text), charset)).replace(/[^\w.*-]/g, escape));
}

/** Unlike a form's `+`, `%20` is a space in a path too. */
export const percentEncode = (text: string) =>
  /^[\w.-]*$/.test(text) ? text : urlEncode(text, 'UTF-8').replaceAll('+', '%20');

function urlDecode(input: unknown, charset: unknown): string {
  const text = asText(input);
  if (/%(?![\da-f]{2})/i.test(text))
    fail('value', `${quote(text)} has an incomplete % escape.`, 'Write a literal % as %25.');
  const unescape = (run: string) =>
    decode(
      Uint8Array.from(run.slice(1).split('%'), (hex) => Number.parseInt(hex, 16)),
      charset,
    );
  return text.replaceAll('+', ' ').replace(/(?:%[\da-f]{2})+/gi, unescape);
}

function uuid(text: string): Named {
  if (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text)) return new Named('UUID', text.toLowerCase());
  return fail('value', `${quote(text)} is not a UUID.`, 'Check the value first, as with matches.');
}

const charset = (name: unknown) => new Named('Charset', charsetName(name));

export const BYTES_METHODS: Record<string, Methods<Named>> = {
  'byte[]': {},
  UUID: {},
  Charset: { name: toText },
  Encoder: {
    encodeToString: encodeBase64,
    encode: (codec, bytes) => encode(encodeBase64(codec, bytes)),
    withoutPadding: (codec) => new Named('Encoder', `${codec.text} unpadded`),
  },
  Decoder: { decode: decodeBase64 },
};

export const BYTES_TYPES: Record<string, JavaType> = {
  'byte[]': { package: 'java.lang' },
  UUID: {
    package: 'java.util',
    statics: {
      randomUUID: () => new Named('UUID', crypto.randomUUID()),
      fromString: (text) => uuid(asText(text)),
    },
  },
  Base64: {
    package: 'java.util',
    statics: {
      getEncoder: () => new Named('Encoder', 'basic'),
      getUrlEncoder: () => new Named('Encoder', 'url'),
      getDecoder: () => new Named('Decoder', 'basic'),
      getUrlDecoder: () => new Named('Decoder', 'url'),
    },
  },
  Charset: {
    package: 'java.nio.charset',
    statics: { forName: charset, defaultCharset: () => charset('UTF-8') },
  },
  StandardCharsets: {
    package: 'java.nio.charset',
    fields: Object.fromEntries(
      [...CHARSETS.values()].map((name) => [name.replaceAll('-', '_'), new Named('Charset', name)]),
    ),
  },
  URLEncoder: { package: 'java.net', statics: { encode: [urlEncode, (text) => urlEncode(text, 'UTF-8')] } },
  URLDecoder: { package: 'java.net', statics: { decode: [urlDecode, (text) => urlDecode(text, 'UTF-8')] } },
};
