import { defaultLogUrl } from '../../workflows/log/reader.ts';
import type { Settings } from '../settings.ts';

/** Tells the built-in workflow task where the API reads its log. A container cannot share a SQLite file. */
export function workflowDefaults(uri: string, platform: string, settings: Settings): Record<string, string> {
  const log = settings.workflowLog ?? defaultLogUrl(settings.dataDir);
  const isReachable = platform === 'local' || !log.startsWith('sqlite:');
  return uri === 'builtin:task/workflow' && isReachable ? { log } : {};
}
