import { join } from 'node:path';
import { type ImageRecipe, millraceImage, nodeLayer, probeImage } from '../rigs/images.ts';

export const PROBE_IMAGE = 'rig.test/probe:1';
export const MILLRACE_IMAGE = 'rig.test/millrace:1';
export const FOREIGN_IMAGE = 'rig.test/foreign:1';

export async function testImages(): Promise<ImageRecipe[]> {
  const base = await nodeLayer();
  const app = { copies: { '/app.mjs': join(import.meta.dirname, 'foreign-app.mjs') } };
  // It names no user, and so would run as root.
  const foreign = { tag: FOREIGN_IMAGE, layers: [base, app], config: { Entrypoint: ['node', '/app.mjs'] } };
  return [probeImage(PROBE_IMAGE, base), millraceImage(MILLRACE_IMAGE, base), foreign];
}
