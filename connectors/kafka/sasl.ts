import type { SASLOptions } from 'kafkajs';
import { DiagnosticError } from '../../core/diagnostic.ts';
import type { IamLogin, Login, OAuthLogin, Token } from './settings.ts';

/** A token is replaced early, so that a new connection does not get one that is about to expire. */
const USED_SHARE_OF_LIFETIME = 0.75;
/** kafkajs logs in again 10 s before a token expires, and must then get a newer one. */
const MIN_TIME_LEFT_MS = 15_000;

const tokens = new WeakMap<Login, { value: Promise<string>; renewAt: number }>();

async function requestToken(login: OAuthLogin | IamLogin): Promise<Token> {
  return login.mechanism === 'oauthbearer'
    ? (await import('./oauth-token.ts')).requestKafkaToken(login)
    : (await import('./iam-token.ts')).signIamToken(login);
}

/** All the connections of a client share one token. */
function currentToken(login: OAuthLogin | IamLogin): Promise<string> {
  const cached = tokens.get(login);
  if (cached && Date.now() < cached.renewAt) return cached.value;
  const requestedAt = Date.now();
  const entry = {
    renewAt: Infinity,
    value: requestToken(login).then(({ value, lifetimeMs }) => {
      entry.renewAt =
        requestedAt + Math.min(USED_SHARE_OF_LIFETIME * lifetimeMs, lifetimeMs - MIN_TIME_LEFT_MS);
      return value;
    }),
  };
  entry.value.catch(() => tokens.delete(login));
  tokens.set(login, entry);
  return entry.value;
}

/** A new object for each client, since kafkajs writes to it. MSK takes its signed token through OAUTHBEARER. */
export function saslOptions(login: Login): SASLOptions {
  if (login.mechanism !== 'oauthbearer' && login.mechanism !== 'aws-msk-iam') return { ...login };
  const extensions = login.mechanism === 'oauthbearer' ? login.extensions : {};
  return {
    mechanism: 'oauthbearer',
    oauthBearerProvider: async () => ({ value: await currentToken(login), extensions }),
  };
}

/** Also forgets the token, so that the next attempt gets a new one. */
export function loginRefused(login: Login, broker: string, cause: string): DiagnosticError {
  tokens.delete(login);
  const isIam = login.mechanism === 'aws-msk-iam';
  const toCheck = isIam
    ? `that the IAM policy allows kafka-cluster:Connect, the region (now ${login.region})`
    : login.mechanism === 'oauthbearer'
      ? "that the broker accepts the token's issuer, audience and scope,"
      : 'the user, the password';
  return new DiagnosticError({
    code: 'broker-login',
    message: `Kafka at ${broker} refused the login${isIam ? '' : ` of "${login.username}"`}: ${cause}.`,
    remedy: `Check ${toCheck} and the SASL mechanism (now ${login.mechanism}).`,
  });
}
