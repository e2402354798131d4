import { TextInput } from '@mantine/core';
import { useState } from 'react';
import { isDefinitionName, NAME_RULE } from '../../dsl/syntax/options.ts';

interface NameFieldProps {
  label: string;
  value: string;
  /** Says what is wrong with a name, if anything is. */
  check: (name: string) => string | false;
  onChange: (name: string) => void;
}

export const checkName = (name: string, isTaken: boolean) =>
  !isDefinitionName(name) || name.startsWith('$') ? NAME_RULE : isTaken && 'That name is taken.';

/** Takes effect on Enter or on leaving, so that half a name never reaches the definition. */
export function NameField({ label, value, check, onChange }: NameFieldProps) {
  const [typed, setTyped] = useState<string>();
  const error = typed !== undefined && typed !== value && check(typed);
  function commit() {
    if (error || typed === undefined) return;
    setTyped(undefined);
    if (typed !== value) onChange(typed);
  }
  return (
    <TextInput
      size="xs"
      label={label}
      value={typed ?? value}
      error={error}
      onChange={(event) => setTyped(event.target.value.trim())}
      onBlur={commit}
      onKeyDown={({ key }) => key === 'Enter' && commit()}
    />
  );
}
