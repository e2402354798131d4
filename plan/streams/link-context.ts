import type { WireForm } from '../../core/link.ts';
import type { Catalog } from '../catalog.ts';
import type { Draft } from './draft.ts';
import type { Neighbours } from './neighbours.ts';
import type { StreamPlan } from '../spec.ts';

/** What planning either end of a link needs to know. */
export interface LinkContext {
  stream: string;
  /** The name of the link that the stage of this label writes, unless it is given a destination. */
  linkOf: (label: string) => string;
  neighbours: Neighbours;
  /** False where the stream is planned alone, so that it cannot be told which other streams exist. */
  knowsAllStreams: boolean;
  catalog: Catalog;
  wire: WireForm;
  previous?: StreamPlan;
  warnings: string[];
}

export const isForeign = (draft: Draft | undefined) => !!draft?.app.manifest.foreign;
