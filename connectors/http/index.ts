// `millrace/connectors/http`: the HTTP client, and the decoding of compressed bodies for servers.
export { HttpClient, RetryLaterError, type HttpClientSettings, type HttpRequest } from './client.ts';
export { canDecodeContent, decodeContent } from './content-encoding.ts';
export { BodyTooLargeError, readBody, type HttpResponse } from './response.ts';
export { redactUrl, withoutCredentials } from './url.ts';
export { type OAuthClient, requestOAuthToken } from './oauth.ts';
