import type { Message as AmqpMessage } from 'amqplib';
import { missing } from '../../connectors/amqp/errors.ts';
import { deliveryCount } from '../../connectors/amqp/properties.ts';
import { readRecords } from '../../connectors/amqp/records.ts';
import type { Sender } from '../../connectors/amqp/sender.ts';
import { QueueSubscription, type SubscribedQueue } from '../../connectors/amqp/subscription.ts';
import { describeError } from '../../core/diagnostic.ts';
import type { Group, Link } from '../../core/link.ts';
import type { Binder, BinderOptions } from '../binder.ts';
import { compressedAway, PACKED_CONTENT_TYPE } from '../packed.ts';
import { lock } from './browse.ts';
import { Changelogs } from './changelog/changelogs.ts';
import { Client } from './client.ts';
import { DeadLetterQueue } from './dead-letters.ts';
import { exchangeName, partitionsOf, queueName } from './names.ts';
import { readOldState, removeOldState } from './old-state.ts';
import { openPublisher } from './publisher.ts';
import {
  countBacklog,
  madeGroup,
  missingQueues,
  provisionGroup,
  provisionLink,
  removeGroup,
  removeLink,
} from './topology.ts';
import { UnroutedQueue } from './unrouted.ts';
import { watch } from './watch.ts';

const nearDeliveryLimit = (message: AmqpMessage) =>
  `The message came back ${deliveryCount(message)} times, and its quorum queue may drop it at 20. Replay it once the stage is steady.`;

export function createBinder(options: BinderOptions): Binder {
  const client = new Client(options);
  const changelogs = new Changelogs(client);
  const deadLetterSenders = new Map<string, Sender>();
  const deadLetters = (group: Group) => new DeadLetterQueue(client, group, deadLetterSenders);
  /** Changes to one destination take several steps each, so they go one after another. */
  const serially =
    <T extends Link | Group>(change: (client: Client, target: T) => Promise<void>) =>
    async (target: T) =>
      client.serially(`exchange ${exchangeName(target)}`, () => change(client, target));

  return {
    check: () => client.withSession(client.reading, async () => {}),
    provisionLink: serially(provisionLink),
    provisionGroup: serially(provisionGroup),
    removeGroup: serially(removeGroup),
    removeLink: serially(removeLink),
    backlog: async (group) => ({ records: await countBacklog(client, group) }),
    backlogWithoutGroup: async (link) => ({ records: await new UnroutedQueue(client, link).backlog() }),

    async openPublisher(link) {
      if (!(await client.hasExchange(exchangeName(link)))) await serially(provisionLink)(link);
      return openPublisher(client, link);
    },

    async subscribe(group, { index, count, stage = options.clientId }) {
      const partitions = partitionsOf(group).filter((each) => each === undefined || each % count === index);
      const absent = await missingQueues(
        client,
        partitions.map((partition) => queueName(group, partition)),
      );
      if (absent.length > 0) throw missing('queue', absent);
      const mayHaveDeliveryLimit = !(await madeGroup(client, group));

      const queues = partitions.map((partition): SubscribedQueue => {
        const queue = queueName(group, partition);
        // Competing readers each lock a name of their own, which keeps out only the same instance's next connection.
        // Otherwise that one would get later messages while the broker still thinks the old one has the earlier.
        const lockName = partition === undefined ? `${queue}.${options.clientId}.${index}` : queue;
        const deadLetter = (message: AmqpMessage, error: unknown) => {
          const failure = {
            stage,
            error: describeError(error),
            attempts: 1,
            failedAt: Date.now(),
            partition,
          };
          return deadLetters(group).addAsReceived(message, failure);
        };
        return {
          queue,
          partition,
          lock: (session) => lock(client, session, lockName),
          onUnreadable: deadLetter,
          rescue: mayHaveDeliveryLimit
            ? (message) => deadLetter(message, nearDeliveryLimit(message))
            : undefined,
        };
      });
      const subscription = new QueueSubscription(client, {
        queues,
        read: readRecords,
        growthOf: compressedAway,
        prefetch: group.rabbit?.prefetch,
        packedContentType: PACKED_CONTENT_TYPE,
      });
      await subscription.started;
      return subscription;
    },

    deadLetters,
    openChangelog: (name) => changelogs.open(name),
    readChangelog: (name, from) => changelogs.read(name, from),
    removeChangelog: (name) => changelogs.remove(name),
    readOldState: (name) => readOldState(client, name),
    removeOldState: (name) => removeOldState(client, name),
    watch: (link, onRecords) => watch(client, link, onRecords),
    close: () => client.close(),
  };
}
