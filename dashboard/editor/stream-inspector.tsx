import { Divider } from '@mantine/core';
import { parseStream } from '../../dsl/index.ts';
import type { AppType } from '../../plan/manifest.ts';
import { stageId } from '../graph/stream-graph.ts';
import { OptionForm } from '../ui/option-form.tsx';
import { attempt } from './draft.ts';
import { checkName, NameField } from './name-field.tsx';
import type { StreamDrawing } from './stream-drawing.ts';

interface InspectorProps {
  drawing: StreamDrawing;
  id: string;
  /** Absent for an app that is not registered. */
  type?: AppType;
  /** Makes a change, and selects the id that it returns. */
  edit: (change: (drawing: StreamDrawing) => string) => void;
}

const checkDestination = (name: string) =>
  name !== '' &&
  attempt(() => parseStream(`:${name} > log`)).value?.from !== name &&
  'Write a name such as orders, or stream.label for a tap.';

export function StreamInspector({ drawing, id, type, edit }: InspectorProps) {
  const stage = drawing.find(id);
  if (!stage) return null;
  const { stream, app, index } = stage;
  const change = (apply: (found: NonNullable<typeof stage>, copy: StreamDrawing) => unknown) =>
    edit((copy) => {
      const found = copy.find(id)!;
      apply(found, copy);
      return stageId(found.stream.name, found.app.label);
    });
  return (
    <>
      {type && (
        <OptionForm
          app={{ type, name: app.name }}
          value={app.options}
          onChange={(options) => change((found) => (found.app.options = options))}
        />
      )}
      <Divider />
      <NameField
        label="Label"
        value={app.label}
        check={(label) =>
          checkName(
            label,
            stream.apps.some((other) => other.label === label),
          )
        }
        onChange={(label) => change((found, copy) => copy.relabel(found.app, label))}
      />
      {index === 0 && type !== 'source' && type !== 'app' && (
        <NameField
          label="Reads the destination"
          value={stream.from ?? ''}
          check={checkDestination}
          onChange={(name) => change((found) => (found.stream.from = name || null))}
        />
      )}
      {index === stream.apps.length - 1 && type !== 'sink' && type !== 'app' && (
        <NameField
          label="Writes to the destination"
          value={stream.to ?? ''}
          check={checkDestination}
          onChange={(name) => change((found) => (found.stream.to = name || null))}
        />
      )}
    </>
  );
}
