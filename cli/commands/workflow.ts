import { logCommands } from '../workflows/log.ts';
import { runCommand } from '../workflows/run.ts';
import { templateCommands } from '../workflows/templates.ts';

export const commands = [runCommand, ...logCommands, ...templateCommands];
