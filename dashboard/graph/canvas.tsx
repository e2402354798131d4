import '@xyflow/react/dist/style.css';
import './canvas.css';
import { useElementSize } from '@mantine/hooks';
import {
  Background,
  Controls,
  getViewportForBounds,
  MarkerType,
  type NodeChange,
  type EdgeChange,
  ReactFlow,
  ReactFlowProvider,
  useReactFlow,
} from '@xyflow/react';
import { type DragEvent, useEffect, useState } from 'react';
import { arrange, type Graph, type Point, sizeOf } from './graph.ts';
import { type LinkEdge, LinkView, NodeView } from './parts.tsx';

export const DRAG_TYPE = 'application/x-millrace-app';
const MIN_ZOOM = 0.15;
const nodeTypes = { stage: NodeView };
const edgeTypes = { link: LinkView };

export interface Editing {
  canLink: (from: string, to: string) => boolean;
  link: (from: string, to: string) => void;
  /** A node or a link. */
  remove: (id: string) => void;
  /** Adds the app without links, and returns the id of its node. */
  drop: (app: string) => string;
}

interface CanvasProps {
  graph: Graph;
  selected?: string;
  onSelect?: (id?: string) => void;
  editing?: Editing;
}

/** Nodes stay where they were dropped or dragged until the links change, and are then arranged anew. */
function usePositions(graph: Graph) {
  const wiring = graph.links.map(({ id }) => id).join();
  const arranged = () => ({ wiring, layout: arrange(graph), moved: new Map<string, Point>() });
  const [state, setState] = useState(arranged);
  const isPlaced = ({ id }: { id: string }) => state.moved.has(id) || state.layout.has(id);
  const current = state.wiring === wiring && graph.nodes.every(isPlaced) ? state : arranged();
  if (current !== state) setState(current);
  return {
    layout: current.layout,
    positionOf: (id: string) => current.moved.get(id) ?? current.layout.get(id)!,
    move: (id: string, to: Point) =>
      setState((last) => ({ ...last, moved: new Map(last.moved).set(id, to) })),
  };
}

function Flow({ graph, selected, onSelect, editing }: CanvasProps) {
  const flow = useReactFlow();
  const { layout, positionOf, move } = usePositions(graph);
  const { ref, width, height } = useElementSize<HTMLDivElement>();
  const isReady = flow.viewportInitialized;

  // Only a new arrangement or a new size moves the view: fresh figures must not.
  useEffect(() => {
    if (!isReady || width === 0 || graph.nodes.length === 0) return;
    const boxes = graph.nodes.map((node) => ({ ...positionOf(node.id), ...sizeOf(node) }));
    const [x, y] = [Math.min(...boxes.map((box) => box.x)), Math.min(...boxes.map((box) => box.y))];
    const right = Math.max(...boxes.map((box) => box.x + box.width));
    const bottom = Math.max(...boxes.map((box) => box.y + box.height));
    const bounds = { x, y, width: right - x, height: bottom - y };
    void flow.setViewport(getViewportForBounds(bounds, width, height, MIN_ZOOM, 1, '20px'));
  }, [layout, width, height, isReady]);

  const nodes = graph.nodes.map((node) => ({
    id: node.id,
    type: 'stage',
    data: node,
    position: positionOf(node.id),
    ...sizeOf(node),
    measured: sizeOf(node),
    selected: node.id === selected,
    ariaLabel: `${node.title}, ${node.subtitle ?? node.kind}`,
  }));
  const edges = graph.links.map((link): LinkEdge => ({
    id: link.id,
    type: 'link',
    source: link.from,
    target: link.to,
    data: { ...link, select: () => onSelect?.(link.id) },
    selected: link.id === selected,
    focusable: !link.label && editing !== undefined,
    ariaLabel: link.name,
    markerEnd: { type: MarkerType.ArrowClosed, color: 'var(--wire)' },
  }));

  function follow(changes: Iterable<NodeChange | EdgeChange>) {
    for (const change of changes) {
      if (change.type === 'select' && change.selected) onSelect?.(change.id);
      if (change.type === 'position' && change.position) move(change.id, change.position);
    }
  }

  function drop(event: DragEvent) {
    const app = event.dataTransfer.getData(DRAG_TYPE);
    if (!app || !editing) return;
    event.preventDefault();
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
    move(editing.drop(app), { x: x - 84, y: y - 26 });
  }

  return (
    <ReactFlow
      ref={ref}
      nodes={nodes}
      edges={edges}
      nodeTypes={nodeTypes}
      edgeTypes={edgeTypes}
      minZoom={MIN_ZOOM}
      elevateEdgesOnSelect={false}
      elevateNodesOnSelect={false}
      connectionRadius={48}
      nodesConnectable={editing !== undefined}
      nodesDraggable={editing !== undefined}
      zoomOnScroll={editing !== undefined}
      preventScrolling={editing !== undefined}
      deleteKeyCode={null}
      selectionKeyCode={null}
      multiSelectionKeyCode={null}
      onNodesChange={follow}
      onEdgesChange={follow}
      onPaneClick={() => onSelect?.()}
      isValidConnection={({ source, target }) => editing?.canLink(source, target) ?? false}
      onConnect={({ source, target }) => editing?.link(source, target)}
      onKeyDown={({ key }) => {
        if (selected && (key === 'Delete' || key === 'Backspace')) editing?.remove(selected);
      }}
      onDragOver={(event) => editing && event.preventDefault()}
      onDrop={drop}
    >
      <Background gap={20} />
      <Controls showInteractive={false} orientation="horizontal" fitViewOptions={{ maxZoom: 1 }} />
    </ReactFlow>
  );
}

export function Canvas({ height, ...flow }: CanvasProps & { height?: number }) {
  return (
    <div className="card canvas" style={{ height }}>
      <ReactFlowProvider>
        <Flow {...flow} />
      </ReactFlowProvider>
    </div>
  );
}
