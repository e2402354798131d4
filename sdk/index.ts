// What an app's author sees. Built-in apps import this file, and users' apps import it as `millrace`.
export { describeError, DiagnosticError } from '../core/diagnostic.ts';
export { failureKind, PermanentError, UnavailableError } from '../core/errors.ts';
export { invalidOption } from '../core/invalid-option.ts';
export * from '../core/json/index.ts';
export type { Logger } from '../core/logger.ts';
export {
  type Headers,
  type HeaderValue,
  JSON_CONTENT_TYPE,
  Message,
  type MessageChanges,
} from '../core/message.ts';
export { option } from '../core/option.ts';
export { retry, sleep } from '../core/retry.ts';
export * from './define.ts';
export * from './event-time.ts';
export { messageCondition, messageExpression, messageText, messageTransform } from './expression.ts';
export * from './task.ts';
export type * from './workflow.ts';
