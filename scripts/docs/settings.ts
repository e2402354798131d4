import { describeSettings } from '../../server/settings.ts';
import { code, table } from './markdown.ts';

export function settingsReference(): string {
  const rows = describeSettings().map(({ flag, variable, description, choices, default: fallback }) => [
    code(flag),
    code(variable),
    code(fallback),
    choices ? `${description} One of ${choices.map(code).join(', ')}.` : description,
  ]);
  return [
    '# Server settings',
    'A flag of `millrace server` wins over its variable, and an empty variable counts as unset. A switch is set in its variable with `true`. Other users of a machine can read a command line, so put a URL that holds a password in the variable.',
    table(['Flag', 'Variable', 'Default', 'Meaning'], rows),
  ].join('\n\n');
}
