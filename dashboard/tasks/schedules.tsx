import { Autocomplete, Button, Group, NativeSelect, Text, TextInput } from '@mantine/core';
import { useInputState } from '@mantine/hooks';
import { useQuery } from '@tanstack/react-query';
import { useLocation } from 'wouter';
import type { ScheduleInfo } from '../../client/index.ts';
import { moment, NOTHING } from '../format.ts';
import { LIST_MS, tasksQuery, useRole } from '../queries.ts';
import { client } from '../session.ts';
import { ActionButton, ConfirmButton, DialogForm, openDialog } from '../ui/actions.tsx';
import { Page, To } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Status } from '../ui/status.tsx';
import { List } from '../ui/table.tsx';
import { useLaunchFields } from './launch.tsx';

const ZONES = [...new Set(['UTC', ...Intl.supportedValuesOf('timeZone')])];

export function NewSchedule({ task: given = '' }) {
  const [, navigate] = useLocation();
  const { data: tasks = [] } = useQuery(tasksQuery);
  const [name, setName] = useInputState('');
  const [task, setTask] = useInputState(given);
  const [cron, setCron] = useInputState('');
  const [timeZone, setTimeZone] = useInputState('UTC');
  const [overlap, setOverlap] = useInputState<ScheduleInfo['overlap']>('skip');
  const [missed, setMissed] = useInputState<ScheduleInfo['missed']>('latest');
  const [fields, request] = useLaunchFields();
  async function create() {
    await client.schedules.create({ name, task, cron, timeZone, overlap, missed, ...request });
    navigate('/schedules');
  }
  return (
    <DialogForm submit="Create" run={create}>
      <Group grow>
        <TextInput label="Name" required data-autofocus value={name} onChange={setName} />
        <NativeSelect
          label="Task"
          required
          data={['', ...tasks.map((each) => each.name)]}
          value={task}
          onChange={setTask}
        />
      </Group>
      <Group grow>
        <TextInput
          label="Cron expression"
          required
          placeholder="30 2 * * *"
          value={cron}
          onChange={setCron}
        />
        <Autocomplete label="Time zone" data={ZONES} limit={8} value={timeZone} onChange={setTimeZone} />
      </Group>
      <Group grow>
        <NativeSelect
          label="While the last run goes on"
          data={['skip', 'queue', 'allow']}
          value={overlap}
          onChange={setOverlap}
        />
        <NativeSelect
          label="Times missed while no server ran"
          data={['latest', 'all', 'skip']}
          value={missed}
          onChange={setMissed}
        />
      </Group>
      {fields}
    </DialogForm>
  );
}

function NextTimes({ nextTimes: [next, ...later], lastSkip, paused }: ScheduleInfo) {
  if (paused) return <Status state="paused" />;
  return (
    <>
      <details>
        <summary>{moment(next)}</summary>
        {later.map((time) => (
          <Text key={time} c="dimmed" pl={14}>
            {moment(time)}
          </Text>
        ))}
      </details>
      {lastSkip && (
        <Text size="xs" c="dimmed">
          Skipped {moment(lastSkip.time)}: {lastSkip.reason}
        </Text>
      )}
    </>
  );
}

const actions = ({ scheduleName: name, paused }: ScheduleInfo) => (
  <Group gap={6}>
    <ActionButton size="compact-sm" run={() => client.schedules[paused ? 'resume' : 'pause'](name)}>
      {paused ? 'Resume' : 'Pause'}
    </ActionButton>
    <ConfirmButton
      size="compact-sm"
      question={`Delete ${name}?`}
      consequence="It launches nothing more. Its task and its runs stay."
      run={() => client.schedules.destroy(name)}
    >
      Delete
    </ConfirmButton>
  </Group>
);

export default function Schedules() {
  const mayDeploy = useRole('deploy');
  const schedules = useQuery({
    queryKey: ['schedules'],
    queryFn: () => client.schedules.list(),
    refetchInterval: LIST_MS,
  });
  return (
    <Page
      title="Schedules"
      actions={
        mayDeploy && <Button onClick={() => openDialog('New schedule', <NewSchedule />)}>New schedule</Button>
      }
    >
      <Loaded query={schedules}>
        {(rows) => (
          <List
            rows={rows}
            keyOf={({ scheduleName }) => scheduleName}
            empty={
              <Empty title="No schedules yet">
                Create a task, and then a schedule to launch it at set times.
              </Empty>
            }
            columns={[
              ['Name', ({ scheduleName }) => scheduleName],
              ['Task', ({ taskDefinitionName: task }) => <To href={`/tasks/${task}`}>{task}</To>],
              [
                'When',
                ({ cron, timeZone }) => (
                  <>
                    <code>{cron}</code>
                    <Text size="xs" c="dimmed">
                      {timeZone}
                    </Text>
                  </>
                ),
              ],
              ['Next, in your time zone', (schedule) => <NextTimes {...schedule} />, 240],
              [
                'Last run',
                ({ lastExecutionId: id }) => (id === null ? NOTHING : <To href={`/runs/${id}`}>#{id}</To>),
                90,
              ],
              mayDeploy && ['Actions', actions, 180],
            ]}
          />
        )}
      </Loaded>
    </Page>
  );
}
