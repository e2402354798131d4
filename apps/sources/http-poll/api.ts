// Fetches pages, with the credentials where they belong, and waits out an outage.
import {
  HttpClient,
  type HttpResponse,
  redactUrl,
  requestOAuthToken,
  withoutCredentials,
} from '../../../connectors/http/index.ts';
import {
  type AppContext,
  describeError,
  failureKind,
  type JsonValue,
  parseJson,
  PermanentError,
  retry,
  sleep,
  UnavailableError,
  VERBATIM,
} from '../../../sdk/index.ts';
import type { PollOptions } from './options.ts';

const BACKOFF = { initialDelayMs: 250, multiplier: 2, maxDelayMs: 60_000 };
/** A token is replaced early, so that none expires on its way. */
const USED_SHARE_OF_LIFETIME = 0.75;

export interface Answer {
  /** After any redirects. */
  url: URL;
  /** Undefined if it is empty. */
  body: JsonValue | undefined;
  link: string | undefined;
}

/** The API would refuse the same request again. */
export class Refusal extends PermanentError {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export class Api {
  /** The first page, without a user or a password, so that no URL made from it holds them. */
  readonly start: URL;
  readonly #options: PollOptions;
  readonly #context: AppContext;
  readonly #client: HttpClient;
  readonly #headers: Record<string, string> = { accept: 'application/json', 'accept-encoding': 'gzip' };
  #token: { value: string; renewAt: number } | undefined;

  constructor(options: PollOptions, context: AppContext) {
    this.#options = options;
    this.#context = context;
    this.#client = new HttpClient({ ca: options.ca, connectTimeoutMs: options.timeout });
    context.onClose(() => this.#client.close());
    const { url, headers } = withoutCredentials(options.url);
    this.start = url;
    Object.assign(this.#headers, headers);
    for (const [name, value] of Object.entries(options.headers)) this.#headers[name.toLowerCase()] = value;
  }

  async get(url: URL, signal: AbortSignal): Promise<Answer> {
    const { reportProblem, log } = this.#context;
    let hasFailed = false;
    const when = (error: unknown, failures: number) => {
      if (failureKind(error) !== 'unavailable') return false;
      if (failures === 1) log.warn(`${describeError(error)} Trying again.`);
      reportProblem(describeError(error));
      return (hasFailed = true);
    };
    const answer = await retry(() => this.#getOnce(url, signal), { when, backoff: BACKOFF, signal });
    if (hasFailed) reportProblem(undefined);
    return answer;
  }

  async #getOnce(url: URL, signal: AbortSignal): Promise<Answer> {
    let response = await this.#request(url, signal);
    // A token may be revoked before its time.
    if (response.status === 401 && this.#token && url.origin === this.start.origin) {
      response.discard();
      this.#token = undefined;
      response = await this.#request(url, signal);
    }
    const { status, retryAfterMs } = response;
    if (response.ok)
      return { url: response.url, body: await jsonOf(response), link: response.header('link') };
    const problem = `${redactUrl(url)} answered ${status}: ${(await response.excerpt()).trim() || 'no text'}.`;
    if (retryAfterMs) {
      this.#context.reportProblem(
        `${problem} It has asked for a pause of ${Math.ceil(retryAfterMs / 1000)} s.`,
      );
      await sleep(retryAfterMs, signal);
    }
    if (status >= 500 || status === 429 || status === 408) throw new UnavailableError(problem);
    const isElsewhere = response.url.origin !== this.start.origin;
    throw new Refusal(
      status,
      isElsewhere ? `${problem} Credentials are sent only to ${this.start.origin}.` : problem,
    );
  }

  /** An answer chooses the next URL, so nothing that the user gave goes to another origin. */
  async #request(url: URL, signal: AbortSignal): Promise<HttpResponse> {
    const isOwn = url.origin === this.start.origin;
    const headers: Record<string, string> = isOwn
      ? { ...this.#headers, ...(await this.#bearer()) }
      : { accept: 'application/json' };
    return this.#client.request({
      url,
      headers,
      signal,
      timeoutMs: this.#options.timeout,
      followRedirects: true,
    });
  }

  async #bearer(): Promise<Record<string, string> | undefined> {
    const { tokenUrl, clientId = '', clientSecret = '', scope, audience } = this.#options;
    if (!tokenUrl) return undefined;
    const now = Date.now();
    if (!this.#token || now >= this.#token.renewAt) {
      const { value, lifetimeMs } = await requestOAuthToken(this.#client, {
        tokenUrl,
        clientId,
        clientSecret,
        scope,
        audience,
      });
      this.#token = { value, renewAt: now + USED_SHARE_OF_LIFETIME * lifetimeMs };
    }
    return { authorization: `Bearer ${this.#token.value}` };
  }
}

async function jsonOf(response: HttpResponse): Promise<JsonValue | undefined> {
  const text = (await response.text()).trim();
  try {
    return text === '' ? undefined : parseJson(text, VERBATIM);
  } catch {
    throw new PermanentError(
      `${redactUrl(response.url)} did not answer with JSON, but with: ${text.slice(0, 100)}`,
    );
  }
}
