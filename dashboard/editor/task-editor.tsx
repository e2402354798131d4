import { Button, Divider, TextInput } from '@mantine/core';
import { useInputState } from '@mantine/hooks';
import { useQuery } from '@tanstack/react-query';
import { useMemo, useState } from 'react';
import { useLocation } from 'wouter';
import type { TaskDefinition, TaskGraph } from '../../client/index.ts';
import { graphToText } from '../../plan/task-graph-text.ts';
import { taskGraph, taskLinkId } from '../graph/task-graph.ts';
import { appsQuery, useRole } from '../queries.ts';
import { client } from '../session.ts';
import { DialogForm, openDialog } from '../ui/actions.tsx';
import { Diff } from '../ui/diff.tsx';
import { OptionForm } from '../ui/option-form.tsx';
import { Page } from '../ui/page.tsx';
import { PairsField } from '../ui/pairs.tsx';
import { Loaded } from '../ui/states.tsx';
import { attempt, useDraft, useLastGood, useMarks } from './draft.ts';
import { checkName, NameField } from './name-field.tsx';
import { freeName } from './stream-text.ts';
import { appended, graphOf, labelOf, withLink, withNode, without } from './task-drawing.ts';
import { Workbench } from './workbench.tsx';

const HELP = [
  'Click an app to run it after the others, or drag it onto the canvas.',
  'Drag from the dot on the right of a step to link it. Steps that follow the same one run at once.',
  'Select a link to give it a condition, or a step for its options. Delete removes either.',
];

function SaveTask({
  task,
  definition,
  onSaved,
}: {
  task: TaskDefinition | null;
  definition: string;
  onSaved: (name: string) => void;
}) {
  const [name, setName] = useInputState(task?.name ?? '');
  const [description, setDescription] = useInputState(task?.description ?? '');
  const [properties, setProperties] = useState(task?.properties ?? {});
  async function save() {
    const desired = { definition, description, properties };
    await (task ? client.tasks.save(name, desired) : client.tasks.create({ name, ...desired }));
    onSaved(name);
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

function TaskInspector({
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

function Editor({ task }: { task: TaskDefinition | null }) {
  const [, navigate] = useLocation();
  const mayDeploy = useRole('deploy');
  const draft = useDraft(`task ${task?.name ?? ''}`, task?.dslText ?? '');
  const [selected, select] = useState<string>();
  // Half-way through, a drawing may say what no text can. It stands until the text is changed by other means.
  const [sketch, setSketch] = useState<{ graph: TaskGraph; error?: ReturnType<typeof attempt>['error'] }>();

  const parsed = useMemo(() => attempt(() => graphOf(draft.text)), [draft.text]);
  const drawn = useLastGood(sketch?.graph ?? parsed.value, graphOf(''));
  const drafts = draft.text.trim()
    ? [{ name: task?.name ?? 'task', definition: draft.text, properties: task?.properties, start: 0 }]
    : [];
  const marks = useMarks('task', drafts, sketch?.error ?? parsed.error);

  function type(text: string) {
    setSketch(undefined);
    select(undefined);
    draft.change(text);
  }

  function draw(graph: TaskGraph) {
    const { value, error } = attempt(() => graphToText(graph));
    setSketch({ graph, error });
    if (value !== undefined) draft.change(value);
  }

  function drop(app: string) {
    const id = freeName('drawn', (each) => drawn.nodes.some((node) => node.id === each));
    draw(withNode(drawn, id, app));
    select(id);
    return id;
  }

  const editing = {
    drop,
    canLink: (from: string, to: string) => from !== to,
    link: (from: string, to: string) => draw(withLink(drawn, from, to)),
    remove: (id: string) => draw(without(drawn, id)),
    add(app: string) {
      const longer = sketch?.error ? undefined : attempt(() => appended(draft.text, app)).value;
      if (!longer) return void drop(app);
      type(longer.text);
      select(longer.id);
    },
  };

  function save() {
    const onSaved = (name: string) => {
      draft.forget();
      navigate(`/tasks/${name}`);
    };
    openDialog('Review and save', <SaveTask task={task} definition={draft.text} onSaved={onSaved} />);
  }

  const isReady = drafts.length > 0 && !marks.some(({ severity }) => severity === 'error');
  return (
    <Page
      title={task ? `Edit ${task.name}` : 'New task'}
      actions={
        <>
          <Button variant="default" onClick={() => type(task?.dslText ?? '')}>
            {task ? 'Revert' : 'Clear'}
          </Button>
          {mayDeploy && (
            <Button disabled={!isReady} onClick={save}>
              Review and save
            </Button>
          )}
        </>
      }
    >
      <Workbench
        language="task"
        text={draft.text}
        onChange={type}
        marks={marks}
        graph={taskGraph(drawn)}
        selected={selected}
        onSelect={select}
        editing={parsed.error ? undefined : editing}
        help={HELP}
        inspector={<TaskInspector drawn={drawn} id={selected} draw={draw} />}
      />
    </Page>
  );
}

export default function TaskEditor({ name }: { name?: string }) {
  const opened = useQuery({
    queryKey: ['opened task', name],
    queryFn: async () => (name ? client.tasks.get(name) : null),
    staleTime: 'static',
    gcTime: 0,
  });
  return <Loaded query={opened}>{(task) => <Editor task={task} />}</Loaded>;
}
