import { sleep } from '../../core/retry.ts';
import type { Binder, Delivery, Publisher, Subscription } from '../../binders/binder.ts';
import { Wakeup } from '../../core/wakeup.ts';
import type { Group } from '../../core/link.ts';

const BACKLOG_RECHECK_MS = 25;

/**
 * A link between two stages of one process. A send resolves when the reader acknowledges it, that is, once what
 * came of it is durable. The reader also reads its group on the broker, for an older backlog and for replays.
 */
export class DirectLink {
  readonly #group: Group;
  readonly #waiting: Delivery[] = [];
  readonly #changed = new Wakeup();
  /** Nothing passes directly until the older backlog is read, which it would overtake. */
  #isCaughtUp = false;

  constructor(group: Group) {
    this.#group = group;
  }

  /** The binder of the stage that writes the link. */
  forProducer(binder: Binder): Binder {
    return {
      ...binder,
      openPublisher: async (link) => {
        const publisher = await binder.openPublisher(link);
        return link.destination === this.#group.destination ? this.#publisher(publisher) : publisher;
      },
    };
  }

  forReader(binder: Binder): Binder {
    return {
      ...binder,
      subscribe: async (group, reader) => {
        const subscription = await binder.subscribe(group, reader);
        const isLinked = group.destination === this.#group.destination && group.name === this.#group.name;
        return isLinked ? this.#merge(subscription, binder) : subscription;
      },
    };
  }

  /** The broker's limit on size still holds, since any message may become a dead letter. */
  #publisher(onBroker: Publisher): Publisher {
    const pass: Publisher['pass'] = (records, ranges) =>
      new Promise<void>((ack) => {
        this.#waiting.push({ records, ranges, ack });
        this.#changed.notify();
      });
    return {
      partitions: 1,
      mayPack: false,
      maxRecordBytes: onBroker.maxRecordBytes,
      pass,
      send: (records) => pass([...records], []),
      close: () => onBroker.close(),
    };
  }

  /** Resolves when the fetch does, or once it is clear that the broker has nothing older for it. */
  async #catchUp(fetching: Promise<unknown>, binder: Binder): Promise<void> {
    const fetched = new AbortController();
    const ended = fetching.catch(() => {}).then(() => fetched.abort());
    // RabbitMQ does not count what is on its way to a reader, so one answer of zero proves nothing.
    for (let zeros = 0; zeros < 2;) {
      await sleep(BACKLOG_RECHECK_MS, fetched.signal);
      if (fetched.signal.aborted) return;
      const backlog = await Promise.race([binder.backlog(this.#group).catch(() => undefined), ended]);
      zeros = backlog?.records === 0 ? zeros + 1 : 0;
    }
    this.#isCaughtUp = !fetched.signal.aborted;
  }

  #merge(onBroker: Subscription, binder: Binder): Subscription {
    let stopped = false;
    let fetching: Promise<Delivery | undefined> | undefined;
    let fetched = false;
    const arrived = () => {
      fetched = true;
      this.#changed.notify();
    };
    const next = async () => {
      if (!fetching) (fetching = onBroker.next()).then(arrived, arrived);
      if (!this.#isCaughtUp) await this.#catchUp(fetching, binder);
      while (!fetched && (stopped || this.#waiting.length === 0)) await this.#changed.wait();
      if (!fetched) return this.#waiting.shift();
      const delivery = fetching;
      fetching = undefined;
      fetched = false;
      return delivery;
    };
    const stop = () => {
      stopped = true;
      onBroker.stop();
    };
    return { next, stop, prefetched: onBroker.prefetched?.bind(onBroker), close: () => onBroker.close() };
  }
}
