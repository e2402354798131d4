import { changeCommands } from '../streams/change.ts';
import { inspectCommands } from '../streams/inspect.ts';
import { rewindCommand } from '../streams/rewind.ts';
import { stopCommands } from '../streams/stop.ts';

export const commands = [...changeCommands, rewindCommand, ...inspectCommands, ...stopCommands];
