import { useQuery } from '@tanstack/react-query';
import { useMemo, useState } from 'react';
import type { StreamDefinition } from '../../client/index.ts';
import type { GraphLink } from '../graph/graph.ts';
import { stageId, streamGraph } from '../graph/stream-graph.ts';
import { appsQuery, readOnce, streamsQuery } from '../queries.ts';
import { client } from '../session.ts';
import { useDraft } from '../ui/draft.ts';
import { Loaded } from '../ui/states.tsx';
import { attempt, useLastGood, useMarks } from './checks.ts';
import { EditorPage } from './editor-page.tsx';
import { PreviewPanel } from './preview-panel.tsx';
import { SaveStreams } from './save-streams.tsx';
import { StreamDrawing } from './stream-drawing.ts';
import { StreamInspector } from './stream-inspector.tsx';
import { destinationsIn, printOpened, printStreams, readStreams } from './stream-text.ts';

const HELP = [
  'Click an app to add it to the end of the stream, or drag it onto the canvas. Drop a processor on a link to insert it there.',
  'Drag from the dot on the right of a stage to link it. A second link from a stage is a tap: a stream of its own, which gets a copy of each message.',
  'Select a stage for its options. Delete removes a stage or a link.',
];

function Editor({ name, fetched }: { name?: string; fetched: StreamDefinition[] }) {
  const { data: apps = [] } = useQuery(appsQuery);
  const { data: all = fetched } = useQuery(streamsQuery);
  const existing = useMemo(() => new Set(all.map((stream) => stream.name)), [all]);
  // A draft keeps the streams that it started from, so that saving can tell what others have changed since.
  const [draft, setDraft] = useDraft<{ opened: StreamDefinition[]; text: string }>(
    `stream ${name ?? ''}`,
    (each) => each.text !== printOpened(each.opened),
  );
  const { opened, text } = draft ?? { opened: fetched, text: printOpened(fetched) };
  const setText = (next: string) => setDraft({ opened, text: next });
  const [selected, select] = useState<string>();

  const { value, error } = useMemo(() => attempt(() => readStreams(text, existing)), [text, existing]);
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
    setText(printStreams(copy.streams));
    select(typeof id === 'string' ? id : undefined);
    return id;
  }

  const editing = {
    canLink: (from: string, to: string) => drawing.canLink(from, to),
    link: (from: string, to: string) => void edit((copy) => copy.link(from, to)),
    drop: (app: string, link?: GraphLink) =>
      edit((copy) =>
        link && !link.isSecondInput && typesOf(app).includes('processor')
          ? copy.insert(copy.add(app), link)
          : copy.add(app),
      ),
    insert(id: string, link: GraphLink) {
      if (!link.isSecondInput && typesOf(drawing.find(id)?.app.name ?? '').includes('processor'))
        edit((copy) => copy.insert(id, link));
    },
    add(app: string, type: string) {
      const link = graph.links.find(({ id }) => id === selected);
      if (link && type === 'processor') return void editing.drop(app, link);
      const stream = drawing.find(selected ?? null)?.stream ?? streams.at(-1);
      const end = stream && stageId(stream.name, stream.apps.at(-1)!.label);
      const follows =
        end && drawing.isOpenEnd(end) && nodeOf(end)?.givesOutput && ['processor', 'sink'].includes(type);
      edit((copy) => (follows ? copy.link(end, copy.add(app)) : copy.add(app)));
    },
    remove(id: string) {
      const link = graph.links.find((each) => each.id === id);
      if (link?.isSecondInput) edit((copy) => copy.unlinkSecondInput(link.to));
      else if (link) edit((copy) => copy.unlink(link.from, link.to));
      else if (nodeOf(id)) edit((copy) => copy.remove(id));
    },
  };

  const type = typesOf(drawing.find(selected ?? null)?.app.name ?? '').find(
    (each) => each === nodeOf(selected)?.kind,
  );
  return (
    <EditorPage
      name={name}
      discardDraft={() => setDraft()}
      review={(onSaved) => (
        <SaveStreams streams={streams} opened={opened} existing={existing} onSaved={onSaved} />
      )}
      preview={
        <PreviewPanel
          streams={streams}
          deployed={new Set(all.filter(({ status }) => status !== 'undeployed').map((stream) => stream.name))}
        />
      }
      language="stream"
      text={text}
      onChange={setText}
      destinations={() => destinationsIn(text, all)}
      marks={marks}
      graph={graph}
      selected={selected}
      onSelect={select}
      editing={editing}
      readOnlyReason={error && 'It follows again once the mistake in the text is corrected.'}
      help={HELP}
      inspector={
        selected && (
          <StreamInspector
            drawing={drawing}
            id={selected}
            type={type}
            stored={opened.map((stream) => stream.name)}
            edit={edit}
          />
        )
      }
    />
  );
}

export default function StreamEditor({ name }: { name?: string }) {
  const opened = useQuery({
    queryKey: ['opened streams', name],
    queryFn: async () => (name ? client.streams.related(name, { nested: true }) : []),
    ...readOnce,
  });
  return <Loaded query={opened}>{(streams) => <Editor name={name} fetched={streams} />}</Loaded>;
}
