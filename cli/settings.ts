// The server's settings as flags.
import type { Option } from 'commander';
import {
  describeSettings,
  settingsFromEnvironment,
  type SettingInfo,
  type SettingsInput,
} from '../server/settings.ts';
import { option, repeated } from './command.ts';

function optionOf({
  key,
  flag,
  kind,
  description,
  variable,
  choices,
  default: fallback,
}: SettingInfo): Option {
  const facts = [choices?.join('|'), fallback && `default: ${fallback}`, `env: ${variable}`];
  const help = `${description} (${facts.filter(Boolean).join('; ')})`;
  const flags = kind === 'switch' ? `${flag}` : `${flag} <value>`;
  const created = kind === 'repeated' ? repeated(flags, help) : option(flags, help);
  // To commander, `--no-auth` would be the negation of an `--auth`.
  created.negate = false;
  created.attributeName = () => key;
  return created;
}

export function settingOptions(): Option[] {
  return describeSettings()
    .filter(({ flag }) => flag)
    .map(optionOf);
}

/** Flags win over variables. */
export function chosenSettings(options: Record<string, unknown>): SettingsInput {
  const given = describeSettings().filter(({ key }) => options[key] !== undefined);
  const flags = Object.fromEntries(given.map(({ key }) => [key, options[key]]));
  return { ...settingsFromEnvironment(process.env), ...flags };
}
