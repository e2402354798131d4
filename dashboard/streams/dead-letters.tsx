import { Group, Stack, Text } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import type { DeadLetter, DeadLetterSelection } from '../../client/index.ts';
import { moment, plural } from '../format.ts';
import { PAGE_SIZE, pagedList } from '../queries.ts';
import { client } from '../session.ts';
import { ActionButton, ConfirmButton, openDialog } from '../ui/actions.tsx';
import { usePage } from '../ui/address.ts';
import { Line } from '../ui/page.tsx';
import { Empty, Loaded, Notice } from '../ui/states.tsx';
import { List } from '../ui/table.tsx';
import { MessageDetails } from './link-panel.tsx';

export function DeadLetters({ name }: { name: string }) {
  const [page] = usePage();
  const query = useQuery({
    queryKey: ['dead letters', name, page],
    queryFn: () => client.deadLetters.list(name, { page, size: PAGE_SIZE }),
    ...pagedList,
  });
  const replay = async (which?: DeadLetterSelection) =>
    `${plural(await client.deadLetters.replay(name, which), 'message')} sent again.`;
  const purge = async (which?: DeadLetterSelection) =>
    `${plural(await client.deadLetters.purge(name, which), 'dead letter')} deleted.`;

  async function open({ id, label, attempts, error }: DeadLetter) {
    const whole = await client.deadLetters.get(name, id);
    openDialog(
      'Dead letter',
      <Stack gap="sm">
        <Notice tone="bad" title={`${label} gave up after ${plural(attempts, 'attempt')}.`}>
          <pre>{error}</pre>
        </Notice>
        <div>
          <MessageDetails message={whole} />
        </div>
      </Stack>,
    );
  }

  const actions = (letter: DeadLetter) => (
    <Group gap={6}>
      <ActionButton size="compact-sm" run={() => open(letter)}>
        Open
      </ActionButton>
      <ActionButton size="compact-sm" run={() => replay({ ids: [letter.id] })}>
        Replay
      </ActionButton>
      <ConfirmButton
        size="compact-sm"
        question="Delete this dead letter?"
        consequence="Its message is lost for good."
        run={() => purge({ ids: [letter.id] })}
      >
        Delete
      </ConfirmButton>
    </Group>
  );
  return (
    <Loaded query={query}>
      {({ letters, total }) => (
        <Stack gap="sm">
          {total > 0 && (
            <Group gap="xs">
              <Text c="dimmed" className="grow">
                Mend the cause, then replay. A message goes only to the stage that failed.
              </Text>
              <ConfirmButton
                size="xs"
                question="Replay every dead letter?"
                consequence={`The stages get ${plural(total, 'message')} again.`}
                run={replay}
              >
                Replay all
              </ConfirmButton>
              <ConfirmButton
                size="xs"
                question="Delete every dead letter?"
                consequence={`${plural(total, 'message')} would be lost for good.`}
                run={purge}
              >
                Delete all
              </ConfirmButton>
            </Group>
          )}
          <List
            rows={letters}
            total={total}
            keyOf={({ id }) => id}
            empty={
              <Empty title="No dead letters">
                A message that a stage cannot handle waits here, with the reason, until you replay or delete
                it.
              </Empty>
            }
            columns={[
              ['Failed', ({ failedAt }) => moment(failedAt), 205],
              ['Stage', ({ label }) => label, 120],
              [
                'Error and payload',
                ({ error, payload }) => (
                  <>
                    <Text lineClamp={2}>{error.split('\n', 1)}</Text>
                    <Line>{payload.slice(0, 300)}</Line>
                  </>
                ),
              ],
              ['Actions', actions, 230],
            ]}
          />
        </Stack>
      )}
    </Loaded>
  );
}
