import { TextInput } from '@mantine/core';
import { useInputState } from '@mantine/hooks';
import { useState } from 'react';
import type { TaskDefinition } from '../../client/index.ts';
import { client } from '../session.ts';
import { DialogForm } from '../ui/actions.tsx';
import { Diff } from '../ui/diff.tsx';
import { PairsField } from '../ui/pairs.tsx';

export function SaveTask({
  task,
  definition,
  onSaved,
}: {
  task: TaskDefinition | null;
  definition: string;
  onSaved: (path: string) => void;
}) {
  const [name, setName] = useInputState(task?.name ?? '');
  const [description, setDescription] = useInputState(task?.description ?? '');
  const [properties, setProperties] = useState(task?.properties ?? {});
  async function save() {
    const desired = { definition, description, properties };
    await (task ? client.tasks.save(name, desired) : client.tasks.create({ name, ...desired }));
    onSaved(`/tasks/${name}`);
  }
  return (
    <DialogForm submit="Save" run={save}>
      {!task && <TextInput label="Name" required data-autofocus value={name} onChange={setName} />}
      <Diff before={task?.dslText ?? ''} after={definition} />
      <TextInput label="Description" value={description} onChange={setDescription} />
      <PairsField
        label="Properties for every launch"
        example="step.retries"
        value={properties}
        onChange={setProperties}
      />
    </DialogForm>
  );
}
