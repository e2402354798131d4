// A release in the shapes that SCDF's clients know.
import { stringify } from 'yaml';
import type { StreamRelease } from '../../../client/schemas/streams.ts';
import type { Catalog } from '../../../plan/catalog.ts';
import { maskSpec } from '../../../plan/secrets/mask.ts';
import type { StageSpec } from '../../../plan/spec.ts';
import { manifestsOf } from '../../access/sealer.ts';
import type { Properties, Release } from './intent.ts';
import { maskedDefinition, maskedProperties } from '../inspect/masked.ts';
import type { StoredRelease } from './store.ts';

function maskedSpecs({ stages }: Release, catalog: Catalog): StageSpec[] {
  return stages.map(({ spec }) =>
    manifestsOf(spec.app, catalog).reduce((each, manifest) => maskSpec(each, manifest), spec),
  );
}

/** The release without its passwords, for a record that outlasts its stream. */
export function maskedRelease(release: Release, catalog: Catalog): Release {
  const specs = maskedSpecs(release, catalog);
  return {
    ...release,
    definition: maskedDefinition(release, catalog),
    properties: maskedProperties(release, catalog),
    stages: release.stages.map((stage, at) => ({ ...stage, spec: specs[at]! })),
  };
}

function deployerProperties({ deployer, count }: StageSpec): Properties {
  const entries = Object.entries({ ...deployer, count: String(count) });
  return Object.fromEntries(entries.map(([name, value]) => [`spring.cloud.deployer.${name}`, value]));
}

/** YAML, with a document for each app. */
export function manifestOf(release: Release, catalog: Catalog): string {
  const documents = maskedSpecs(release, catalog).map((spec) => ({
    apiVersion: 'skipper.spring.io/v1',
    kind: 'SpringCloudDeployerApplication',
    metadata: { name: spec.label },
    spec: {
      resource: spec.app.uri,
      version: spec.app.version,
      applicationProperties: spec.springProperties ?? spec.options,
      deploymentProperties: deployerProperties(spec),
      input: spec.input,
      secondInput: spec.secondInput,
      output: spec.output,
    },
  }));
  return documents.map((document) => `---\n${stringify(document, { lineWidth: 0 })}`).join('');
}

export function propertiesByLabel(release: Release, catalog: Catalog): Record<string, Properties> {
  const given = Object.entries(maskedProperties(release, catalog));
  const entries = maskedSpecs(release, catalog).map((spec) => {
    const prefix = `app.${spec.label}.`;
    const own = given
      .filter(([key]) => key.startsWith(prefix))
      .map(([key, value]) => [key.slice(prefix.length), value] as const);
    const properties = {
      ...Object.fromEntries(own),
      resource: spec.app.uri,
      version: spec.app.version,
      ...deployerProperties(spec),
    };
    return [spec.label, properties] as const;
  });
  return Object.fromEntries(entries);
}

export function historyEntry(stored: StoredRelease, catalog: Catalog): StreamRelease {
  const { stream, version, release, cause, status, reason, createdAt, deployedAt, endedAt } = stored;
  const iso = (time: number) => new Date(time).toISOString();
  return {
    name: stream,
    version,
    platformName: release.platform,
    manifest: { data: manifestOf(release, catalog) },
    pkg: { metadata: { name: stream, version: '1.0.0' } },
    info: {
      status: { statusCode: status },
      firstDeployed: iso(createdAt),
      lastDeployed: iso(deployedAt ?? createdAt),
      deleted: endedAt === null ? null : iso(endedAt),
      description: reason ? `${cause}: ${reason}` : cause,
    },
  };
}
