import { join } from 'node:path';
import { type ImageRecipe, millraceImage, nodeLayer, probeImage, PROJECT } from '../rigs/images.ts';

export const PROBE_IMAGE = 'rig.test/probe:1';
export const MILLRACE_IMAGE = 'rig.test/millrace:1';
/** Nothing listens on this port of the cluster's own loopback, so these images are only on the node. */
export const NO_REGISTRY = '127.0.0.1:1';
export const FOREIGN_IMAGE = `${NO_REGISTRY}/foreign:1`;
export const CUSTOM_IMAGE = `${NO_REGISTRY}/threshold:1`;

export async function testImages(): Promise<ImageRecipe[]> {
  const base = await nodeLayer();
  const app = { copies: { '/app.mjs': join(import.meta.dirname, 'foreign-app.mjs') } };
  // It names no user, and so would run as root.
  const foreign = { tag: FOREIGN_IMAGE, layers: [base, app], config: { Entrypoint: ['node', '/app.mjs'] } };
  const millrace = millraceImage(MILLRACE_IMAGE, base);
  const custom = {
    tag: CUSTOM_IMAGE,
    layers: [
      ...millrace.layers,
      { copies: { '/app/threshold.ts': join(PROJECT, 'examples/custom-image/threshold.ts') } },
    ],
    config: { ...millrace.config, Env: ['MILLRACE_APP_MODULE=/app/threshold.ts'] },
  };
  return [probeImage(PROBE_IMAGE, base), millrace, foreign, custom];
}
