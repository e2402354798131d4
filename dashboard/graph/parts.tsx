import {
  BaseEdge,
  type Edge,
  EdgeLabelRenderer,
  type EdgeProps,
  getBezierPath,
  Handle,
  type Node,
  type NodeProps,
  Position,
} from '@xyflow/react';
import { ArrowRightFromLine, ArrowRightToLine, Box, Inbox, Shuffle, SquareCheck } from 'lucide-react';
import { Status } from '../ui/status.tsx';
import type { GraphLink, GraphNode } from './graph.ts';

const ICONS = {
  source: ArrowRightFromLine,
  processor: Shuffle,
  sink: ArrowRightToLine,
  app: Box,
  task: SquareCheck,
  destination: Inbox,
};

export function KindIcon({ kind }: { kind: keyof typeof ICONS }) {
  const Icon = ICONS[kind];
  return (
    <span className="kind" data-kind={kind}>
      <Icon size={14} />
    </span>
  );
}

export function NodeView({ data, isConnectable }: NodeProps<Node<GraphNode>>) {
  const { kind, title, subtitle, state, detail, isFaulty, takesInput, givesOutput } = data;
  return (
    <div className="node" data-kind={kind} data-faulty={isFaulty || undefined}>
      <Handle type="target" position={Position.Left} isConnectable={isConnectable && takesInput} />
      {kind === 'marker' ? (
        title
      ) : (
        <div className="node-row">
          <KindIcon kind={kind} />
          <div className="grow">
            <strong className="clip" title={title}>
              {title}
            </strong>
            <small className="clip">{subtitle}</small>
          </div>
        </div>
      )}
      {state && (
        <div className="node-row">
          <Status state={state} />
          <small className="clip grow" title={detail}>
            {detail}
          </small>
        </div>
      )}
      <Handle type="source" position={Position.Right} isConnectable={isConnectable && givesOutput} />
    </div>
  );
}

export type LinkEdge = Edge<GraphLink & { select: () => void }>;

export function LinkView({ data, selected, ...ends }: EdgeProps<LinkEdge>) {
  const [path, x, y] = getBezierPath(ends);
  return (
    <>
      <BaseEdge path={path} markerEnd={ends.markerEnd} className={data?.isSide ? 'side' : undefined} />
      {data?.isFlowing && <path d={path} className="flow" />}
      {data?.label && (
        <EdgeLabelRenderer>
          <button
            type="button"
            className="link-label nopan"
            aria-label={`${data.name}: ${data.label}`}
            aria-pressed={selected}
            style={{ transform: `translate(-50%, -50%) translate(${x}px, ${y}px)` }}
            onClick={data.select}
          >
            {data.label}
          </button>
        </EdgeLabelRenderer>
      )}
    </>
  );
}
