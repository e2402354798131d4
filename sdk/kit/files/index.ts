// `millrace/kit/files`: reading files as messages, writing them durably, and paths that a message cannot abuse.
export {
  type Directory,
  type DirectoryOptions,
  directorySource,
  FileChangedError,
  type ListedFile,
} from './directory-source.ts';
export { appendDurably, writeDurably } from './durable-files.ts';
export { tryLockFile } from './file-lock.ts';
export { fileFilter, fileFilterOptions } from './file-filter.ts';
export {
  FIRST_LINE_HEADER,
  fileMessageOptions,
  JOINED_LINES_HEADER,
  markersNeedLines,
  sendFile,
  type SourceFile,
} from './file-messages.ts';
export { partsWithOneName } from './parts.ts';
export { resolveWithin, safePath, safeRelativePath } from './safe-path.ts';
