import { SegmentedControl, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useCallback, useState } from 'react';
import { stringifyJson } from '../../core/json/index.ts';
import type { RunStep } from '../../client/index.ts';
import { moment, words } from '../format.ts';
import { aboutQuery } from '../queries.ts';
import { client } from '../session.ts';
import { Log } from '../ui/log.tsx';
import { Block, Panel, To } from '../ui/page.tsx';
import { Notice } from '../ui/states.tsx';
import { JobLink } from './batch-list.tsx';

function AttemptLog({ logId }: { logId: string }) {
  const follow = useCallback((signal: AbortSignal) => client.tasks.followLog(logId, signal), [logId]);
  return <Log follow={follow} read={() => client.tasks.log(logId)} fileName={`run-${logId}.log`} ends />;
}

function Jobs({ executionId, state }: { executionId: number; state: string }) {
  const { data } = useQuery({
    queryKey: ['jobs of', executionId, state],
    queryFn: () => client.workflows.jobs({ executionId }),
  });
  return data?._embedded?.workflowJobResourceList.map(({ jobId, name }) => (
    <To key={jobId} href={`/workflows/${jobId}`}>
      Counts and findings of {name}
    </To>
  ));
}

function BatchJobs({ taskExecutionId }: { taskExecutionId: number }) {
  const { data } = useQuery({
    queryKey: ['batch jobs of', taskExecutionId],
    queryFn: () => client.jobs.executions({ taskExecutionId }),
    enabled: useQuery(aboutQuery).data?.millrace.taskDatabase === true,
  });
  return data?.items.map((job) => (
    <Text key={job.executionId}>
      Job <JobLink job={job} />: {words(job.status)}
    </Text>
  ));
}

export function StepPanel({ step, runId }: { step: RunStep; runId: number }) {
  const { label, app, state, attempts, result, retryTime, reused, executionId } = step;
  const [chosen, choose] = useState<string>();
  const attempt = attempts.find(({ logId }) => logId === chosen) ?? attempts.at(-1);
  const choice = attempts.length > 1 && (
    <SegmentedControl
      size="xs"
      aria-label="Attempt"
      data={attempts.map(({ logId }, index) => ({ value: logId, label: `Attempt ${index + 1}` }))}
      value={attempt?.logId}
      onChange={choose}
    />
  );
  return (
    <Panel title={`Step ${label}`} actions={choice}>
      {attempt?.error && (
        <Notice tone="bad" title={attempt.exitCode === null ? undefined : `Exit code ${attempt.exitCode}`}>
          {attempt.error}
        </Notice>
      )}
      {attempt?.exitMessage && <Text>Exit message: {attempt.exitMessage}</Text>}
      {executionId !== null && <BatchJobs taskExecutionId={executionId} />}
      {retryTime && <Text c="dimmed">The next attempt is at {moment(retryTime)}.</Text>}
      {reused && (
        <Text c="dimmed">
          It did not run again. Its log and result are from the run that this one restarts.
        </Text>
      )}
      {attempt ? (
        <AttemptLog key={attempt.logId} logId={attempt.logId} />
      ) : (
        !reused && <Text c="dimmed">It has not run.</Text>
      )}
      {result !== null && result !== undefined && (
        <>
          <Text size="xs" c="dimmed">
            Result
          </Text>
          <Block label="Result">{stringifyJson(result, { indent: 2 })}</Block>
        </>
      )}
      {app === 'workflow' && <Jobs executionId={executionId ?? runId} state={state} />}
    </Panel>
  );
}
