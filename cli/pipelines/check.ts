// Checks streams with no server, against the built-in apps.
import packageJson from '../../package.json' with { type: 'json' };
import { DiagnosticError } from '../../dsl/diagnostic.ts';
import type { AppManifest } from '../../plan/manifest.ts';
import { checkDefinition, planStream, type Catalog } from '../../plan/plan.ts';
import { builtinManifests, builtinUri } from '../../sdk/installation.ts';
import { splitAutoscale } from '../../server/streams/autoscale.ts';
import { placed, type DeclaredStream } from './pipeline.ts';

export interface Verdict {
  name: string;
  error?: DiagnosticError;
  warnings: string[];
}

export type OwnApp = Pick<AppManifest, 'type' | 'name'>;

/** Any version and any option of a user's own app passes, since only a server knows them. */
export function offlineCatalog(ownApps: OwnApp[] = []): Catalog {
  const own = ownApps.map((app): AppManifest => ({ ...app, description: '' }));
  const manifests = [...own, ...builtinManifests()];
  return {
    find(type, name, version = packageJson.version) {
      const manifest = manifests.find(
        (app) => app.type === type && [app.name, ...(app.aliases ?? [])].includes(name),
      );
      return manifest && { type, name: manifest.name, version, uri: builtinUri(manifest), manifest };
    },
    names: (type) => manifests.filter((app) => app.type === type).map(({ name }) => name),
  };
}

export function checkStream(stream: DeclaredStream, streams: DeclaredStream[], catalog: Catalog): Verdict {
  const { name, definition, deploy } = stream;
  const input = { name, definition, catalog, streams };
  try {
    if (!deploy) return { name, warnings: checkDefinition(input) };
    const properties = splitAutoscale(stream.properties, new Map()).others;
    return { name, warnings: planStream({ ...input, properties, serverProperties: {} }).warnings };
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    placed(error, stream);
    return { name, error, warnings: [] };
  }
}
