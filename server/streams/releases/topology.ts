// Questions about a release's stages and links.
import type { WorkloadId } from '../../../deploy/deployer.ts';
import type { Group, Link } from '../../../core/link.ts';
import { type InputSpec, inputsOf, stageId } from '../../../plan/spec.ts';
import type { GroupReader, StageGroup, Release, Stage, StreamRecord } from './intent.ts';

const HASH_CHARACTERS = 10;

function revisionOf({ hash, since }: Stage): string {
  return `${hash.slice(0, HASH_CHARACTERS)}v${since}`;
}

export function instanceIds(stage: Stage): WorkloadId[] {
  const { stream: owner, label, count } = stage.spec;
  const revision = revisionOf(stage);
  return Array.from({ length: count }, (_, index) => ({ kind: 'stage', owner, label, revision, index }));
}

export function instanceKey({ owner, label, revision, index }: WorkloadId): string {
  return `${owner}/${label}/${revision}/${index}`;
}

export function isInstanceOf({ label, revision, index }: WorkloadId, stage: Stage): boolean {
  return label === stage.spec.label && index < stage.spec.count && revision === revisionOf(stage);
}

export function stageOf(id: WorkloadId, release: Release | undefined): Stage | undefined {
  return release?.stages.find((stage) => isInstanceOf(id, stage));
}

export function stageLabelled(label: string, release: Release | undefined): Stage | undefined {
  return release?.stages.find(({ spec }) => spec.label === label);
}

export function stageWithId(id: string, release: Release | undefined): Stage | undefined {
  return release?.stages.find(({ spec }) => stageId(spec) === id);
}

/** The same stage in another release, whatever it is labelled there. */
export function counterpart({ spec }: Stage, release: Release | undefined): Stage | undefined {
  return stageWithId(stageId(spec), release);
}

/** The label that the stage has now, or the last that it had. */
export function labelOf(
  { id, label }: Pick<GroupReader, 'id' | 'label'>,
  { identities }: StreamRecord,
): string {
  return identities?.find((stage) => stage.id === id)?.label ?? label;
}

/** The stage of the same release that writes this one's input. The first stage has none. */
export function upstreamOf(stage: Stage, release: Release, input = stage.spec.input): Stage | undefined {
  const destination = input?.group.destination;
  return release.stages.find(
    ({ spec: { output } }) => output?.link.owned && output.link.destination === destination,
  );
}

export function sameGroup(a: Group, b: Group): boolean {
  return a.destination === b.destination && a.name === b.name;
}

/** Whether the input is what a `--with` names, or carries its messages. */
export function isSecondInput({ spec }: Stage, input: InputSpec): boolean {
  return input === spec.secondInput || spec.repartitionsSecondInput === true;
}

export function groupsOf(release: Release | undefined): StageGroup[] {
  const upstream: string[] = [];
  return (release?.stages ?? []).flatMap((stage) => {
    const { label, repartitionsFor, repartitionsSecondInput } = stage.spec;
    if (!upstreamOf(stage, release!) && !repartitionsSecondInput) upstream.length = 0;
    const reader = { id: stageId(stage.spec), label, upstream: [...upstream], repartitionsFor };
    if (!repartitionsFor) upstream.push(reader.id);
    return inputsOf(stage.spec).map((input): StageGroup => {
      const entry = { ...reader, group: input.group, tap: input.tap };
      return isSecondInput(stage, input) ? { ...entry, upstream: [], second: true } : entry;
    });
  });
}

export function linksOf(release: Release | undefined): Link[] {
  return (release?.stages ?? []).flatMap(({ spec }) => spec.output?.link ?? []);
}

export function readerOf(group: Group, release: Release): Stage | undefined {
  return release.stages.find((stage) => inputIn(group, stage));
}

/** The input by which the stage reads in this group. */
export function inputIn(group: Group, stage: Stage | undefined): InputSpec | undefined {
  return stage && inputsOf(stage.spec).find((input) => sameGroup(input.group, group));
}

export function releasesOf({ intent }: StreamRecord): Release[] {
  return [
    intent.stopping?.release,
    intent.interim,
    intent.previous,
    intent.current,
    intent.next,
    intent.cleanup,
  ].filter((each) => each !== undefined);
}

/** The platform that the stream's instances are on. */
export function platformOf({ intent }: StreamRecord): string | undefined {
  return (intent.stopping?.release ?? intent.current ?? intent.cleanup)?.platform;
}

export function kafkaSinksOf(release: Release | undefined): Stage[] {
  return (release?.stages ?? []).filter(({ spec }) => spec.app.uri === 'builtin:sink/kafka');
}
