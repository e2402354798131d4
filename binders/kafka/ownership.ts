// Which topics Millrace created. Kafka has no labels for topics, so the server's store is the record of that.
// Stages cannot reach the store, and read a copy on the broker: JSON in the offset metadata of the group
// `millrace.topics`, with no offset. Kafka removes that copy with its topic, or when it is not renewed for a week.
import type { TopicDescription } from '../../connectors/kafka/admin.ts';
import type { KafkaClient } from '../../connectors/kafka/client.ts';
import { Code, hasCode } from '../../connectors/kafka/errors.ts';
import { commitOffsets, fetchCommits, NO_OFFSET } from '../../connectors/kafka/offsets.ts';
import { tryParseJson } from '../../core/json/index.ts';
import type { OwnershipStore, Retention } from '../binder.ts';

export const OWNERSHIP_GROUP = 'millrace.topics';
/** A broker logs each request that an ACL refuses, so after one we leave the copy alone for this long. */
const FORBIDDEN_MS = 300_000;

/** `link`: a stream's own link, or a group's replays. `named`: a named destination. `store`: dead letters or state. */
const ROLES = ['link', 'named', 'store'] as const;
export type Role = (typeof ROLES)[number];

export interface Ownership {
  role: Role;
  /** Over how many partitions an unkeyed link spreads. */
  width?: number;
  /** The user has set `retention.ms=-1`, which the topic's settings cannot tell from our default. */
  keepsAll?: true;
  /** From `producer.retention`. It is stored, since all who trim the topic must know it. */
  retention?: Retention;
}

/** Millrace sets these on every topic that it creates. */
const OUR_SETTINGS = [
  'cleanup.policy',
  'retention.ms',
  'retention.bytes',
  'segment.bytes',
  'max.message.bytes',
];

const toText = ({ role, width, keepsAll, retention }: Ownership) =>
  JSON.stringify({ role, width, keepsAll, retention });

function fromText(text = ''): Ownership | undefined {
  const value = Object(tryParseJson(text)) as Ownership;
  return ROLES.includes(value.role) ? value : undefined;
}

/** Millrace 0.1.0 marked its topics in `delete.retention.ms`: 877, a digit for the role, and four for the width. */
function fromMark({ config }: TopicDescription): Ownership | undefined {
  const [, role, width] = /^877([1-3])(\d{4})$/.exec(config['delete.retention.ms'] ?? '') ?? [];
  return role ? { role: ROLES[Number(role) - 1]!, width: Number(width) || undefined } : undefined;
}

/** Single attempts. Only the server has a store. */
export class TopicOwnership {
  readonly #client: KafkaClient;
  readonly #store: OwnershipStore | undefined;
  #forbiddenUntil = 0;

  constructor(client: KafkaClient, store?: OwnershipStore) {
    this.#client = client;
    this.#store = store;
  }

  /** Undefined for a topic that Millrace did not create. */
  async of(topic: TopicDescription): Promise<Ownership | undefined> {
    const copies = await this.#unlessForbidden(() =>
      fetchCommits(this.#client, OWNERSHIP_GROUP, { topic: topic.name, count: 1 }),
    );
    return fromText(copies?.[0]?.metadata) ?? (await this.#stored(topic)) ?? fromMark(topic);
  }

  /** Comes before a topic is created, so that a crash cannot leave one that nobody owns. */
  async store(topic: string, ownership: Ownership | undefined): Promise<void> {
    await this.#store?.set(await this.#client.clusterId(), topic, ownership && toText(ownership));
  }

  /** Writes the record and the copy. */
  async record(topic: string, ownership: Ownership): Promise<void> {
    await this.store(topic, ownership);
    const copy = { topic, partition: 0, offset: NO_OFFSET, metadata: toText(ownership) };
    await this.#unlessForbidden(() => commitOffsets(this.#client, OWNERSHIP_GROUP, [copy]));
  }

  /** Whether an ACL refuses us the copy. Stages then treat our topics as someone else's, which is slower but safe. */
  get isCopyForbidden(): boolean {
    return Date.now() < this.#forbiddenUntil;
  }

  /** The topics in the store, and those that stages have created since. */
  async list(): Promise<Set<string>> {
    const copies = (await this.#unlessForbidden(() => fetchCommits(this.#client, OWNERSHIP_GROUP))) ?? [];
    const stored = (await this.#store?.topics(await this.#client.clusterId())) ?? [];
    return new Set([...stored, ...copies.map(({ topic }) => topic)]);
  }

  async #unlessForbidden<T>(call: () => Promise<T>): Promise<T | undefined> {
    if (this.isCopyForbidden) return undefined;
    return call().catch((error: unknown) => {
      if (hasCode(error, Code.groupForbidden)) this.#forbiddenUntil = Date.now() + FORBIDDEN_MS;
      else if (!hasCode(error, Code.topicForbidden)) throw error;
      return undefined;
    });
  }

  async #stored({ name, overrides }: TopicDescription): Promise<Ownership | undefined> {
    // Otherwise someone has deleted our topic, and created their own under its name.
    const looksOurs = OUR_SETTINGS.every((setting) => setting in overrides);
    return looksOurs ? fromText(await this.#store?.get(await this.#client.clusterId(), name)) : undefined;
  }
}
