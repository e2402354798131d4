import { Button, Group, NumberInput, SimpleGrid, Text } from '@mantine/core';
import { useMemo, useState } from 'react';
import type { StageInfo, StreamInfo } from '../../client/index.ts';
import { count, megabytes, NOTHING, rate, short } from '../format.ts';
import { useRole } from '../queries.ts';
import { client } from '../session.ts';
import { DialogForm, openDialog } from '../ui/actions.tsx';
import { Log, logLines } from '../ui/log.tsx';
import { Line, Panel } from '../ui/page.tsx';
import { Notice } from '../ui/states.tsx';
import { Status, toneOf } from '../ui/status.tsx';
import { Rows } from '../ui/table.tsx';
import { KEPT_SAMPLES, type Sample } from './samples.ts';

const MIN_CHART_SAMPLES = 20;

function Chart({
  title,
  values,
  print,
}: {
  title: string;
  values: number[];
  print: (value: number) => string;
}) {
  const peak = Math.max(0, ...values);
  const span = Math.min(KEPT_SAMPLES, Math.max(MIN_CHART_SAMPLES, values.length)) - 1;
  const first = span - values.length + 1;
  const points = values
    .map((value, index) => `${first + index},${99 - (96 * value) / (peak || 1)}`)
    .join(' ');
  return (
    <div>
      <Text size="xs" c="dimmed">
        {title}
      </Text>
      <Group justify="space-between" align="baseline">
        <Text size="xl" fw={600}>
          {values.length > 0 ? print(values.at(-1)!) : NOTHING}
        </Text>
        <Text size="xs" c="dimmed">
          peak {print(peak)}
        </Text>
      </Group>
      <svg className="chart" viewBox={`0 0 ${span} 100`} preserveAspectRatio="none" aria-hidden>
        <polygon points={`${first},100 ${points} ${span},100`} />
        <polyline points={points} />
      </svg>
    </div>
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

export function StagePanel({
  info: { name },
  stage,
  samples,
}: {
  info: StreamInfo;
  stage: StageInfo;
  samples: Sample[];
}) {
  const { label, app, instances, input, output } = stage;
  const lines = useMemo(
    () =>
      logLines(async function* (signal) {
        for await (const { text } of client.streams.followLogs(name, { label, lines: 200, signal }))
          yield text;
      }),
    [name, label],
  );
  const chart = (title: string, figure: keyof Sample, print: (value: number) => string = rate) => (
    <Chart title={title} values={samples.map((sample) => sample[figure])} print={print} />
  );
  const scale = useRole('deploy') && (
    <Button
      size="xs"
      variant="default"
      onClick={() => openDialog(`Scale ${label}`, <Scale stream={name} stage={stage} />)}
    >
      Scale
    </Button>
  );
  return (
    <Panel
      title={`Stage ${label}`}
      actions={
        <>
          <Text size="xs" c="dimmed">
            {app.name} {app.version} · {name}
          </Text>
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
      <SimpleGrid cols={input ? (output ? 4 : 3) : 2} spacing="xl">
        {input && chart('Received', 'received')}
        {output && chart('Sent', 'sent')}
        {input && chart('Backlog', 'backlog', short)}
        {chart('Failed', 'failed')}
      </SimpleGrid>
      <Rows
        rows={instances}
        keyOf={({ id }) => id}
        columns={[
          ['Instance', ({ index }) => index, 80],
          ['State', ({ state, phase }) => <Status state={state} text={phase} />, 120],
          ['Address', ({ attributes }) => <Line>{attributes.url ?? NOTHING}</Line>, '24%'],
          ['Received', ({ counters }) => count(counters?.received)],
          ['Sent', ({ counters }) => count(counters?.sent)],
          ['Memory', ({ memoryBytes }) => megabytes(memoryBytes)],
          ['Restarts', ({ restarts }) => restarts],
        ]}
      />
      <Log lines={lines} />
    </Panel>
  );
}
