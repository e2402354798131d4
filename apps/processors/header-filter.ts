import * as z from 'zod';
import { defineProcessor, Message } from '../../sdk/index.ts';
import { headerFilter, wildcardMatcher } from '../../sdk/kit/messages/index.ts';

const ALWAYS_KEPT = new Set(['id', 'timestamp']);

export default defineProcessor({
  name: 'header-filter',
  description:
    'Removes headers. `id` and `timestamp` stay, and so does `contentType` unless it is named in full.',
  prefixes: ['header.filter'],
  deterministic: true,
  example: "http | header-filter --remove='http_*,user-agent' | log --expression=headers",
  options: z.object({
    remove: z.array(z.string()).default([]).describe('Names of headers, in which `*` stands for any text.'),
    deleteAll: z.boolean().default(false).describe('Remove them all.'),
  }),
  create({ remove, deleteAll }) {
    const matches = wildcardMatcher(deleteAll ? ['*'] : remove);
    // Without its content type, a payload of bytes would be taken for JSON.
    const stays = (name: string) =>
      name === 'contentType' ? !remove.includes(name) : ALWAYS_KEPT.has(name) || !matches(name);
    const filter = headerFilter(stays);
    return ({ source, headers, key, start, end }) => new Message(source, filter(headers), key, start, end);
  },
});
