// Checks streams with no server, against the built-in apps.
import packageJson from '../../package.json' with { type: 'json' };
import { DiagnosticError } from '../../core/diagnostic.ts';
import type { AppManifest } from '../../plan/manifest.ts';
import type { Neighbours } from '../../plan/streams/neighbours.ts';
import { checkDefinition, planStream, type Catalog } from '../../plan/streams/plan.ts';
import { missingLabelWarning } from '../../plan/streams/taps.ts';
import { checkTask, planTask } from '../../plan/tasks/plan.ts';
import { builtinManifests, builtinUri } from '../../runtime/modules/installation.ts';
import { splitAutoscale } from '../../server/streams/reconcile/autoscale.ts';
import { checkedTimetable } from '../../server/tasks/schedules/cron.ts';
import { placed, type DeclaredStream, type DeclaredTask } from './pipeline.ts';

export interface Verdict {
  name: string;
  error?: DiagnosticError;
  warnings: string[];
}

export type OwnApp = Pick<AppManifest, 'type' | 'name' | 'foreign'>;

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

/** Runs a check that returns warnings or throws, and records either result. */
function verdictOf(declared: DeclaredStream | DeclaredTask, kind: string, check: () => string[]): Verdict {
  try {
    return { name: declared.name, warnings: check() };
  } catch (error) {
    if (!(error instanceof DiagnosticError)) throw error;
    placed(error, declared, kind);
    return { name: declared.name, error, warnings: [] };
  }
}

export function checkStream(stream: DeclaredStream, neighbours: Neighbours, catalog: Catalog): Verdict {
  const { name, definition, deploy } = stream;
  const input = { name, definition, catalog, neighbours, hasOnlySomeStreams: true };
  return verdictOf(stream, 'stream', () => {
    const hint = missingLabelWarning(name, neighbours) ?? [];
    if (!deploy) return checkDefinition(input).concat(hint);
    const properties = splitAutoscale(stream.properties, new Map()).others;
    return planStream({ ...input, properties, serverProperties: {} }).warnings.concat(hint);
  });
}

export function checkDeclaredTask(task: DeclaredTask, catalog: Catalog): Verdict {
  return verdictOf(task, 'task', () => {
    for (const { cron = '', timeZone = 'UTC', ...given } of Object.values(task.schedules)) {
      checkedTimetable({ cron, timeZone });
      const properties = { ...task.properties, ...given.properties };
      planTask({ ...task, properties, arguments: given.arguments ?? [], catalog });
    }
    return checkTask({ ...task, catalog }).warnings;
  });
}
