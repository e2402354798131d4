import { Anchor } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useLocation } from 'wouter';
import type { RunStep, TaskRun } from '../../client/index.ts';
import { duration, moment, NOTHING } from '../format.ts';
import { Canvas } from '../graph/canvas.tsx';
import { taskGraph } from '../graph/task-graph.ts';
import { LIVE_MS, useRole } from '../queries.ts';
import { client } from '../session.ts';
import { ActionButton, ConfirmButton } from '../ui/actions.tsx';
import { useParameter } from '../ui/address.ts';
import { Page, Panel, To } from '../ui/page.tsx';
import { Loaded, Notice } from '../ui/states.tsx';
import { Status, toneOf } from '../ui/status.tsx';
import { Rows } from '../ui/table.tsx';
import { StepPanel } from './run-step.tsx';

const took = ({ attempts }: RunStep) =>
  attempts.length > 0
    ? duration({ startTime: attempts[0]!.startTime, endTime: attempts.at(-1)!.endTime })
    : NOTHING;

function Timeline({ run, select }: { run: TaskRun; select: (nodeId: string) => void }) {
  const at = (time: string | null) => (time ? Date.parse(time) : Date.now());
  const start = at(run.startTime);
  const share = (time: string | null) =>
    (100 * Math.max(0, at(time) - start)) / Math.max(1, at(run.endTime) - start);
  const bars = ({ attempts }: RunStep) => (
    <div className="timeline">
      {attempts.map(({ logId, state, startTime, endTime }) => (
        <div
          key={logId}
          data-tone={toneOf(state)}
          title={`${state}, ${duration({ startTime, endTime })}`}
          style={{ left: `${share(startTime)}%`, width: `${share(endTime) - share(startTime)}%` }}
        />
      ))}
    </div>
  );
  return (
    <div className="card">
      <Rows
        rows={run.steps}
        keyOf={({ nodeId }) => nodeId}
        columns={[
          [
            'Step',
            ({ label, nodeId }) => (
              <Anchor component="button" size="sm" fw={550} onClick={() => select(nodeId)}>
                {label}
              </Anchor>
            ),
            190,
          ],
          ['State', ({ state }) => <Status state={state} />, 125],
          ['Timeline', bars],
          ['Took', took, 110],
        ]}
      />
    </div>
  );
}

function Actions({ run: { executionId, state, endTime, stopping, restartedAs } }: { run: TaskRun }) {
  const [, navigate] = useLocation();
  if (!endTime) {
    return (
      <ConfirmButton
        disabled={stopping}
        question="Stop this run?"
        consequence="Its running steps are asked to end, and killed ten seconds later."
        run={() => client.tasks.stop(executionId)}
      >
        Stop
      </ConfirmButton>
    );
  }
  if (state === 'succeeded' || restartedAs !== null) return null;
  return (
    <ActionButton
      variant="filled"
      run={async () => navigate(`/runs/${(await client.tasks.restart(executionId)).executionId}`)}
    >
      Restart
    </ActionButton>
  );
}

function Run({ run }: { run: TaskRun }) {
  const { executionId, taskName, steps, callbacks, restartOf, restartedAs } = run;
  const mayDeploy = useRole('deploy');
  const [selected, select] = useParameter('show');
  const stepAt = (id: string) => steps.find(({ nodeId }) => nodeId === id);
  const shown =
    stepAt(selected) ??
    steps.find(({ state }) => state === 'failed') ??
    steps.findLast(({ attempts }) => attempts.length > 0) ??
    steps[0];
  const { nodes, links } = taskGraph(run.graph);
  const withStates = nodes.map((node) => {
    const step = stepAt(node.id);
    return step
      ? { ...node, state: step.state, detail: took(step), isFaulty: step.state === 'failed' }
      : node;
  });
  const about = (
    <>
      Launched {moment(run.createTime)} ({run.scheduleName ?? run.cause}) on {run.platformName}.{' '}
      {run.startTime && `${duration(run)}.`} {run.arguments.join(' ')}
    </>
  );
  const actions = (
    <>
      {restartOf !== null && <To href={`/runs/${restartOf}`}>Restarts #{restartOf}</To>}
      {restartedAs !== null && <To href={`/runs/${restartedAs}`}>Restarted as #{restartedAs}</To>}
      <To href={`/tasks/${taskName}`}>Open the task</To>
      {mayDeploy && <Actions run={run} />}
    </>
  );
  return (
    <Page
      title={`${taskName} #${executionId}`}
      status={<Status state={run.stopping && !run.endTime ? 'stopping' : run.state} />}
      about={about}
      actions={actions}
    >
      {run.errorMessage && <Notice tone="bad">{run.errorMessage}</Notice>}
      <Canvas graph={{ nodes: withStates, links }} height={260} selected={shown?.nodeId} onSelect={select} />
      <Timeline run={run} select={select} />
      {shown && <StepPanel key={shown.nodeId} step={shown} runId={executionId} />}
      {callbacks.length > 0 && (
        <Panel title="Callbacks">
          <Rows
            rows={callbacks}
            keyOf={(_, index) => index}
            columns={[
              ['Event', ({ event, step }) => `${event} of ${step ?? 'the run'}`],
              ['Target', ({ target }) => target],
              ['State', ({ state }) => <Status state={state} />, 125],
              ['Error', ({ error }) => error],
            ]}
          />
        </Panel>
      )}
    </Page>
  );
}

const isOver = (run?: TaskRun) =>
  Boolean(run?.endTime) && !run?.callbacks.some(({ state }) => state === 'pending');

export default function RunView({ id }: { id: number }) {
  const query = useQuery({
    queryKey: ['run', id],
    // The clocks of running steps go on, though the answer has not changed.
    notifyOnChangeProps: 'all',
    queryFn: () => client.tasks.run(id),
    refetchInterval: ({ state }) => !isOver(state.data) && LIVE_MS,
  });
  return <Loaded query={query}>{(run) => <Run run={run} />}</Loaded>;
}
