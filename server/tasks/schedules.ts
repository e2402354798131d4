// Schedules as they are stored, and what users may do to them.
import type { Backfilled, ScheduleInfo, ScheduleRequest } from '../../client/schemas/tasks.ts';
import { suggest } from '../../dsl/diagnostic.ts';
import { relax } from '../../plan/names.ts';
import { refuse } from '../../plan/setting.ts';
import type { TaskPlan } from '../../plan/task-spec.ts';
import type { ServerContext } from '../context.ts';
import { ApiError } from '../errors.ts';
import type { Database, Tables } from '../store/tables.ts';
import type { TaskContext } from './context.ts';
import { Timetable } from './cron.ts';
import { findDefinition } from './definitions.ts';
import { planLaunch } from './planning.ts';
import { enqueue, freshState, type Launchable, requireRoom } from './runs.ts';

const MAX_BACKFILL = 1000;
const CRON_PROPERTY = /^(?:spring\.cloud\.)?(?:deployer|scheduler)\.cron\.(expression|timezone)$/;

export interface Schedule extends Required<ScheduleRequest> {
  name: string;
  taskName: string;
  nextAt: number | null;
  shown: Pick<TaskPlan['shown'], 'arguments' | 'properties'>;
  lastExecutionId: number | null;
  lastSkip: ScheduleInfo['lastSkip'];
}

export function parseSchedule({ record, ...columns }: Tables['taskSchedules']): Schedule {
  return { ...(JSON.parse(record) as Schedule), ...columns };
}

const rowOf = ({ name, taskName, nextAt, ...rest }: Schedule) => ({
  name,
  taskName,
  nextAt,
  record: JSON.stringify(rest),
});

export const timetableOf = ({ cron, timeZone }: Pick<Schedule, 'cron' | 'timeZone'>) =>
  new Timetable(cron, timeZone);

export async function lookUpSchedule(db: Database, name: string): Promise<Schedule | undefined> {
  const row = await db.selectFrom('taskSchedules').selectAll().where('name', '=', name).executeTakeFirst();
  return row && parseSchedule(row);
}

export async function listSchedules(db: Database, taskName?: string): Promise<Schedule[]> {
  const rows = await db
    .selectFrom('taskSchedules')
    .selectAll()
    .where((row) => row.and({ taskName }))
    .orderBy('name')
    .execute();
  return rows.map(parseSchedule);
}

export async function findSchedule(db: Database, name: string): Promise<Schedule> {
  const schedule = await lookUpSchedule(db, name);
  if (schedule) return schedule;
  const known = (await listSchedules(db)).map((each) => each.name);
  throw new ApiError(404, 'NoSuchSchedule', {
    message: `There is no schedule "${name}".`,
    remedy: known.length > 0 ? suggest(name, known) : 'Create it with `millrace task schedule create`.',
  });
}

export async function storeSchedule(trx: Database, schedule: Schedule): Promise<void> {
  await trx.updateTable('taskSchedules').set(rowOf(schedule)).where('name', '=', schedule.name).execute();
}

export async function planFor(
  schedule: Pick<Schedule, 'taskName' | 'properties' | 'arguments'>,
  server: ServerContext,
) {
  const { taskName, properties, arguments: given } = schedule;
  return planLaunch(await findDefinition(server.db, taskName), { properties, arguments: given }, server);
}

export function enqueueFor(
  trx: Database,
  server: ServerContext,
  { schedule, plan, timetable }: { schedule: Schedule; plan: Launchable; timetable: Timetable },
  time: number,
  cause: 'schedule' | 'backfill',
): Promise<number> {
  const state = { ...freshState(time, timetable.dateOf(time)), scheduled: true };
  const lane = schedule.overlap === 'allow' ? '' : schedule.name;
  return enqueue(trx, server, plan, state, { cause, schedule: schedule.name, scheduledAt: time, lane });
}

/** SCDF gives the expression as a property. */
function withoutCronProperties({ properties = {}, ...request }: ScheduleRequest) {
  const entries = Object.entries(properties).map(([key, value]) => ({
    key,
    value,
    part: CRON_PROPERTY.exec(relax(key))?.[1],
  }));
  const given = (part: string) => entries.find((entry) => entry.part === part)?.value;
  return {
    cron:
      request.cron ??
      given('expression') ??
      refuse(
        'invalid-cron',
        'The schedule has no cron expression.',
        'Give the property deployer.cron.expression.',
      ),
    timeZone: request.timeZone ?? given('timezone') ?? 'UTC',
    properties: Object.fromEntries(entries.filter(({ part }) => !part).map(({ key, value }) => [key, value])),
  };
}

