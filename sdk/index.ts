export * as z from 'zod';
export { type Headers, type HeaderValue, Message, type MessageChanges } from '../binders/message.ts';
export * from './define.ts';
export { PermanentError, UnavailableError } from './errors.ts';
export { messageCondition, messageExpression, messageText } from './expression.ts';
export type { Logger } from './logger.ts';
export { option } from './option.ts';
export * from './task.ts';
