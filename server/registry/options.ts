import type { AppOption } from '../../client/schemas/apps.ts';
import type { AppManifest } from '../../plan/manifest.ts';

/** An app's options, as SCDF lists them. */
export function listOptions({ options, prefixes }: AppManifest): AppOption[] {
  return Object.entries(options?.properties ?? {}).map(([key, option]) => {
    const name = key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    return {
      id: option.names?.[0] ?? (prefixes?.[0] ? `${prefixes[0]}.${name}` : name),
      name,
      type: option.syntax ?? option.enum?.join(' | ') ?? option.type ?? 'string',
      description: option.description ?? '',
      defaultValue: option.default ?? null,
      required: options?.required?.includes(key) ?? false,
    };
  });
}
