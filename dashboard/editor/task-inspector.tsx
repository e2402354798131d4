import { Divider, TextInput } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import type { TaskGraph } from '../../client/index.ts';
import { taskLinkId } from '../graph/task-graph.ts';
import { appsQuery } from '../queries.ts';
import { OptionForm } from '../ui/option-form.tsx';
import { checkName, NameField } from './name-field.tsx';
import { labelOf } from './task-drawing.ts';

export function TaskInspector({
  drawn,
  id,
  draw,
}: {
  drawn: TaskGraph;
  id?: string;
  draw: (graph: TaskGraph) => void;
}) {
  const { data: apps = [] } = useQuery(appsQuery);
  const { nodes, links } = drawn;
  const at = links.findIndex((link, index) => taskLinkId(link, index) === id);
  const link = links[at];
  if (link) {
    return (
      <TextInput
        size="xs"
        label="Condition"
        description="A status such as FAILED, an exit code, or * for any. Without one, the link is followed on success."
        value={link.properties?.transitionName ?? ''}
        onChange={({ target }) =>
          draw({ nodes, links: links.with(at, { ...link, properties: { transitionName: target.value } }) })
        }
      />
    );
  }
  const node = nodes.find((each) => each.id === id);
  if (!node || !apps.some(({ type, name }) => type === 'task' && name === node.name)) return null;
  const change = (fields: Partial<typeof node>) =>
    draw({ links, nodes: nodes.with(nodes.indexOf(node), { ...node, ...fields }) });
  return (
    <>
      <OptionForm
        app={{ type: 'task', name: node.name }}
        value={node.properties ?? {}}
        onChange={(properties) => change({ properties })}
      />
      <Divider />
      <NameField
        label="Label"
        value={labelOf(node)}
        check={(label) =>
          checkName(
            label,
            nodes.some((other) => labelOf(other) === label),
          )
        }
        onChange={(label) => change({ metadata: { label } })}
      />
    </>
  );
}
