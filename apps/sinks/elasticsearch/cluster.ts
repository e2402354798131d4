// The calls of Elasticsearch's REST API that the sink makes, with failover between nodes.
import { readFile } from 'node:fs/promises';
import * as z from 'zod';
import { option, PermanentError, tryParseJson, UnavailableError } from '../../../sdk/index.ts';
import { HttpClient } from '../../../connectors/http/index.ts';

const BULK_PATH = '_bulk?filter_path=errors,items.*._index,items.*.status,items.*.error';
const TRUNCATE_PAGE = '{"size":5000,"_source":false,"sort":["_doc"]}';
/** `_mget` returns the documents of a whole batch. */
const MAX_REPLY_BYTES = 256 * 1024 ** 2;

const spring = (name: string) => ({
  names: [`spring.elasticsearch.${name}`, `spring.elasticsearch.rest.${name}`],
});

export const clusterOptions = {
  uris: z
    .array(z.string())
    .min(1)
    .default(['http://localhost:9200'])
    .meta(spring('uris'))
    .describe('The URLs of the nodes. When one fails, the next is used.'),
  username: z.string().optional().meta(spring('username')).describe('The user to log in as.'),
  password: option
    .secret()
    .optional()
    .meta({ secret: true, ...spring('password') })
    .describe("The user's password."),
  apiKey: option
    .secret()
    .optional()
    .meta({ secret: true, ...spring('api-key') })
    .describe('An encoded API key, in place of a user.'),
  ca: z.string().optional().describe("A PEM file with the authority that signed the cluster's certificates."),
};

export interface BulkItem {
  /** For a data stream, this is the backing index. */
  _index: string;
  status: number;
  error?: { type: string; reason: string };
}

interface SearchReply {
  _shards: { failed: number };
  hits: { hits: { _index: string; _id: string; _routing?: string }[] };
}

export interface Cluster {
  /** Resolves to an item for each action, or to none if all succeeded. */
  bulk: (lines: string) => Promise<Record<string, BulkItem>[]>;
  /** Resolves to the source of each document, or to undefined for one that cannot be read. */
  documents: (ids: { _index: string; _id: string | undefined }[]) => Promise<unknown[]>;
  /** Deletes every document of an index, and keeps its mappings. */
  truncate: (index: string) => Promise<void>;
  close: () => Promise<void>;
}

export async function connect(options: z.output<z.ZodObject<typeof clusterOptions>>): Promise<Cluster> {
  const { uris, username, password = '', apiKey, ca } = options;
  const client = new HttpClient({ ca: ca && (await readFile(ca, 'utf8')) });
  const basic = username && `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  const authorization = apiKey ? `ApiKey ${apiKey}` : basic;
  const nodes = uris.map(
    (uri) => new URL(`${uri.includes('://') ? '' : 'http://'}${uri.replace(/\/?$/, '/')}`),
  );
  let failures = 0;

  /** `interpret` gives undefined for an answer that means that the node is not working. */
  async function post<T>(
    path: string,
    contentType: string,
    body: string | undefined,
    interpret: (status: number, text: string) => T | undefined,
  ): Promise<T> {
    const url = new URL(path, nodes[failures % nodes.length]);
    const headers = { 'content-type': contentType, ...(authorization && { authorization }) };
    try {
      const response = await client.request({ url, method: 'POST', headers, body });
      const { status } = response;
      const text = await response.excerpt(response.ok ? MAX_REPLY_BYTES : 500);
      const result = interpret(status, text);
      if (result !== undefined) return result;
      const problem = `Elasticsearch at ${url.origin} answered ${status}: ${text.slice(0, 500)}`;
      // A 400 alone does not blame the documents: a proxy also answers so, as when it wants TLS.
      const blamesBatch =
        status === 413 || (status === 400 && text.includes('action_request_validation_exception'));
      throw blamesBatch ? new PermanentError(problem) : new UnavailableError(problem);
    } catch (error) {
      if (!(error instanceof PermanentError)) failures++;
      throw error;
    }
  }

  async function someDocuments(index: string) {
    const path = (action: string) => `${encodeURIComponent(index)}/${action}?ignore_unavailable=true`;
    const complete = (status: number, text: string) => {
      const reply = tryParseJson(text) as SearchReply | undefined;
      return status === 200 && reply?._shards.failed === 0 ? reply : undefined;
    };
    await post(path('_refresh'), 'application/json', undefined, complete);
    return (await post(path('_search'), 'application/json', TRUNCATE_PAGE, complete)).hits.hits;
  }

  const cluster: Cluster = {
    // `_delete_by_query` is in a module that not every cluster has, and takes longer than a request may.
    async truncate(index) {
      if (/[*,:]|^[_.-]|^$/.test(index)) throw new PermanentError(`"${index}" does not name one index.`);
      for (let hits; (hits = await someDocuments(index)).length > 0;) {
        const lines = hits.map(
          ({ _index, _id, _routing }) =>
            `${JSON.stringify({ delete: { _index, _id, routing: _routing } })}\n`,
        );
        const error = (await cluster.bulk(lines.join(''))).find((item) => item.delete!.error)?.delete!.error;
        if (error) throw new UnavailableError(`Elasticsearch refused: ${error.type}: ${error.reason}`);
      }
    },
    bulk: (lines) =>
      post(BULK_PATH, 'application/x-ndjson', lines, (status, text) => {
        const reply = tryParseJson(text) as
          | { errors?: unknown; items: Record<string, BulkItem>[] }
          | undefined;
        if (status !== 200 || typeof reply?.errors !== 'boolean') return undefined;
        return reply.errors ? reply.items : [];
      }),
    documents: (docs) =>
      post('_mget', 'application/json', JSON.stringify({ docs }), (status, text) => {
        // The user may be allowed only to write.
        if (status >= 400 && status < 500 && status !== 429) return [];
        const reply = tryParseJson(text) as { docs?: { _source?: unknown }[] } | undefined;
        return status === 200 && reply ? (reply.docs ?? []).map(({ _source }) => _source) : undefined;
      }),
    close: () => client.close(),
  };
  return cluster;
}
