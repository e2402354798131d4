import { repeated } from '../command.ts';

export type FileOptions = { rest: string[]; file?: string[] };

export const FILES: [string, string] = [
  'files',
  'Pipeline files, or directories of them. "-" is standard input.',
];
export const FILE_OPTION = repeated('-f, --file <path>', 'The same, as a flag.');

export const filesOf = ({ file = [], rest }: FileOptions) => [...file, ...rest];
