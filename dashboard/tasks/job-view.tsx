import { Anchor, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import type { QualityFinding } from '../../client/index.ts';
import { count, duration, moment } from '../format.ts';
import { PAGE_SIZE, pagedList, useRole } from '../queries.ts';
import { client } from '../session.ts';
import { usePage } from '../ui/address.ts';
import { Page, Panel, To } from '../ui/page.tsx';
import { Empty, Loaded, Notice } from '../ui/states.tsx';
import { Status } from '../ui/status.tsx';
import { List, Rows } from '../ui/table.tsx';
import { rangeOf } from './job-list.tsx';

function Findings({ findings }: { findings: QualityFinding[] }) {
  if (findings.length === 0) return <Text c="dimmed">No row broke a rule.</Text>;
  return (
    <Rows
      rows={findings}
      keyOf={(_, index) => index}
      columns={[
        ['Step', ({ step }) => step, 120],
        ['Level', ({ level }) => <Status state={level} />, 125],
        ['Column', ({ column }) => column],
        ['Rule', ({ rule }) => rule],
        ['Rows', (finding) => count(finding.count), 100],
        ['First ids', ({ ids }) => <code>{ids.join(', ')}</code>],
      ]}
    />
  );
}

function Rejected({ id }: { id: number }) {
  const [page] = usePage();
  return (
    <Loaded
      query={useQuery({
        queryKey: ['rejected', id, page],
        queryFn: () => client.workflows.rejected(id, { page, size: PAGE_SIZE }),
        ...pagedList,
      })}
    >
      {(found) => (
        <List
          rows={found._embedded?.rejectedRowResourceList ?? []}
          total={found.page.totalElements}
          keyOf={(_, index) => index}
          empty={<Empty title="No rejected rows are kept">The findings above still count them.</Empty>}
          columns={[
            ['Step', ({ step }) => step, 120],
            ['Rejected for', ({ reasons }) => reasons, '30%'],
            ['Row', ({ row }) => <pre>{row}</pre>],
          ]}
        />
      )}
    </Loaded>
  );
}

export default function JobView({ id }: { id: number }) {
  const maySeeData = useRole('deploy');
  const query = useQuery({
    queryKey: ['job', id],
    queryFn: () => client.workflows.job(id),
  });
  return (
    <Loaded query={query}>
      {(job) => (
        <Page
          title={`${job.workflow} #${id}`}
          status={<Status state={job.status} />}
          about={[
            `Started ${moment(job.startTime)}`,
            duration(job),
            rangeOf(job),
            job.file,
            job.cluster?.address,
          ]
            .filter(Boolean)
            .join(' · ')}
          actions={
            <>
              {job.cluster?.uiUrl && /^https?:/i.test(job.cluster.uiUrl) && (
                <Anchor href={job.cluster.uiUrl} target="_blank" rel="noreferrer" size="sm">
                  Open Spark's UI
                </Anchor>
              )}
              {job.executionId !== null && <To href={`/runs/${job.executionId}`}>Open the run</To>}
            </>
          }
        >
          {job.error && <Notice tone="bad">{job.error}</Notice>}
          <Panel title="Steps">
            <Rows
              rows={job.steps}
              keyOf={(_, index) => index}
              columns={[
                ['Step', ({ step }) => step, 120],
                ['Status', ({ status }) => <Status state={status} />, 125],
                [
                  'From and to',
                  ({ source, target, note, error }) => (
                    <>
                      {source} → {target}
                      <Text size="xs" c="dimmed">
                        {error ?? note}
                      </Text>
                    </>
                  ),
                ],
                ['Read', ({ sourceCount }) => count(sourceCount), 110],
                ['Written', ({ targetCount }) => count(targetCount), 110],
                ['Rejected', ({ rejectedCount }) => count(rejectedCount), 100],
                ['Took', duration, 110],
              ]}
            />
          </Panel>
          <Panel title="Quality findings">
            <Findings findings={job.findings} />
          </Panel>
          {maySeeData && job.steps.some(({ rejectedCount }) => rejectedCount > 0) && (
            <Panel title="Rejected rows">
              <Rejected id={id} />
            </Panel>
          )}
        </Page>
      )}
    </Loaded>
  );
}
