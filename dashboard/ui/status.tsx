import { words } from '../format.ts';

export type Tone = 'good' | 'warn' | 'bad' | 'busy' | 'idle';

const STATES: [Tone, string[]][] = [
  ['good', ['deployed', 'succeeded', 'success', 'completed', 'delivered', 'active', 'default', 'add']],
  [
    'warn',
    ['partial', 'paused', 'held up', 'scaled to 0', 'bottleneck', 'retrying', 'stopped', 'warn', 'replace'],
  ],
  ['bad', ['failed', 'failure', 'error', 'crashed', 'remove']],
  ['busy', ['deploying', 'running', 'starting', 'started', 'queued', 'stopping', 'scale']],
];

export const toneOf = (state: string): Tone =>
  STATES.find(([, states]) => states.includes(state.toLowerCase()))?.[0] ?? 'idle';

export const needsAttention = (state: string) => ['bad', 'warn'].includes(toneOf(state));

export function Status({ state, text = words(state) }: { state: string; text?: string }) {
  return (
    <span className="status" data-tone={toneOf(state)}>
      {text}
    </span>
  );
}
