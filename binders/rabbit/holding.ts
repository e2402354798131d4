// Keeps what is sent to a named destination until it has a reader.
//
//   destination's exchange ┄┄> inlet (exchange) ──> holding queue
//
// The inlet exists while no reader is known. The dotted binding catches the messages of other producers, and
// goes once one of ours writes. Ours write to the inlet, and find out whether anyone has bound a queue by
// offering the oldest held message to the destination: the broker returns it if nobody has.
import { DEFAULT_MAX_BACKLOG_BYTES, type Link } from '../../dsl/link.ts';
import { browse, forward } from './browse.ts';
import type { Client } from './client.ts';
import { createQueue } from './declare.ts';
import { type Destination, exchangeName, internalName, partitionsOf, routingKey } from './names.ts';
import { toForwardOptions } from './properties.ts';

/** Binding keys that catch all that the link's producer sends, whatever the type of the exchange. */
export function catchAllKeys(link: Link): string[] {
  if (link.rabbit?.exchangeType !== 'direct') return ['#'];
  return partitionsOf(link.keyed ? link : {}).map((partition) => routingKey(link, partition));
}

export class Holding {
  readonly queue: string;
  readonly inlet: string;
  readonly #client: Client;
  readonly #exchange: string;
  readonly #quorum: boolean | undefined;

  constructor(client: Client, destination: Destination) {
    this.#client = client;
    this.#exchange = exchangeName(destination);
    this.#quorum = destination.rabbit?.quorum;
    this.queue = this.inlet = internalName('holding', this.#exchange);
  }

  isOpen(): Promise<boolean> {
    return this.#client.hasExchange(this.inlet);
  }

  depth(): Promise<number | undefined> {
    return this.#client.depth(this.queue);
  }

  async open(maxBytes = DEFAULT_MAX_BACKLOG_BYTES): Promise<void> {
    if ((await this.depth()) === undefined) {
      const settings = { 'x-max-length-bytes': maxBytes, 'x-overflow': 'reject-publish' };
      await createQueue(this.#client, this.queue, this.#quorum, settings);
    }
    await this.#client.ask(async (channel) => {
      await channel.assertExchange(this.inlet, 'fanout');
      await channel.bindQueue(this.queue, this.inlet, '');
    });
  }

  /** Goes through an exchange of its own, so that it can be undone without knowing the keys. */
  async catchOthers(link: Link): Promise<void> {
    await this.#client.ask(async (channel) => {
      await channel.assertExchange(this.#catcher, 'fanout', { internal: true });
      await channel.bindExchange(this.inlet, this.#catcher, '');
      for (const key of catchAllKeys(link)) await channel.bindExchange(this.#catcher, this.#exchange, key);
    });
  }

  get #catcher(): string {
    return internalName('catching', this.#exchange);
  }

  /** Passes what is held to the destination, in order, and closes the inlet. False if there is no reader yet. */
  async release(): Promise<boolean> {
    const client = this.#client;
    await client.ask((channel) => channel.deleteExchange(this.#catcher));
    let depth = await this.depth();
    while (depth !== undefined) {
      // An empty queue is browsed too, since that waits for another process that is part-way through it.
      const passed = await browse(client, this.queue, async (browser) => {
        for (let batch = await browser.take(1); batch.length > 0; batch = await browser.take()) {
          const items = batch.map(({ fields, content, properties }) => ({
            exchange: this.#exchange,
            routingKey: fields.routingKey,
            content,
            options: toForwardOptions(properties),
          }));
          if (!(await forward(client, items))) return false;
          for (const message of batch) browser.remove(message);
        }
        return true;
      });
      if (!passed) return false;
      depth = (await this.depth()) || undefined;
    }
    // The queue stays: the broker confirms, and loses, a message that is on its way to a queue being deleted.
    await client.ask((channel) => channel.deleteExchange(this.inlet));
    return true;
  }

  remove(): Promise<void> {
    return this.#client.ask(async (channel) => {
      await channel.deleteExchange(this.#catcher);
      await channel.deleteExchange(this.inlet);
      await channel.deleteQueue(this.queue);
    });
  }
}
