// A `notify` block is refused, since only the server outlives a crash to tell of it. The error spells out
// the task callbacks that do the same.
import { mistake, type Setting } from './blocks.ts';
import { listOf } from './keys.ts';

const valueIn = ({ children }: Setting, name: string) =>
  children.find(({ key }) => key.toLowerCase() === name.toLowerCase())?.value;

export function refuseNotify(header: Setting): void {
  const blocks = header.children.filter(({ key }) => key.toLowerCase() === 'notify');
  if (!blocks[0]) return;
  const callbacks = ['success', 'failure'].flatMap((event) => {
    const wanted = blocks.filter((block) => {
      const condition = valueIn(block, 'notifyCondition')?.toLowerCase();
      return condition === 'always' || (condition === 'success' ? 'success' : 'failure') === event;
    });
    const addresses = new Set(wanted.flatMap((block) => listOf(valueIn(block, 'recipients') || 'ADDRESS')));
    return addresses.size > 0 ? `--step.on-${event}=mailto:${[...addresses].join(',')}` : [];
  });
  throw mistake(
    blocks[0].keySpan,
    'notify is not supported in the file: notifications are the callbacks of a task.',
    `Remove it, and create a task with the definition "workflow --file=FILE ${callbacks.join(' ')}". The server needs --smtp-url and --mail-from.`,
    'unsupported-setting',
  );
}
