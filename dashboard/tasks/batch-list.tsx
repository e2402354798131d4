import { Group } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import type { ThinJobExecution } from '../../client/index.ts';
import { moment, NOTHING } from '../format.ts';
import { aboutQuery, PAGE_SIZE, pagedList } from '../queries.ts';
import { client } from '../session.ts';
import { usePage } from '../ui/address.ts';
import { Page, To } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Status } from '../ui/status.tsx';
import { List, useFilter } from '../ui/table.tsx';

export function JobLink({ job: { executionId, name, schemaTarget } }: { job: ThinJobExecution }) {
  return (
    <To href={`/jobs/${executionId}/${schemaTarget}`}>
      {name} #{executionId}
    </To>
  );
}

function NoJobs() {
  return useQuery(aboutQuery).data?.millrace.taskDatabase ? (
    <Empty title="No jobs">Launch a Spring Cloud Task that has a batch job, and it shows here.</Empty>
  ) : (
    <Empty title="The server keeps no jobs">
      Spring Batch needs PostgreSQL, MariaDB or MySQL. Start the server with <code>--task-database</code>.
    </Empty>
  );
}

export default function BatchList() {
  const [page] = usePage();
  const [statusField, status] = useFilter('status', ['STARTED', 'COMPLETED', 'FAILED', 'STOPPED']);
  const wanted = { status, page, size: PAGE_SIZE };
  const jobs = useQuery({
    queryKey: ['batch jobs', wanted],
    queryFn: () => client.jobs.executions(wanted),
    ...pagedList,
  });
  return (
    <Page title="Jobs" about="The executions of Spring Batch jobs.">
      <Group>{statusField}</Group>
      <Loaded query={jobs}>
        {(found) => (
          <List
            rows={found.items}
            total={found.page.totalElements}
            keyOf={({ schemaTarget, executionId }) => `${schemaTarget} ${executionId}`}
            empty={<NoJobs />}
            columns={[
              ['Job', (job) => <JobLink job={job} />, '22%'],
              ['Status', (job) => <Status state={job.status} />, 135],
              ['Started', ({ startDateTime }) => moment(startDateTime), 210],
              ['Took', ({ duration }) => duration, 110],
              ['Run', ({ taskExecutionId: id }) => (id ? <To href={`/runs/${id}`}>#{id}</To> : NOTHING), 90],
              ['Parameters', ({ jobParametersString }) => jobParametersString],
            ]}
          />
        )}
      </Loaded>
    </Page>
  );
}
