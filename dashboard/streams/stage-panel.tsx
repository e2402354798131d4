import { NumberInput, SimpleGrid, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useCallback, useState } from 'react';
import type { StageInfo, StreamInfo } from '../../client/index.ts';
import { count, delay, megabytes, NOTHING, rate, short } from '../format.ts';
import { useRole } from '../queries.ts';
import { client } from '../session.ts';
import { DialogButton, DialogForm } from '../ui/actions.tsx';
import { Chart } from '../ui/chart.tsx';
import { LINES_TO_FOLLOW, Log } from '../ui/log.tsx';
import { Line, Panel } from '../ui/page.tsx';
import { Loaded, Notice } from '../ui/states.tsx';
import { Status, toneOf } from '../ui/status.tsx';
import { Rows } from '../ui/table.tsx';
import { EventTime } from './event-time.tsx';
import { StageState } from './state.tsx';

/** The most that the API gives of one instance's log. */
const DOWNLOADED_LINES = 10_000;
/** The charts span the samples that there are, up to an hour, but at least this long. */
const MIN_CHART_SECONDS = 120;

function Charts({ stream, stage: { label, input, output } }: { stream: string; stage: StageInfo }) {
  const [pointed, point] = useState<number>();
  const history = useQuery({
    queryKey: ['metrics', stream, label],
    queryFn: () => client.streams.metrics(stream, label),
  });
  return (
    <Loaded query={history}>
      {({ times, ...series }) => {
        const end = times.at(-1) ?? Date.now() / 1000;
        const shared = {
          times,
          range: [Math.min(times[0] ?? end, end - MIN_CHART_SECONDS), end] as [number, number],
          pointed,
          onPoint: point,
        };
        return (
          <SimpleGrid cols={{ base: 2, sm: 3, lg: 5 }} spacing="lg">
            {input && <Chart {...shared} title="Received" values={series.received} print={rate} />}
            {output && <Chart {...shared} title="Sent" values={series.sent} print={rate} />}
            {input && <Chart {...shared} title="Backlog" values={series.backlog} print={short} />}
            {input && <Chart {...shared} title="Delay" values={series.delaySeconds} print={delay} />}
            <Chart {...shared} title="Failed" values={series.failed} print={rate} />
          </SimpleGrid>
        );
      }}
    </Loaded>
  );
}

function Scale({ stream, stage }: { stream: string; stage: StageInfo }) {
  const [wanted, setWanted] = useState<string | number>(stage.count);
  return (
    <DialogForm submit="Scale" run={() => client.streams.scale(stream, stage.label, Number(wanted))}>
      <NumberInput label="Instances" required data-autofocus value={wanted} onChange={setWanted} />
    </DialogForm>
  );
}

export function StagePanel({ info: { name }, stage }: { info: StreamInfo; stage: StageInfo }) {
  const { label, app, instances } = stage;
  const follow = useCallback(
    async function* (signal: AbortSignal) {
      for await (const { text } of client.streams.followLogs(name, { label, lines: LINES_TO_FOLLOW, signal }))
        yield text;
    },
    [name, label],
  );
  const read = async () =>
    Object.values(await client.streams.logs(name, { label, lines: DOWNLOADED_LINES })).join('');
  const mayDeploy = useRole('deploy');
  const hasState = instances.some(({ storedState }) => storedState);
  const state = mayDeploy && hasState && (
    <DialogButton
      size="xs"
      isWide
      title={`State of ${label}`}
      dialog={<StageState stream={name} label={label} />}
    >
      State
    </DialogButton>
  );
  const scale = mayDeploy && (
    <DialogButton size="xs" title={`Scale ${label}`} dialog={<Scale stream={name} stage={stage} />}>
      Scale
    </DialogButton>
  );
  return (
    <Panel
      title={`Stage ${label}`}
      actions={
        <>
          <Text size="xs" c="dimmed">
            {app.name} {app.version} · {name}
          </Text>
          {state}
          {scale}
        </>
      }
    >
      {instances.map(
        ({ id, index, state, reason }) =>
          reason && (
            <Notice key={id} tone={toneOf(state) === 'bad' ? 'bad' : 'warn'} title={`Instance ${index}`}>
              {reason}
            </Notice>
          ),
      )}
      {stage.eventTime && <EventTime info={stage.eventTime} />}
      <Charts stream={name} stage={stage} />
      <Rows
        rows={instances}
        keyOf={({ id }) => id}
        columns={[
          ['Instance', ({ index }) => index, 80],
          ['State', ({ state, phase }) => <Status state={state} text={phase} />, 120],
          ['Address', ({ attributes }) => <Line>{attributes.url ?? NOTHING}</Line>],
          ['Received', ({ counters }) => count(counters?.received), 110],
          ['Sent', ({ counters }) => count(counters?.sent), 110],
          ['Memory', ({ memoryBytes }) => megabytes(memoryBytes), 100],
          hasState && ['Stored', ({ storedState }) => megabytes(storedState?.bytes), 100],
          ['Restarts', ({ restarts }) => restarts, 80],
        ]}
      />
      <Log follow={follow} read={read} fileName={`${name}.${label}.log`} />
    </Panel>
  );
}
