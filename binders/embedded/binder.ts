// A broker without a process: SQLite files in one directory, which every stage opens directly.
import { setImmediate } from 'node:timers/promises';
import type { Group } from '../../core/link.ts';
import { describeGroup, notProvisioned, sumOf } from '../batch.ts';
import type { Binder, BinderOptions } from '../binder.ts';
import { Opened } from '../../core/opened.ts';
import { AppendThread } from './append-thread.ts';
import { Broker } from './broker.ts';
import { openChangelog, readChangelog, removeChangelog } from './changelog.ts';
import { deadLetters } from './dead-letters.ts';
import type { Destination } from './destination.ts';
import { createPublisher } from './publisher.ts';
import { readOldState, removeOldState } from './old-state.ts';
import { rewind } from './retention.ts';
import { EmbeddedSubscription } from './subscription.ts';
import { watchDestination } from './watch.ts';

export function createBinder(options: BinderOptions): Binder {
  const broker = new Broker(options);
  const { retries } = broker;
  const opened = new Opened();
  const provisioning = { create: options.provision };
  const existing = { create: false };

  const has = (name: string) => retries.whileLocked(() => broker.has(name));

  function step<T>(name: string, access: { create: boolean }, work: (destination: Destination) => T) {
    return broker.use(name, access, (destination) => retries.whileLocked(() => work(destination)));
  }

  function provision(destination: Destination, group: Group): void {
    if (options.provision) destination.provision(group);
    else if (!destination.groups.findGroup(group.name)) throw notProvisioned(describeGroup(group));
  }

  async function reclaimAllSpace(destination: Destination): Promise<void> {
    while (await retries.whileLocked(() => destination.reclaimSpace())) await setImmediate();
  }

  return {
    check: () => retries.whileLocked(() => broker.checkFormat()),
    provisionLink: (link) => step(link.destination, provisioning, (found) => found.provisionLink(link)),
    provisionGroup: (group) => step(group.destination, provisioning, (found) => provision(found, group)),
    async removeGroup({ destination: name, name: group }) {
      if (!(await has(name))) return;
      await broker.use(name, existing, async (destination) => {
        const { groups } = destination;
        await retries.whileLocked(() => destination.evictDeadReaders(group));
        await retries.whileLocked(() => destination.acknowledgeAll(group));
        // With no group left, retained records would count as a backlog for the next, and hold the producer back.
        const isLast = () => groups.countGroups() === 1 && groups.findGroup(group) !== undefined;
        while (await retries.whileLocked(() => isLast() && destination.dropRetained(Infinity)))
          await setImmediate();
        await reclaimAllSpace(destination);
        await retries.whileLocked(() => groups.writeDurably(() => groups.removeGroup(group)));
      });
    },
    removeLink: (link) => broker.remove(link.destination),
    async backlog({ destination, name }) {
      return (await has(destination))
        ? step(destination, existing, (found) => found.backlog(name))
        : sumOf([]);
    },
    async backlogWithoutGroup({ destination }) {
      return (await has(destination)) ? step(destination, existing, (found) => found.unclaimed()) : sumOf([]);
    },
    async rewind({ destination, name }, to, { dryRun = false } = {}) {
      if (!(await has(destination))) return undefined;
      return step(destination, existing, ({ log, groups }) => {
        // The log's write lock keeps the records from being freed meanwhile.
        const work = () => rewind(name, to, dryRun, log, groups);
        return dryRun ? log.store.read(work) : log.store.write(() => groups.writeDurably(work));
      });
    },
    /** Producers and readers free records as they work. This is for those that expire while the link is quiet. */
    async reclaimSpace(links) {
      for (const { destination, retentionMs } of links)
        if (retentionMs && (await has(destination))) await broker.use(destination, existing, reclaimAllSpace);
      return new Map();
    },
    async openPublisher(link) {
      const { destination } = link;
      const thread = new AppendThread(options.appendThreadModule, { url: options.url, destination });
      return opened.add(createPublisher(broker, await broker.open(destination, provisioning), link, thread));
    },
    subscribe: (group, reader) =>
      step(group.destination, provisioning, (destination) => {
        if (!destination.groups.findGroup(group.name)) provision(destination, group);
        return opened.add(new EmbeddedSubscription(retries, destination, group, reader));
      }),
    deadLetters: (group) => deadLetters(broker, group),
    openChangelog: async (name) => opened.add(await openChangelog(broker, name)),
    readChangelog: (name, from) => readChangelog(broker, name, from),
    removeChangelog: (name) => removeChangelog(broker, name),
    readOldState: (name) => readOldState(broker, name),
    removeOldState: (name) => removeOldState(broker, name),
    watch: (link, onRecords) =>
      step(link.destination, existing, (destination) => opened.add(watchDestination(destination, onRecords))),
    async close() {
      broker.closed.abort(new Error('The binder is closed.'));
      await opened.close();
    },
  };
}
