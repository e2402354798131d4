// What users do to streams. Each command stores an intent, and the reconciler does the rest.
import type { AuditAction } from '../../../client/schemas/access.ts';
import type { Handover, StreamUpdate } from '../../../client/schemas/streams.ts';
import { suggest } from '../../../core/diagnostic.ts';
import { sleep } from '../../../core/retry.ts';
import { parseStream } from '../../../dsl/stream/parse.ts';
import { refuse } from '../../../plan/setting.ts';
import { ApiError } from '../../errors.ts';
import type { PlanningContext, StreamContext } from '../context.ts';
import { maskedDefinition, maskedProperties } from '../inspect/masked.ts';
import { liveView } from '../inspect/view.ts';
import {
  deployedRelease,
  findRelease,
  findStage,
  findStream,
  findStreamOrData,
  noSuchLabel,
} from '../lookup.ts';
import { type Caller, commit, type Outcome } from './commit.ts';
import { creation, type NewStream } from './create.ts';
import type { Properties, Release, StreamRecord } from './intent.ts';
import { maskedRelease } from './manifest.ts';
import { checkRelease, isSameRelease, planRelease, reissue, type ReleaseRequest } from './planning.ts';
import { checked, redefine } from './redefine.ts';
import { unreadGroups } from './resources.ts';
import * as transitions from './transitions.ts';

/** Undeploy and destroy answer after this long, before an HTTP client would time out. The stream goes on stopping. */
const STOP_WAIT_MS = 20_000;

/** A change builds on the update that is getting ready, if there is one. */
function latestRelease(record: StreamRecord): Release {
  return record.intent.next ?? deployedRelease(record);
}

export async function updating(
  basis: StreamRecord,
  request: ReleaseRequest,
  cause: string,
  context: PlanningContext,
  description = basis.description,
): Promise<Outcome> {
  const base = latestRelease(basis);
  const record = { ...basis, description };
  const release = await planRelease(record, { ...request, base, rereadCode: !request.counts }, context);
  const hasBacklogToAbandon = request.abandonBacklog && unreadGroups(basis.intent.resources, base).length > 0;
  if (request.replace?.length || hasBacklogToAbandon || !isSameRelease(base, release)) {
    return {
      basis,
      action: 'update',
      transition: transitions.released(record, release, cause),
      audits: ['UPDATE'],
    };
  }
  if (description !== basis.description)
    return { basis, action: 'update', transition: { record }, audits: ['UPDATE'] };
  // The request matches what runs, so the status should stop reporting an earlier update's failure.
  const cleared = basis.intent.failure && { record: transitions.amend(basis, { failure: undefined }) };
  return { basis, action: 'none', transition: cleared };
}

export function create(draft: NewStream, deploy: boolean, caller: Caller, context: StreamContext) {
  return commit(draft.name, caller, context, (planning) => creation(draft, deploy, planning));
}

export function deploy(
  name: string,
  { reuse, ...given }: Handover & { properties: Properties; reuse: boolean },
  caller: Caller,
  context: StreamContext,
) {
  return commit(name, caller, context, async (planning) => {
    const basis = await findStream(name, context);
    const { status, stages } = await liveView(basis, context);
    if (basis.intent.current && (status === 'deployed' || status === 'deploying')) {
      throw new ApiError(409, status === 'deployed' ? 'StreamAlreadyDeployed' : 'StreamAlreadyDeploying', {
        message: `Stream "${name}" is already ${status}.`,
        remedy: `Change it with \`millrace stream update ${name}\`, or undeploy it first.`,
      });
    }
    const kept = reuse ? basis.properties : {};
    const text = await redefine(basis, { ...given, definition: basis.definition, kept }, planning);
    const replace = stages.filter(({ state }) => state !== 'deployed').map(({ stage }) => stage.spec.label);
    const release = await planRelease(
      basis,
      { ...text, replace, abandonBacklog: given.abandonBacklog },
      planning,
    );
    const transition = transitions.released(basis, release, 'Deployment');
    return { basis, action: 'deploy', transition, audits: ['DEPLOY'] };
  });
}

function keptProperties({ properties }: Release, { removeProperties = [], replaceProperties }: StreamUpdate) {
  const unknown = removeProperties.find((key) => !Object.hasOwn(properties, key));
  if (unknown !== undefined)
    refuse(
      'unknown-property',
      `The stream has no property ${unknown} to remove.`,
      suggest(unknown, Object.keys(properties)),
    );
  const kept = Object.entries(properties).filter(([key]) => !removeProperties.includes(key));
  return replaceProperties ? {} : Object.fromEntries(kept);
}

export function update(name: string, given: StreamUpdate, caller: Caller, context: StreamContext) {
  return commit(name, caller, context, async (planning) => {
    const basis = await findStream(name, context);
    const base = latestRelease(basis);
    const { definition = base.definition, force, appNames, renames, abandonBacklog, timeoutSeconds } = given;
    if (given.definition !== undefined) await checked(name, definition, planning);
    const labels = parseStream(definition).apps.map(({ label }) => label);
    const stray = appNames?.find((label) => !labels.includes(label));
    if (stray !== undefined) throw noSuchLabel(name, stray, labels);
    const replace = force ? (appNames?.length ? appNames : labels) : [];
    const [properties, kept] = [given.updateProperties ?? {}, keptProperties(base, given)];
    const text = await redefine(basis, { definition, properties, kept, renames, abandonBacklog }, planning);
    const request = { ...text, replace, abandonBacklog, timeoutSeconds };
    return updating(basis, request, 'Update', planning, given.description);
  });
}

