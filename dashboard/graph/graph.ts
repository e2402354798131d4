// What the canvas draws, whether it comes from streams or from a task.
import type { AppType } from '../../plan/manifest.ts';

export type GraphNode = {
  id: string;
  /** A marker is where a task starts, ends or waits. */
  kind: AppType | 'destination' | 'marker';
  title: string;
  subtitle?: string;
  takesInput: boolean;
  givesOutput: boolean;
  state?: string;
  /** A line of figures, or the reason for a failure. */
  detail?: string;
  isFaulty?: boolean;
  /** A warning that is pinned to the node. */
  flag?: string;
};

export type GraphLink = {
  id: string;
  from: string;
  to: string;
  /** What a screen reader calls it. */
  name: string;
  label?: string;
  /** For a tap, or a link with a condition. */
  isDashed?: boolean;
  isFlowing?: boolean;
  /** It leads to the input that a `--with` names. */
  isSecondInput?: boolean;
};

export interface Graph {
  nodes: GraphNode[];
  links: GraphLink[];
}

export type Point = { x: number; y: number };

export const linkId = (from: string, to: string) => `${from}>${to}`;

export function sizeOf({ kind, state }: GraphNode) {
  if (kind === 'marker') return { width: 64, height: 30 };
  return state ? { width: 200, height: 84 } : { width: 168, height: 52 };
}
