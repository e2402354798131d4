import { DiagnosticError } from '../../core/diagnostic.ts';
import { HttpClient, requestOAuthToken } from '../http/index.ts';
import { UnreachableError } from './errors.ts';
import type { OAuthLogin, Token } from './settings.ts';

export async function requestKafkaToken({ tokenUrl, username, password, scope }: OAuthLogin): Promise<Token> {
  const http = new HttpClient();
  try {
    return await requestOAuthToken(http, { tokenUrl, clientId: username, clientSecret: password, scope });
  } catch (error) {
    throw error instanceof DiagnosticError ? error : new UnreachableError((error as Error).message);
  } finally {
    await http.close();
  }
}
