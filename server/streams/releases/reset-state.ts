// Deletes a stage's state. The reconciler does the removal, so it finishes before any later deployment starts.
import { parseStream } from '../../../dsl/stream/parse.ts';
import { ApiError } from '../../errors.ts';
import type { StreamContext } from '../context.ts';
import { noState } from '../inspect/state.ts';
import { findStream, noSuchLabel } from '../lookup.ts';
import { cleanupOf } from './cleanup.ts';
import { waitForStop } from './commands.ts';
import { type Caller, commit } from './commit.ts';
import { NO_RESOURCES } from './intent.ts';
import { withReset } from './resets.ts';
import { mergeResources, ownerOfState } from './resources.ts';
import { stageWithId } from './topology.ts';
import { amend } from './transitions.ts';

export async function resetState(name: string, label: string, caller: Caller, context: StreamContext) {
  await commit(name, caller, context, async () => {
    const basis = await findStream(name, context);
    const { current, former, resources, purge = NO_RESOURCES } = basis.intent;
    const stages =
      basis.identities ?? parseStream(basis.definition).apps.map((app) => ({ ...app, id: app.label }));
    const stage = stages.find((each) => each.label === label);
    if (!stage)
      throw noSuchLabel(
        name,
        label,
        stages.map((each) => each.label),
      );
    if (current) {
      throw new ApiError(409, 'StreamDeployed', {
        message: `Stream "${name}" is deployed, and its state is in use.`,
        remedy: `Run \`millrace stream undeploy ${name}\` first.`,
      });
    }
    const isOwn = (state: string) => ownerOfState(state) === stage.id;
    const { bookkeeping = [] } = resources;
    const states = [...resources.states, ...bookkeeping].filter(isOwn);
    // A sink that stores marks has them beside its data. They stop counting once the number of resets has changed.
    const storesMarks = former && stageWithId(stage.id, former)?.spec.app.exactlyOnce;
    if (states.length === 0 && !storesMarks) throw noState(name, label);
    const record = amend(withReset(basis, [stage.id]), {
      ...cleanupOf(basis, [former], (id) => id === stage.id),
      purge: mergeResources(purge, { ...NO_RESOURCES, states }),
      resources: {
        ...resources,
        states: resources.states.filter((state) => !isOwn(state)),
        bookkeeping: bookkeeping.filter((state) => !isOwn(state)),
      },
    });
    return {
      basis,
      action: 'none',
      transition: { record },
      audits: ['UPDATE'],
      note: `The state of ${label} was reset`,
    };
  });
  await waitForStop([name], context);
}
