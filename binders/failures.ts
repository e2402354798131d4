/** The message itself is at fault, so it is dead-lettered at once. */
export class PermanentError extends Error {
  override readonly name = 'PermanentError';
}

/** A dependency is down. The stage retries without limit and holds the stream back meanwhile. */
export class UnavailableError extends Error {
  override readonly name = 'UnavailableError';
}
