// Reads Spark Connect's connection string: sc://host:port/;name=value;name=value
import { unescape } from 'node:querystring';
import { suggest } from '../../../../core/diagnostic.ts';
import { problem } from '../../../problem.ts';

export interface SparkAddress {
  host: string;
  port: number;
  usesTls: boolean;
  token?: string;
  userId: string;
  /** Where people reach Spark's UI, if not at this host. */
  ui?: string;
  /** Sent with every call, for a gateway in front of Spark. */
  headers: Record<string, string>;
}

const DEFAULT_PORT = 15002;
const FORM = 'Write sc://host:15002, or sc://host:443/;use_ssl=true;token=TOKEN.';
const PARAMETERS = ['use_ssl', 'token', 'user_id', 'ui'];

export const isLoopback = (host: string) => /^(localhost|127(\.\d+){3}|\[::1\])$/i.test(host);

// The URL is never quoted, since it may hold a token.
function refuse(message: string, remedy = FORM): never {
  throw problem('invalid-engine', message, remedy);
}

export function parseSparkUrl(url: string): SparkAddress {
  const [, host, port = DEFAULT_PORT, rest = ''] =
    /^sc:\/\/([\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?\/?(;.*)?$/i.exec(url.trim()) ?? [];
  if (!host || Number(port) > 65_535) refuse('The engine is neither duckdb nor the URL of Spark Connect.');
  const given = new Map<string, string>();
  for (const pair of rest.split(';').filter(Boolean)) {
    const [, name, value] =
      /^([\w-]+)=(.+)$/.exec(pair) ?? refuse("A parameter of Spark's URL has no value.");
    given.set(name!.toLowerCase(), unescape(value!));
  }
  // Spark's own clients send any other parameter as a header, and so a mistyped use_ssl would turn TLS off.
  const headers = [...given].filter(([name]) => !PARAMETERS.includes(name));
  const [unknown] = headers.find(([name]) => !/^x-|^authorization$/.test(name)) ?? [];
  if (unknown)
    refuse(
      `Spark's URL has the parameter "${unknown}", which is not supported.`,
      `${suggest(unknown, PARAMETERS)} A header for a gateway starts with x-.`,
    );
  const tls = given.get('use_ssl')?.toLowerCase();
  if (tls && tls !== 'true' && tls !== 'false') refuse('use_ssl is neither true nor false.');
  const ui = given.get('ui');
  // The link is stored in the log, and shown to all who read it.
  if (ui && (!/^https?:\/\/[!-~]+$/i.test(ui) || /[@?#]/.test(ui)))
    refuse('ui is no web address, or has a login or a query.', 'Write ui=https://host:4040.');
  const token = given.get('token') ?? (process.env.SPARK_CONNECT_AUTHENTICATE_TOKEN || undefined);
  if ([token, ...headers.flat()].some((text) => text && /[^ -~]/.test(text)))
    refuse(
      'The token or a header holds a character other than printable ASCII.',
      'Check it for a line break.',
    );
  const needsTls = (token !== undefined || headers.length > 0) && !isLoopback(host);
  if (needsTls && tls === 'false')
    refuse(
      'A token or header would cross the network unencrypted.',
      'Remove use_ssl=false, and put TLS before Spark.',
    );
  return {
    host,
    port: Number(port),
    usesTls: needsTls || tls === 'true',
    token,
    userId: given.get('user_id') ?? 'millrace',
    ui,
    headers: Object.fromEntries(headers),
  };
}

/** Names the server in messages and in the log, without the token. */
export const describeSparkAddress = ({ host, port }: SparkAddress) => `sc://${host}:${port}`;
