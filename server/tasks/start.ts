import { randomUUID } from 'node:crypto';
import { parseTask } from '../../dsl/task/parse.ts';
import { labelOf } from '../../plan/task-spec.ts';
import type { ServerContext } from '../context.ts';
import { exclusively, sharedValue } from '../store/queries.ts';
import type { TaskContext } from './context.ts';
import { propertiesOf } from './definitions.ts';
import { Dispatcher } from './dispatcher.ts';
import { Engine } from './engine.ts';
import { expireHistory } from './history.ts';
import { LeaderLoop } from './loop.ts';
import { fireSchedules } from './scheduler.ts';

const REVISION = 'tasks';
/** For a database that other servers write to. */
const REFRESH_INTERVAL_MS = 250;
const EXPIRY_INTERVAL_MS = 600_000;

async function appsInUse({ db, registry }: ServerContext) {
  const catalog = await registry.catalog();
  const rows = await db.selectFrom('taskDefinitions').selectAll().where('parent', 'is', null).execute();
  return rows.flatMap((row) =>
    parseTask(row.definition).places.flatMap(({ step }) => {
      const app = catalog.find('task', step.app, propertiesOf(row)[`version.${labelOf(step)}`]);
      return app ? { type: app.type, name: app.name, version: app.version, user: `task "${row.name}"` } : [];
    }),
  );
}

/** Runs tasks, schedules and callbacks whenever this server leads. What runs goes on when it stops. */
export function startTasks(server: ServerContext): TaskContext {
  const loops: LeaderLoop[] = [];
  const wake = () => loops.forEach((loop) => loop.wake());
  const context: TaskContext = {
    server,
    async write(change) {
      const result = await exclusively(server.db, REVISION, change);
      wake();
      return result;
    },
  };
  server.registry.addUsers(() => appsInUse(server));

  const engine = new Engine(context, () => runs.wake());
  const dispatcher = new Dispatcher(context, () => callbacks.wake());
  const runs = new LeaderLoop(server, 'Tasks', () => engine.pass());
  const callbacks = new LeaderLoop(server, 'Callbacks', () => dispatcher.pass());
  loops.push(runs, callbacks, new LeaderLoop(server, 'Schedules', () => fireSchedules(context)));

  let expireAt = 0;
  let revision: string | undefined;
  new LeaderLoop(server, 'Removing old executions', async () => {
    if (Date.now() < expireAt) return expireAt;
    await expireHistory(context);
    return (expireAt = Date.now() + EXPIRY_INTERVAL_MS);
  }).wake();
  if (!server.store.shared) return context;
  new LeaderLoop(server, 'Following other servers', async () => {
    const before = revision;
    revision = await sharedValue(server.db, REVISION, randomUUID);
    if (revision !== before) wake();
    return Date.now() + REFRESH_INTERVAL_MS;
  }).wake();
  return context;
}
