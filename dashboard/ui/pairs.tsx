import { ActionIcon, Group, Input, Stack, Textarea, TextInput } from '@mantine/core';
import { Plus, X } from 'lucide-react';
import { useState } from 'react';

export type Pairs = Record<string, string>;

/** An empty value takes the name out. */
export function withValue(pairs: Pairs, name: string, value: string): Pairs {
  return value === '' ? pick(pairs, (each) => each !== name) : { ...pairs, [name]: value };
}

export function pick(pairs: Pairs, wanted: (name: string) => boolean): Pairs {
  return Object.fromEntries(Object.entries(pairs).filter(([name]) => wanted(name)));
}

interface PairsProps {
  label: string;
  example: string;
  value: Pairs;
  onChange: (pairs: Pairs) => void;
  /** The names that have no field elsewhere. */
  shows?: (name: string) => boolean;
}

const NAME = /^\w[\w$-]*(?:\.(?:\w[\w$-]*|\*)|\[[^\s[\]=|]+\])*$/;

/** Names with their values, each value in a field of its own so that nothing needs quoting. */
export function PairsField({ label, example, value, onChange, shows = () => true }: PairsProps) {
  const [typed, setTyped] = useState('');
  const [added, setAdded] = useState('');
  const [name = '', ...rest] = typed.trim().split('=');
  function add() {
    if (!NAME.test(name)) return;
    if (rest.length > 0 || !Object.hasOwn(value, name)) onChange({ ...value, [name]: rest.join('=') });
    setAdded(name);
    setTyped('');
  }
  return (
    <Stack gap={6}>
      <Input.Label size="xs" labelElement="div">
        {label}
      </Input.Label>
      {Object.entries(pick(value, shows)).map(([key, text]) => (
        <Group key={key} gap={4} align="flex-end" wrap="nowrap">
          <Textarea
            autosize
            maxRows={6}
            size="xs"
            className="grow"
            label={<code>{key}</code>}
            autoFocus={key === added}
            value={text}
            onChange={(event) => onChange({ ...value, [key]: event.target.value })}
          />
          <ActionIcon
            variant="subtle"
            color="gray"
            aria-label={`Remove ${key}`}
            onClick={() => onChange(withValue(value, key, ''))}
          >
            <X size={14} />
          </ActionIcon>
        </Group>
      ))}
      <TextInput
        size="xs"
        aria-label={`Add to ${label.toLowerCase()}`}
        placeholder={`Add a name, such as ${example}`}
        leftSection={<Plus size={13} />}
        error={
          typed !== '' && !NAME.test(name.replace(/\.$/, '')) && 'Use letters, digits, "-", "_" and dots.'
        }
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
        onBlur={add}
        onKeyDown={(event) => {
          if (event.key !== 'Enter') return;
          event.preventDefault();
          add();
        }}
      />
    </Stack>
  );
}
