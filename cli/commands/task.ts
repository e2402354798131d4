import { definitionCommands } from '../tasks/definitions.ts';
import { executionCommands } from '../tasks/executions.ts';
import { launchCommands } from '../tasks/launch.ts';
import { scheduleCommands } from '../tasks/schedules.ts';

export const commands = [...definitionCommands, ...launchCommands, ...executionCommands, ...scheduleCommands];
