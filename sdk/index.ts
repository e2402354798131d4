/// <reference types="node" preserve="true" />
export * as z from 'zod';
export { type Headers, type HeaderValue, Message, type MessageChanges } from '../binders/message.ts';
export * from './define.ts';
export { PermanentError, UnavailableError } from './errors.ts';
export { messageCondition, messageExpression, messageText } from './expression.ts';
export type { Logger } from './logger.ts';
export { option } from './option.ts';
export * from './task.ts';
export { merge, zip } from './pipe/join.ts';
export { pipe, type Pipe, PipeError, type PipeSettings } from './pipe/pipe.ts';
export { configure, type PipeProcessor, type PipeSink, type PipeSource } from './pipe/steps.ts';
export type { RunReport } from './in-process/run.ts';
export type * from './workflow.ts';
