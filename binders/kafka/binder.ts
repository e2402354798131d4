import { KafkaClient } from '../../connectors/kafka/client.ts';
import { TopicReader } from '../../connectors/kafka/reader.ts';
import { connectionSettings } from '../../connectors/kafka/settings.ts';
import { Opened } from '../../core/opened.ts';
import { sleep } from '../../core/retry.ts';
import type { Binder, BinderOptions } from '../binder.ts';
import { compressedAway } from '../packed.ts';
import { assignmentOf } from './assignment.ts';
import { readChangelog } from './changelog/read.ts';
import { openChangelog, removeChangelog } from './changelog/write.ts';
import { KafkaDeadLetters } from './dead-letters.ts';
import { replayTopic, replayTopicsAmong, topicName } from './names.ts';
import { readOldState, removeOldState } from './old-state.ts';
import { countUnread, ensureDestination, provisionGroup, provisionLink, removeOffsets } from './provision.ts';
import { createPublisher } from './publisher.ts';
import { rewind } from './rewind.ts';
import { Topics } from './topics.ts';
import { Trimmer } from './trimmer.ts';
import { watch } from './watch.ts';

/** How long closing waits for last commits from a broker that does not answer. */
const CLOSE_MS = 15_000;

export function createBinder(options: BinderOptions): Binder {
  const client = new KafkaClient(connectionSettings(options), options.onTrouble);
  const topics = new Topics(client, options);
  const trimmer = new Trimmer(topics);
  const subscriptions = new Opened();

  return {
    async check() {
      await client.retryBriefly(() => client.countBrokers());
    },

    async provisionLink(link) {
      await provisionLink(topics, link);
    },

    provisionGroup: (group) => provisionGroup(topics, group),

    async removeGroup(group) {
      const replays = replayTopic(group);
      const destination = await topics.find(group.destination);
      if (destination) await removeOffsets(topics, group, destination);
      // Deleting a topic deletes its offsets.
      await topics.remove(replays);
      await new KafkaDeadLetters(topics, group).removeIfEmpty();
    },

    async removeLink({ destination }) {
      if (!(await topics.find(destination))?.ownership) return;
      const all = await client.retryBriefly(() => client.listTopics());
      for (const replays of replayTopicsAmong(all, destination).values()) await topics.remove(replays);
      await topics.remove(destination);
    },

    backlog: async (group) => ({ records: await countUnread(topics, group) }),

    backlogWithoutGroup: async (link) => ({ records: await trimmer.countWithoutGroup(link.destination) }),

    rewind: (group, to, { dryRun = false } = {}) => rewind(topics, group, to, dryRun),

    reclaimSpace: (links) => trimmer.trimAll(links),

    async openPublisher(link) {
      const found = await topics.find(link.destination);
      const topic = found && found.partitions >= link.partitions ? found : await provisionLink(topics, link);
      return createPublisher(topics, trimmer, topic, link);
    },

    async subscribe(group, reader) {
      const replays = await topics.findOptional(replayTopic(group));
      if (!replays) await provisionGroup(topics, group);
      const topic = await ensureDestination(topics, group);
      const subscription = new TopicReader(client, {
        group: group.name,
        topic: topic.name,
        index: reader.index,
        companion: replays || topics.mayProvision ? replayTopic(group) : undefined,
        assign: assignmentOf(group, topic, reader),
        growthOf: compressedAway,
      });
      subscriptions.add(subscription);
      await subscription.waitForAssignment();
      return subscription;
    },

    deadLetters: (group) => new KafkaDeadLetters(topics, group),

    openChangelog: (name) => openChangelog(topics, name),
    readChangelog: (name, from) => readChangelog(topics, name, from),
    removeChangelog: (name) => removeChangelog(topics, name),
    readOldState: (name) => readOldState(topics, name),
    removeOldState: (name) => removeOldState(topics, name),

    watch: async (link, onRecords) => watch(client, topicName(link.destination), onRecords),

    async close() {
      // Acknowledgements that cannot be committed only make their records come again.
      await Promise.race([subscriptions.close().catch(() => {}), sleep(CLOSE_MS, client.signal)]);
      client.close();
    },
  };
}