export async function createSchedule(
  { name, taskName, ...request }: ScheduleRequest & { name: string; taskName: string },
  by: string,
  { server, write }: TaskContext,
): Promise<void> {
  if (!/^\w[\w.-]{0,254}$/.test(name))
    refuse(
      'invalid-name',
      'This cannot be the name of a schedule.',
      'Use up to 255 letters, digits, ".", "-" and "_".',
    );
  const { overlap = 'skip', missed = 'latest', paused = false, arguments: given = [] } = request;
  const rules = {
    name,
    taskName,
    ...withoutCronProperties(request),
    overlap,
    missed,
    paused,
    arguments: given,
  };
  const timetable = timetableOf(rules);
  const {
    shown: { arguments: shownArguments, properties },
  } = await planFor(rules, server);
  const own = Object.entries(properties).filter(([key]) => Object.hasOwn(rules.properties, key));
  const shown = { arguments: shownArguments, properties: Object.fromEntries(own) };
  const sealed = {
    properties: server.sealer.differing(rules.properties, shown.properties),
    arguments: given.map((text, at) => (text === shown.arguments[at] ? text : server.sealer.text(text))),
  };
  await write(async (trx) => {
    await findDefinition(trx, taskName);
    if (await lookUpSchedule(trx, name))
      throw new ApiError(409, 'DuplicateSchedule', {
        message: `There is a schedule "${name}" already.`,
        remedy: 'Choose another name, or destroy it first.',
      });
    const nextAt = paused ? null : timetable.after(Date.now());
    await trx
      .insertInto('taskSchedules')
      .values(rowOf({ ...rules, ...sealed, shown, nextAt, lastExecutionId: null, lastSkip: null }))
      .execute();
    await server.audit(
      { by, action: 'CREATE', operation: 'SCHEDULE', subject: name, data: { ...rules, ...shown } },
      trx,
    );
  });
}

export function setPaused(
  name: string,
  paused: boolean,
  by: string,
  { server, write }: TaskContext,
): Promise<Schedule> {
  return write(async (trx) => {
    const stored = await findSchedule(trx, name);
    if (stored.paused === paused) return stored;
    const schedule = { ...stored, paused, nextAt: paused ? null : timetableOf(stored).after(Date.now()) };
    await storeSchedule(trx, schedule);
    await server.audit({ by, action: 'UPDATE', operation: 'SCHEDULE', subject: name, data: { paused } }, trx);
    return schedule;
  });
}

export function destroySchedule(name: string, by: string, { server, write }: TaskContext): Promise<void> {
  return write(async (trx) => {
    await findSchedule(trx, name);
    await trx.deleteFrom('taskSchedules').where('name', '=', name).execute();
    await server.audit({ by, action: 'DELETE', operation: 'SCHEDULE', subject: name }, trx);
  });
}

export async function backfill(
  name: string,
  range: { from: string; to: string; rerun: boolean; dryRun: boolean },
  by: string,
  { server, write }: TaskContext,
): Promise<Backfilled> {
  const schedule = await findSchedule(server.db, name);
  const timetable = timetableOf(schedule);
  const [from, to] = [timetable.read(range.from, 'from'), timetable.read(range.to, 'to')];
  if (from > to) refuse('invalid-time', 'The range ends before it starts.', 'Swap --from and --to.');
  // What the schedule has yet to fire is its own.
  const times = timetable.between(
    from,
    Math.min(to, Date.now(), (schedule.nextAt ?? Infinity) - 1),
    MAX_BACKFILL + 1,
  );
  if (times.length > MAX_BACKFILL)
    refuse('too-long', `The range holds more than ${MAX_BACKFILL} times.`, 'Backfill it in parts.');
  const plan = await planFor(schedule, server);
  return write(async (trx) => {
    const rows = await trx
      .selectFrom('taskExecutions')
      .select('scheduledAt')
      .where((row) => row.and({ schedule: name, taskName: schedule.taskName }))
      .where((row) => row.between('scheduledAt', from, to))
      .where('state', 'in', range.rerun ? ['queued', 'running'] : ['queued', 'running', 'succeeded'])
      .execute();
    const covered = new Set(rows.map(({ scheduledAt }) => scheduledAt));
    const wanted = times.filter((time) => !covered.has(time));
    await requireRoom(trx, wanted.length);
    const runs: Backfilled['runs'] = [];
    for (const time of wanted) {
      const executionId = range.dryRun
        ? null
        : await enqueueFor(trx, server, { schedule, plan, timetable }, time, 'backfill');
      runs.push({ scheduledTime: new Date(time).toISOString(), executionId });
    }
    const data = { ...range, runs: runs.length };
    if (!range.dryRun)
      await server.audit({ by, action: 'DEPLOY', operation: 'SCHEDULE', subject: name, data }, trx);
    return { runs, alreadyRun: times.length - wanted.length };
  });
}
