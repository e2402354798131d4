// The clock of a stage that works by event time.
import type { EventTimeInfo } from '../../client/index.ts';
import { describeLag } from '../../client/event-time.ts';
import { count, moment, NOTHING } from '../format.ts';
import { Notice } from '../ui/states.tsx';
import { Rows } from '../ui/table.tsx';

export function EventTime({ info }: { info: EventTimeInfo }) {
  return (
    <>
      <Rows
        rows={[info]}
        keyOf={() => 'clock'}
        columns={[
          ['Event time', ({ clock }) => moment(clock), 220],
          ['Behind', (each) => describeLag(each) ?? NOTHING, 100],
          ['Held back by', ({ heldBy }) => heldBy ?? NOTHING],
          ['Open windows', ({ timers }) => count(timers), 130],
          ['Late', ({ late }) => count(late), 80],
        ]}
      />
      {info.pausedInput && (
        <Notice tone="warn" title="An input is paused">
          {`:${info.pausedInput} is far ahead, and is read again once the other input has caught up.`}
        </Notice>
      )}
    </>
  );
}
