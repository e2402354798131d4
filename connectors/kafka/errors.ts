import { DiagnosticError } from '../../core/diagnostic.ts';

/** The error codes of Kafka's protocol that we act on. */
export const Code = {
  offsetOutOfRange: 1,
  unknownTopic: 3,
  leaderNotAvailable: 5,
  messageTooLarge: 10,
  coordinatorNotAvailable: 15,
  batchTooLarge: 18,
  illegalGeneration: 22,
  unknownMember: 25,
  rebalancing: 27,
  topicForbidden: 29,
  groupForbidden: 30,
  clusterForbidden: 31,
  invalidTimestamp: 32,
  invalidPartitions: 37,
  policyViolation: 44,
  invalidTransactionTimeout: 50,
  concurrentTransactions: 51,
  transactionalIdForbidden: 53,
  notAttempted: 55,
  fencedInstance: 82,
  invalidRecord: 87,
} as const;

/** These end once a rebalance is over, though the protocol does not call them retriable. */
const REBALANCE_CODES = new Set<number>([
  Code.illegalGeneration,
  Code.unknownMember,
  Code.rebalancing,
  Code.fencedInstance,
]);

export interface ProtocolFailure {
  code: number;
  message: string;
  /** The protocol's name for the code. */
  type?: string;
  retriable: boolean;
}

/** A broker answered with an error code. */
export class KafkaError extends Error {
  override readonly name = 'KafkaError';
  readonly code: number;
  readonly retriable: boolean;

  constructor(action: string, { code, message, type, retriable }: ProtocolFailure) {
    super(`Kafka could not ${action}: ${message}${type ? ` (${type})` : ''}`);
    this.code = code;
    // A negative code is an unexpected error in the broker, or one that is newer than kafkajs.
    this.retriable = retriable || code < 0 || REBALANCE_CODES.has(code);
  }
}

/** For a state that passes by itself, such as a leader election. */
export function notYet(action: string, message: string, code: number = Code.leaderNotAvailable): KafkaError {
  return new KafkaError(action, { code, message, retriable: true });
}

/** No broker answered. */
export class UnreachableError extends Error {
  override readonly name = 'UnreachableError';
}

export function closedError(): Error {
  return new Error('The connection to Kafka was closed.');
}

export function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof KafkaError && codes.includes(error.code);
}

/** For `catch`: turns the given codes into undefined, and throws any other error again. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

/** Whether waiting cannot help, so that someone must change a setting, a permission or an offset. */
export function isFatal(error: unknown): boolean {
  return error instanceof DiagnosticError || (error instanceof KafkaError && !error.retriable);
}
