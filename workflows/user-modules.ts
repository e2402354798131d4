// Loads the files of users' transformers and quality rules.
import { resolve } from 'node:path';
import { suggest } from '../core/diagnostic.ts';
import { importUserModule } from '../runtime/modules/load.ts';
import { problem } from './problem.ts';

export class UserModules {
  readonly #loaded = new Map<string, Promise<Record<string, unknown>>>();

  async function<Found>(directory: string, file: string, name = 'default'): Promise<Found> {
    const path = resolve(directory, file);
    if (!this.#loaded.has(path)) this.#loaded.set(path, importUserModule(path));
    const exported = await this.#loaded.get(path)!;
    if (typeof exported[name] === 'function') return exported[name] as Found;
    throw problem(
      'unknown-function',
      `${path} exports no function "${name}".`,
      suggest(name, Object.keys(exported)),
    );
  }
}