export function scale(
  name: string,
  to: { label: string; count: number; properties?: Properties },
  caller: Caller,
  context: StreamContext,
) {
  return commit(name, caller, context, async (planning) => {
    const { label, count } = to;
    const basis = await findStream(name, context);
    const base = latestRelease(basis);
    if (findStage(name, label, base).spec.repartitionsFor) {
      const message = `"${label}" is a repartitioning step, whose one instance keeps each key's messages in order.`;
      refuse('cannot-scale', message, 'Scale the stage after it.');
    }
    const rule = base.autoscale.find((each) => each.label === label);
    if (rule && (count < rule.min || count > rule.max)) {
      const message = `"${label}" is autoscaled between ${rule.min} and ${rule.max} instances.`;
      refuse('invalid-autoscale', message, `Update deployer.${label}.autoscale.min or .max.`);
    }
    // An autoscaled count stays out of the properties, so that applying the same file again changes nothing.
    const properties = {
      ...to.properties,
      ...(rule ? {} : { [`deployer.${label}.count`]: String(count) }),
    };
    const text = await redefine(
      basis,
      { definition: base.definition, properties, kept: base.properties },
      planning,
    );
    return updating(
      basis,
      { ...text, counts: [[label, count]] },
      `Scaling of ${label} to ${count}`,
      planning,
    );
  });
}

/** Stages that were added after the release count as dropped by it, so that they can get their data back later. */
function withLaterStages(release: Release, record: StreamRecord): Release {
  const own =
    release.identities ??
    release.stages.map(({ spec: { label, app } }) => ({ label, id: label, link: label, app: app.name }));
  const later = ((record.intent.next ?? record).identities ?? []).filter(
    ({ id }) => !own.some((stage) => stage.id === id),
  );
  return {
    ...release,
    identities: [...own, ...later.map((stage) => ({ ...stage, dropped: true as const }))],
  };
}

/** Version 0 is the last release that ran before the latest. */
export function rollback(
  name: string,
  { version, abandonBacklog }: { version: number; abandonBacklog: boolean },
  caller: Caller,
  context: StreamContext,
) {
  return commit(name, caller, context, async (planning) => {
    const basis = await findStream(name, context);
    const latest = (basis.intent.next ?? basis.intent.current)?.version ?? Infinity;
    const earlier = await findRelease(
      name,
      version,
      context,
      (each) => each.version < latest && each.deployedAt !== null,
    );
    const again = withLaterStages({ ...reissue(earlier, basis, planning.neighbours), abandonBacklog }, basis);
    // As version 0.1.0 planned it, it would not find its state where later releases have put that.
    const release = earlier.identities
      ? await checkRelease(again, basis, planning)
      : await planRelease(basis, { ...again, base: earlier }, planning);
    const transition = transitions.released(basis, release, `Rollback to release ${earlier.version}`);
    return { basis, action: basis.intent.current ? 'update' : 'deploy', transition, audits: ['ROLLBACK'] };
  });
}

export function setPaused(name: string, paused: boolean, caller: Caller, context: StreamContext) {
  return commit(name, caller, context, async () => {
    const basis = await findStream(name, context);
    deployedRelease(basis);
    if (paused === (basis.intent.paused ?? false)) return { basis, action: 'none' };
    const transition = { record: transitions.amend(basis, { paused }) };
    return { basis, action: 'update', transition, audits: ['UPDATE'], note: paused ? 'Pause' : 'Resumption' };
  });
}

export function undeploy(name: string, caller: Caller, context: StreamContext) {
  return commit(name, caller, context, async () => {
    const basis = await findStream(name, context);
    if (!basis.intent.current) return { basis, action: 'none' };
    return { basis, action: 'undeploy', transition: transitions.undeployed(basis), audits: ['UNDEPLOY'] };
  });
}

/** With `removeData`, it also removes what a stream that was destroyed earlier has kept. */
export function destroy(name: string, removeData: boolean, caller: Caller, context: StreamContext) {
  return commit(name, caller, context, async () => {
    const basis = await (removeData ? findStreamOrData : findStream)(name, context);
    const audits: AuditAction[] = basis.intent.current ? ['UNDEPLOY', 'DELETE'] : ['DELETE'];
    const note = removeData ? 'With its data on the broker' : 'Its data stays on the broker';
    // The record outlasts the stream, and must not keep its passwords.
    const catalog = await context.server.registry.catalog();
    const masked = {
      definition: maskedDefinition(basis, catalog),
      properties: maskedProperties(basis, catalog),
    };
    const { record } = transitions.destroyed({ ...basis, ...masked }, removeData);
    const { former } = record.intent;
    const transition = {
      record: transitions.amend(record, { former: former && maskedRelease(former, catalog) }),
    };
    return { basis, action: 'undeploy', transition, audits, note };
  });
}

export async function waitForStop(names: string[], { store, server }: StreamContext): Promise<void> {
  const isStopping = (name: string) => {
    const { stopping, purge, cleanup, obstacle } = store.records.get(name)?.intent ?? {};
    // An obstacle means that the instances have stopped and only the broker's clean-up is left, which can take long.
    return Boolean(stopping ?? purge ?? cleanup) && !obstacle;
  };
  const deadline = Date.now() + STOP_WAIT_MS;
  while (names.some(isStopping) && Date.now() < deadline && !server.closing.aborted) {
    await sleep(25, server.closing);
    await store.refresh();
  }
}
