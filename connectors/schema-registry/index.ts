// `millrace/connectors/schema-registry`: Confluent's Schema Registry, and the servers that have its API.
import * as z from 'zod';
import { PermanentError, UnavailableError } from '../../core/errors.ts';
import { tryParseJson } from '../../core/json/index.ts';
import { option } from '../../core/option.ts';
import { HttpClient, redactUrl } from '../http/index.ts';

const TIMEOUT_MS = 15_000;
const MAX_REFERENCES = 1000;
const CONTENT_TYPE = 'application/vnd.schemaregistry.v1+json';

/** The options that `SchemaRegistry` reads. Spread them into an app's own. */
export const registryOptions = {
  schemaRegistry: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe(
      "The URL of a schema registry with Confluent's API. Each record then starts with the id of its schema.",
    ),
  registryUsername: z.string().optional().describe('The user, or API key, for the registry.'),
  registryPassword: option.secret().optional().describe('Its password, or API secret.'),
  registryCa: z.string().optional().describe("The authority of the registry's certificate, as PEM text."),
};

/** What a registry calls the formats. */
export type SchemaType = 'AVRO' | 'PROTOBUF' | 'JSON';

/** The text of a schema, with the schemas that it refers to. */
export interface SchemaText {
  text: string;
  references?: { name: string; schema: SchemaText }[];
}

/** A schema that a registry holds. */
export interface RegisteredSchema extends SchemaText {
  id: number;
  type: SchemaType;
}

const referenceAnswer = z.object({ name: z.string(), subject: z.string(), version: z.number() });
const schemaAnswer = z.object({
  schema: z.string(),
  schemaType: z.enum(['AVRO', 'PROTOBUF', 'JSON']).nullish(),
  references: z.array(referenceAnswer).nullish(),
});
const idAnswer = z.object({ id: z.number().int() });
const versionAnswer = z.object({ ...schemaAnswer.shape, ...idAnswer.shape, version: z.number() });
const errorAnswer = z.object({ error_code: z.number(), message: z.string().nullish() });

const subjectPath = (subject: string) => `subjects/${encodeURIComponent(subject)}`;

/**
 * A client. Unless a record is to blame, every failure is an `UnavailableError`, also a wrong password or a missing
 * subject, so that a stage waits for it to be mended and dead-letters nothing.
 *
 * @example
 * ```ts
 * import { SchemaRegistry } from 'millrace/connectors/schema-registry';
 *
 * const registry = new SchemaRegistry({ schemaRegistry: 'http://localhost:8081' });
 * const { id, text } = await registry.latest('orders-value');
 * await registry.close();
 * ```
 */
export class SchemaRegistry {
  readonly #url: URL;
  readonly #name: string;
  readonly #headers: Record<string, string> = { accept: `${CONTENT_TYPE}, application/json` };
  readonly #client: HttpClient;

  constructor(options: z.output<z.ZodObject<typeof registryOptions>>) {
    const { schemaRegistry = '', registryUsername, registryPassword = '', registryCa } = options;
    this.#url = new URL(schemaRegistry.replace(/\/*$/, '/'));
    this.#name = `The schema registry at ${redactUrl(schemaRegistry)}`;
    if (registryUsername)
      this.#headers.authorization = `Basic ${Buffer.from(`${registryUsername}:${registryPassword}`).toString('base64')}`;
    this.#client = new HttpClient({ ca: registryCa });
  }

  /** Throws a `PermanentError` if the registry says that it has no such schema. */
  async byId(id: number): Promise<RegisteredSchema> {
    const found = await this.#ask(`schemas/ids/${id}`, schemaAnswer);
    if (!found)
      throw new PermanentError(
        `${this.#name} has no schema ${id}. Check that the record was written with this registry.`,
      );
    return { id, type: found.schemaType ?? 'AVRO', ...(await this.#withReferences(found, new Map())) };
  }

  async latest(subject: string): Promise<RegisteredSchema> {
    const found = await this.#ask(`${subjectPath(subject)}/versions/latest`, versionAnswer);
    if (!found)
      throw new UnavailableError(
        `${this.#name} has no subject "${subject}". Register a schema there, or give a schema file.`,
      );
    return {
      id: found.id,
      type: found.schemaType ?? 'AVRO',
      ...(await this.#withReferences(found, new Map())),
    };
  }

  /** Asks first whether it is there, which needs no right to write. Each reference gets a subject of its own name. */
  async register(
    subject: string,
    type: SchemaType,
    schema: SchemaText,
  ): Promise<{ id: number; version: number }> {
    const references: z.output<typeof referenceAnswer>[] = [];
    for (const { name, schema: referred } of schema.references ?? [])
      references.push({ name, subject: name, version: (await this.register(name, type, referred)).version });
    const body = { schema: schema.text, schemaType: type, references };
    const lookUp = () => this.#ask(subjectPath(subject), versionAnswer, body);
    const found =
      (await lookUp()) ??
      ((await this.#ask(`${subjectPath(subject)}/versions`, idAnswer, body)) && (await lookUp()));
    if (found) return found;
    throw new UnavailableError(`${this.#name} did not keep the schema for "${subject}".`);
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  async #withReferences(
    found: z.output<typeof schemaAnswer>,
    known: Map<string, SchemaText | undefined>,
  ): Promise<SchemaText> {
    const references: NonNullable<SchemaText['references']> = [];
    for (const { name, subject, version } of found.references ?? []) {
      const path = `${subjectPath(subject)}/versions/${version}?deleted=true`;
      if (!known.has(path)) {
        if (known.set(path, undefined).size > MAX_REFERENCES)
          throw new PermanentError(`A schema refers to more than ${MAX_REFERENCES} others.`);
        const referred = await this.#ask(path, schemaAnswer);
        if (!referred)
          throw new UnavailableError(
            `${this.#name} lacks version ${version} of "${subject}", to which a schema refers.`,
          );
        known.set(path, await this.#withReferences(referred, known));
      }
      const schema = known.get(path);
      if (schema) references.push({ name, schema });
    }
    return { text: found.schema, references };
  }

  /** Undefined if the registry says that there is no such subject, version or schema. */
  async #ask<Answer>(path: string, shape: z.ZodType<Answer>, body?: object): Promise<Answer | undefined> {
    const response = await this.#client.request({
      url: new URL(path, this.#url),
      method: body ? 'POST' : 'GET',
      headers: body ? { ...this.#headers, 'content-type': CONTENT_TYPE } : this.#headers,
      body: body && JSON.stringify(body),
      timeoutMs: TIMEOUT_MS,
    });
    const answer = tryParseJson(await response.text().catch(() => ''));
    const parsed = shape.safeParse(answer);
    if (response.ok && parsed.success) return parsed.data;
    const { error_code: code = 0, message } = errorAnswer.safeParse(answer).data ?? {};
    // A wrong path in the URL gives 404 too, but not these codes.
    if (response.status === 404 && code >= 40401 && code <= 40403) return undefined;
    const detail = message?.slice(0, 500) ?? 'Check its URL and the credentials.';
    throw new UnavailableError(`${this.#name} answered ${response.status} to ${path}: ${detail}`);
  }
}
