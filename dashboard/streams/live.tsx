// A stream and its taps as they run.
import { Anchor, Stack, Text } from '@mantine/core';
import { useMediaQuery } from '@mantine/hooks';
import { useQuery } from '@tanstack/react-query';
import type { StageInfo, StreamDefinition, StreamInfo } from '../../client/index.ts';
import { parseStream } from '../../dsl/stream/parse.ts';
import { count, delay, NOTHING, rate, short } from '../format.ts';
import { Canvas } from '../graph/canvas.tsx';
import type { Graph } from '../graph/graph.ts';
import { stageId, streamGraph } from '../graph/stream-graph.ts';
import { LIVE_MS } from '../queries.ts';
import { client } from '../session.ts';
import { useParameter } from '../ui/address.ts';
import { Block, Panel } from '../ui/page.tsx';
import { Loaded } from '../ui/states.tsx';
import { needsAttention, Status } from '../ui/status.tsx';
import { Rows } from '../ui/table.tsx';
import { LinkPanel } from './link-panel.tsx';
import { type RateOf, throughputOf, useRates } from './rates.ts';
import { StagePanel } from './stage-panel.tsx';
import { stageState } from './state.ts';

type Stages = Map<string, { info: StreamInfo; stage: StageInfo }>;

function liveGraph(infos: StreamInfo[], stages: Stages, rateOf: RateOf): Graph {
  const { nodes, links } = streamGraph(
    infos.map(({ name, definition }) => ({ ...parseStream(definition), name })),
  );
  return {
    nodes: nodes.map((node) => {
      const { info, stage } = stages.get(node.id) ?? {};
      if (!info || !stage) return node.kind === 'destination' ? node : { ...node, state: 'undeployed' };
      const { deadLetters, instances } = stage;
      const state = stageState(stage);
      const figures = [
        stage.count > 1 && `×${stage.count}`,
        deadLetters && `${short(deadLetters)} dead`,
        rate(throughputOf(info.name, stage, rateOf)),
      ];
      const detail = instances.find(({ reason }) => reason)?.reason ?? figures.filter(Boolean).join(' · ');
      return {
        ...node,
        state,
        detail,
        isFaulty: needsAttention(state),
        flag: info.bottleneck === stage.label ? 'Bottleneck' : undefined,
      };
    }),
    links: links.map((link) => {
      const reader = stages.get(link.to)?.stage;
      if (!reader && !stages.has(link.from)) return link;
      // What a stage has received is not counted for each of two inputs.
      const flow = reader && !reader.secondInput ? rateOf(link.to, 'received') : rateOf(link.from, 'sent');
      const second = reader?.secondInput?.backlog?.messages ?? 0;
      const waiting = link.isSecondInput ? second : (reader?.backlog?.messages ?? 0) - second;
      return {
        ...link,
        label: `${rate(flow)}${waiting > 0 ? `\n${short(waiting)} waiting` : ''}`,
        isFlowing: Boolean(flow),
      };
    }),
  };
}

/** Stands in for the graph on a phone, where that would be too small to read. */
function StageTable({
  stages,
  rateOf,
  select,
}: {
  stages: Stages;
  rateOf: RateOf;
  select: (id: string) => void;
}) {
  return (
    <div className="card">
      <Rows
        rows={[...stages].map(([id, found]) => ({ id, ...found }))}
        keyOf={({ id }) => id}
        columns={[
          [
            'Stage',
            ({ id, info, stage }) => (
              <>
                <Anchor component="button" size="sm" fw={550} onClick={() => select(id)}>
                  {id}
                </Anchor>{' '}
                <Status state={stageState(stage)} />{' '}
                {info.bottleneck === stage.label && <Status state="bottleneck" />}
              </>
            ),
          ],
          ['Rate', ({ info, stage }) => rate(throughputOf(info.name, stage, rateOf)), 120],
          ['Backlog', ({ stage }) => (stage.backlog ? short(stage.backlog.messages) : NOTHING), 120],
          ['Delay', ({ stage }) => delay(stage.delaySeconds), 120],
          ['Dead letters', ({ stage }) => count(stage.deadLetters), 120],
        ]}
      />
    </div>
  );
}

interface LiveProps {
  infos: StreamInfo[];
  definitions: StreamDefinition[];
  /** When they were fetched. */
  time: number;
}

function LiveStreams({ infos, definitions, time }: LiveProps) {
  const [selected, select] = useParameter('show');
  const rateOf = useRates(infos, time);
  const isPhone = useMediaQuery('(width < 600px)');
  const stages: Stages = new Map(
    infos.flatMap((info) => info.stages.map((stage) => [stageId(info.name, stage.label), { info, stage }])),
  );
  const graph = liveGraph(infos, stages, rateOf);
  const link = graph.links.find(({ id }) => id === selected);
  const chosen = stages.get(link?.from ?? selected);
  return (
    <Stack gap="sm">
      {isPhone && stages.size > 0 ? (
        <StageTable stages={stages} rateOf={rateOf} select={select} />
      ) : (
        <Canvas
          graph={graph}
          selected={selected}
          onSelect={select}
          height={Math.min(440, 120 + 90 * infos.length)}
        />
      )}
      {chosen && link && <LinkPanel key={link.from} {...chosen} />}
      {chosen && !link && <StagePanel key={selected} {...chosen} />}
      {!chosen && (
        <Panel title="Definition">
          <Block label="Definitions">
            {definitions.map(({ name, dslText }) => `${name} = ${dslText}`).join('\n')}
          </Block>
          {definitions.some(({ dslText, originalDslText }) => dslText !== originalDslText) && (
            <Text c="dimmed">This includes the options that deployment properties set or override.</Text>
          )}
          <Text c="dimmed">
            {stages.size === 0
              ? 'Deploy the stream to watch it flow.'
              : link
                ? 'Messages show on the link that leaves a stage. Open the stream that writes to this destination.'
                : `Select a stage for its charts, instances and log${isPhone ? '' : ', or a link to see its messages pass'}.`}
          </Text>
        </Panel>
      )}
    </Stack>
  );
}

export function Live({ name }: { name: string }) {
  const query = useQuery({
    queryKey: ['live', name],
    async queryFn() {
      const definitions = await client.streams.related(name, { nested: true });
      return {
        definitions,
        infos: await Promise.all(definitions.map((stream) => client.streams.info(stream.name))),
      };
    },
    refetchInterval: LIVE_MS,
    gcTime: 0,
  });
  return <Loaded query={query}>{(found) => <LiveStreams {...found} time={query.dataUpdatedAt} />}</Loaded>;
}
