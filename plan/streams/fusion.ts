// `deployer.<label>.fuse=true` runs a stage in the process of the stage before it.
import { isDeepStrictEqual } from 'node:util';
import type { Draft } from './draft.ts';
import { checking, refuse, type Setting } from '../setting.ts';
import type { StageSpec } from '../spec.ts';

function whyNot(
  spec: StageSpec,
  { app, mostInstances }: Draft,
  before: StageSpec | undefined,
  host: StageSpec | undefined,
  stages: StageSpec[],
) {
  const link = before?.output?.link;
  if (!before || !host || !link?.owned || link.destination !== spec.input?.group.destination)
    return 'no stage of this stream feeds it';
  if (before.app.foreign || !/^(builtin|file):/.test(app.uri) || spec.app.foreign)
    return 'only a built-in app or a module file can join a process, and only that of a Millrace app';
  if (app.manifest.listens || app.manifest.launchesTasks) return 'it needs a port or a credential of its own';
  if (stages.some(({ secondInput }) => secondInput?.group.destination === link.destination))
    return 'a --with reads its input too';
  if (link.keyed) return 'its input is partitioned';
  if (link.retentionMs) return 'its input has producer.retention, and so must pass the broker';
  if (spec.stateKey && mostInstances > 1) return 'its instances need their input partitioned by key';
  if (spec.count !== before.count) return `its count differs from that of "${before.label}"`;
  if (Object.keys(spec.deployer).length > 0 && !isDeepStrictEqual(spec.deployer, host.deployer))
    return `its deployer settings differ from those of "${host.label}"`;
  return undefined;
}

/** `deployer.*.fuse` skips the stages that cannot be fused. `deployer.<label>.fuse` refuses such a stage. */
export function fuse(
  stages: StageSpec[],
  drafts: Draft[],
  settingOf: (label: string) => Setting | undefined,
): void {
  for (const [index, spec] of stages.entries()) {
    const setting = settingOf(spec.label);
    if (!setting) continue;
    const before = stages[index - 1];
    const host = stages.find(({ label }) => label === (before?.host ?? before?.label));
    const obstacle = whyNot(spec, drafts[index]!, before, host, stages);
    if (!obstacle) {
      spec.host = host!.label;
      before!.output!.link.direct = true;
    } else if (setting.scope !== 'wildcard') {
      const remedy = 'Remove the property, or use deployer.*.fuse to fuse only what can be.';
      checking(setting, () => refuse('cannot-fuse', `"${spec.label}" cannot be fused: ${obstacle}.`, remedy));
    }
  }
}
