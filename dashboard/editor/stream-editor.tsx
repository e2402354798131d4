import { useQuery } from '@tanstack/react-query';
import { useMemo, useState } from 'react';
import type { StreamDefinition } from '../../client/index.ts';
import { stageId, streamGraph } from '../graph/stream-graph.ts';
import { appsQuery, streamsQuery } from '../queries.ts';
import { client } from '../session.ts';
import { Loaded } from '../ui/states.tsx';
import { attempt, useDraft, useLastGood, useMarks } from './draft.ts';
import { EditorPage } from './editor-page.tsx';
import { SaveStreams } from './save-streams.tsx';
import { StreamDrawing } from './stream-drawing.ts';
import { StreamInspector } from './stream-inspector.tsx';
import { printStreams, readStreams } from './stream-text.ts';

const HELP = [
  'Click an app to add it to the end of the stream, or drag it onto the canvas.',
  'Drag from the dot on the right of a stage to link it. A second link from a stage is a tap: a stream of its own, which gets a copy of each message.',
  'Select a stage for its options. Delete removes a stage or a link.',
];

function Editor({ name, opened }: { name?: string; opened: StreamDefinition[] }) {
  const { data: apps = [] } = useQuery(appsQuery);
  const { data: all = opened } = useQuery(streamsQuery);
  const existing = useMemo(() => new Set(all.map((stream) => stream.name)), [all]);
  const saved = opened.map((stream) => `${stream.name} = ${stream.originalDslText}`).join('\n');
  const draft = useDraft(`stream ${name ?? ''}`, saved);
  const [selected, select] = useState<string>();

  const { value, error } = useMemo(
    () => attempt(() => readStreams(draft.text, existing)),
    [draft.text, existing],
  );
  const streams = useLastGood(value, []);
  const drafts = streams.map((stream) => ({
    name: stream.name,
    definition: stream.piece.text,
    start: stream.piece.start,
  }));
  const marks = useMarks('stream', drafts, error);
  const drawing = new StreamDrawing(streams, existing);
  const typesOf = (app: string) =>
    apps.filter((each) => each.name === app && each.type !== 'task').map(({ type }) => type);
  const graph = streamGraph(streams, typesOf);
  const nodeOf = (id?: string) => graph.nodes.find((node) => node.id === id);

  function edit<Id extends string | void>(change: (copy: StreamDrawing) => Id): Id {
    const copy = new StreamDrawing(streams, existing);
    const id = change(copy);
    draft.change(printStreams(copy.streams));
    select(typeof id === 'string' ? id : undefined);
    return id;
  }

  const editing = {
    canLink: (from: string, to: string) => drawing.canLink(from, to),
    link: (from: string, to: string) => void edit((copy) => copy.link(from, to)),
    drop: (app: string) => edit((copy) => copy.add(app)),
    add(app: string, type: string) {
      const stream = drawing.find(selected ?? null)?.stream ?? streams.at(-1);
      const end = stream && stageId(stream.name, stream.apps.at(-1)!.label);
      const follows =
        end && drawing.isOpenEnd(end) && nodeOf(end)?.givesOutput && ['processor', 'sink'].includes(type);
      edit((copy) => (follows ? copy.link(end, copy.add(app)) : copy.add(app)));
    },
    remove(id: string) {
      const link = graph.links.find((each) => each.id === id);
      if (link) edit((copy) => copy.unlink(link.from, link.to));
      else if (nodeOf(id)) edit((copy) => copy.remove(id));
    },
  };

  const type = typesOf(drawing.find(selected ?? null)?.app.name ?? '').find(
    (each) => each === nodeOf(selected)?.kind,
  );
  return (
    <EditorPage
      name={name}
      draft={draft}
      review={(onSaved) => (
        <SaveStreams streams={streams} opened={opened} existing={existing} onSaved={onSaved} />
      )}
      language="stream"
      onChange={draft.change}
      marks={marks}
      graph={graph}
      selected={selected}
      onSelect={select}
      editing={error ? undefined : editing}
      help={HELP}
      inspector={selected && <StreamInspector drawing={drawing} id={selected} type={type} edit={edit} />}
    />
  );
}

export default function StreamEditor({ name }: { name?: string }) {
  // Read once for each visit, so that nothing changes under the user's hands.
  const opened = useQuery({
    queryKey: ['opened streams', name],
    queryFn: async () => (name ? client.streams.related(name, { nested: true }) : []),
    staleTime: 'static',
    gcTime: 0,
  });
  return <Loaded query={opened}>{(streams) => <Editor name={name} opened={streams} />}</Loaded>;
}
