// Expressions beyond `messageExpression` and its kin in the SDK: on other roots, and with Java's types kept.
export {
  compileRootExpression,
  printNow,
  type RootExpression,
  toJson,
  toKey,
  toText,
} from '../../../dsl/expression/index.ts';
export {
  headersWithIdentity,
  messageKey,
  messagePrinter,
  messageTyped,
  messageUrl,
  withTypedPayload,
} from '../../expression.ts';
export { fieldSetter, messageEditor } from './edit.ts';
