import { Group, NativeSelect } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import type { WorkflowJob } from '../../client/index.ts';
import { duration, moment } from '../format.ts';
import { PAGE_SIZE, pagedList } from '../queries.ts';
import { client } from '../session.ts';
import { usePage, useParameter } from '../ui/address.ts';
import { Page, To } from '../ui/page.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { Status } from '../ui/status.tsx';
import { List, useFilter } from '../ui/table.tsx';

export const rangeOf = ({ rangeStart, rangeEnd }: WorkflowJob) =>
  [rangeStart, rangeEnd].filter(Boolean).join(' to ');

export default function JobList() {
  const [page] = usePage();
  const [workflow, setWorkflow] = useParameter('workflow');
  const [statusField, status] = useFilter('status', ['RUNNING', 'SUCCESS', 'FAILURE']);
  const { data: workflows = [] } = useQuery({ queryKey: ['workflows'], queryFn: client.workflows.list });
  const wanted = { workflow: workflow || undefined, status, page, size: PAGE_SIZE };
  const jobs = useQuery({
    queryKey: ['jobs', wanted],
    queryFn: () => client.workflows.jobs(wanted),
    ...pagedList,
  });
  return (
    <Page title="Workflows" about="The jobs of SQL workflows, with their row counts and quality findings.">
      <Group gap="xs">
        <NativeSelect
          aria-label="Filter by workflow"
          data={[{ value: '', label: 'Any workflow' }, ...workflows.map(({ name }) => name)]}
          value={workflow}
          onChange={(event) => setWorkflow(event.target.value)}
        />
        {statusField}
      </Group>
      <Loaded query={jobs}>
        {(found) => (
          <List
            rows={found._embedded?.workflowJobResourceList ?? []}
            total={found.page.totalElements}
            keyOf={({ jobId }) => jobId}
            empty={
              <Empty title="No jobs">
                Launch a task such as <code>workflow --file=/etl/orders.sql</code>, and its jobs show here.
              </Empty>
            }
            columns={[
              [
                'Job',
                (job) => (
                  <To href={`/workflows/${job.jobId}`}>
                    {job.workflow} #{job.jobId}
                  </To>
                ),
              ],
              ['Status', (job) => <Status state={job.status} />, 125],
              ['Range', rangeOf],
              ['Started', ({ startTime }) => moment(startTime), 210],
              ['Took', duration, 110],
            ]}
          />
        )}
      </Loaded>
    </Page>
  );
}
