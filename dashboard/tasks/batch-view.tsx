import { Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { useLocation } from 'wouter';
import type { JobExecution, SchemaTarget } from '../../client/index.ts';
import { count, duration, firstLine, moment } from '../format.ts';
import { useRole } from '../queries.ts';
import { client } from '../session.ts';
import { ConfirmButton, DialogButton, DialogForm } from '../ui/actions.tsx';
import { Block, Page, Panel, To } from '../ui/page.tsx';
import { Loaded, Notice } from '../ui/states.tsx';
import { Status } from '../ui/status.tsx';
import { Rows } from '../ui/table.tsx';

function Actions({ job: { executionId, schemaTarget, stoppable, restartable } }: { job: JobExecution }) {
  const [, navigate] = useLocation();
  if (stoppable) {
    return (
      <ConfirmButton
        question="Stop this job?"
        consequence="It ends after its current chunk, and can be restarted from there."
        run={() => client.jobs.stop(executionId, schemaTarget)}
      >
        Stop
      </ConfirmButton>
    );
  }
  if (!restartable) return null;
  const restart = async () =>
    navigate(`/runs/${(await client.jobs.restart(executionId, schemaTarget)).executionId}`);
  const dialog = (
    <DialogForm submit="Restart" run={restart}>
      <Text>Its run is restarted, and the job goes on at the step that did not complete.</Text>
    </DialogForm>
  );
  return (
    <DialogButton variant="filled" title={`Restart job #${executionId}?`} dialog={dialog}>
      Restart
    </DialogButton>
  );
}

function Job({ job }: { job: JobExecution }) {
  const { name, executionId, taskExecutionId, status, jobParametersString, jobExecution } = job;
  const { exitDescription } = jobExecution.exitStatus;
  const mayDeploy = useRole('deploy');
  return (
    <Page
      title={`${name} #${executionId}`}
      status={<Status state={status} />}
      about={`Instance ${job.instanceId} · Started ${moment(jobExecution.startTime)} · ${duration(jobExecution)}`}
      actions={
        <>
          {taskExecutionId > 0 && <To href={`/runs/${taskExecutionId}`}>Open the run</To>}
          {mayDeploy && <Actions job={job} />}
        </>
      }
    >
      {status === 'FAILED' && exitDescription && <Notice tone="bad">{firstLine(exitDescription)}</Notice>}
      <Panel title="Steps">
        <Rows
          rows={jobExecution.stepExecutions}
          keyOf={({ id }) => id}
          columns={[
            ['Step', ({ stepName }) => stepName],
            ['Status', (step) => <Status state={step.status} />, 135],
            ['Read', ({ readCount }) => count(readCount), 100],
            ['Written', ({ writeCount }) => count(writeCount), 100],
            ['Filtered', ({ filterCount }) => count(filterCount), 90],
            ['Skipped', ({ skipCount }) => count(skipCount), 90],
            ['Commits', ({ commitCount }) => count(commitCount), 90],
            ['Rollbacks', ({ rollbackCount }) => count(rollbackCount), 95],
            ['Took', duration, 110],
          ]}
        />
      </Panel>
      {jobParametersString && (
        <Panel title="Parameters">
          <Block label="Parameters">{jobParametersString}</Block>
        </Panel>
      )}
      {exitDescription && (
        <Panel title="Exit description">
          <Block label="Exit description">{exitDescription}</Block>
        </Panel>
      )}
    </Page>
  );
}

export default function BatchView({ id, target }: { id: number; target?: string }) {
  const query = useQuery({
    queryKey: ['batch job', id, target],
    queryFn: () => client.jobs.execution(id, target as SchemaTarget | undefined),
  });
  return <Loaded query={query}>{(job) => <Job job={job} />}</Loaded>;
}
