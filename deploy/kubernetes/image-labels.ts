// A cluster does not tell an image's labels, so they are read from its registry, by the OCI distribution API.
import * as z from 'zod';
import { isLoopback } from '../../client/local.ts';
import { credentialsFor, type RegistryCredentials, registryOf } from '../registry-credentials.ts';

const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const digest = z.string().regex(/^\w+:\w+$/);
const indexSchema = z.object({
  manifests: z.array(z.object({ digest, platform: z.object({ os: z.string() }).optional() })).optional(),
});
const manifestSchema = z.object({ config: z.object({ digest }) });
const configSchema = z.object({ config: z.object({ Labels: z.record(z.string(), z.string()).nullish() }) });
const tokenSchema = z.object({ token: z.string(), access_token: z.string() }).partial();

/** The URL of the image's repository, and its tag or digest. As with Docker, only loopback goes without TLS. */
export function locateImage(image: string): { repository: string; reference: string } {
  const registry = registryOf(image);
  const path = image.replace(/^([^/]*[.:][^/]*|localhost)\//, '');
  const [, name = '', tag = 'latest', pinned] = /^([^:@]*)(?::([^@]*))?(?:@(.*))?$/.exec(path) ?? [];
  const isHub = registry === 'docker.io';
  const scheme = isLoopback(registry.replace(/:\d+$/, '')) ? 'http' : 'https';
  const library = isHub && !name.includes('/') ? 'library/' : '';
  return {
    repository: `${scheme}://${isHub ? 'registry-1.docker.io' : registry}/v2/${library}${name}`,
    reference: pinned ?? tag,
  };
}

/** The `Authorization` that answers a registry's refusal. */
async function authorize(refusal: Response, login: RegistryCredentials | undefined, signal: AbortSignal) {
  const challenge = refusal.headers.get('www-authenticate') ?? '';
  const basic =
    login?.password && `Basic ${Buffer.from(`${login.username}:${login.password}`).toString('base64')}`;
  if (!/^bearer /i.test(challenge)) return basic;

  const fields = new URLSearchParams(
    [...challenge.matchAll(/(\w+)="([^"]*)"/g)].map(([, name = '', value = '']): [string, string] => [
      name,
      value,
    ]),
  );
  const realm = new URL(fields.get('realm') ?? '');
  if (realm.protocol !== 'https:' && realm.protocol !== new URL(refusal.url).protocol) return undefined;
  fields.delete('realm');
  let request: RequestInit = { headers: basic ? { authorization: basic } : {} };
  if (login?.identitytoken) {
    const grant = { grant_type: 'refresh_token', refresh_token: login.identitytoken, client_id: 'millrace' };
    request = { method: 'POST', body: new URLSearchParams([...fields, ...Object.entries(grant)]) };
  } else for (const [name, value] of fields) realm.searchParams.set(name, value);
  const granted = tokenSchema.parse(await (await fetch(realm, { ...request, signal })).json());
  return `Bearer ${granted.token ?? granted.access_token}`;
}

/** Undefined if the registry does not give the image, which may be on the nodes all the same. */
export async function labelsFromRegistry(
  image: string,
  signal: AbortSignal,
): Promise<Record<string, string> | undefined> {
  const { repository, reference } = locateImage(image);
  const login = await credentialsFor(image);
  const headers: Record<string, string> = { accept: MANIFEST_TYPES };

  async function read(path: string): Promise<unknown> {
    const ask = () => fetch(`${repository}/${path}`, { headers, signal });
    const first = await ask();
    if (first.status !== 401) return first.json();
    await first.body?.cancel();
    headers.authorization = (await authorize(first, login, signal)) ?? '';
    return (await ask()).json();
  }

  try {
    const top = await read(`manifests/${reference}`);
    const forLinux = indexSchema.parse(top).manifests?.find(({ platform }) => platform?.os === 'linux');
    const { config } = manifestSchema.parse(forLinux ? await read(`manifests/${forLinux.digest}`) : top);
    return configSchema.parse(await read(`blobs/${config.digest}`)).config.Labels ?? {};
  } catch {
    return undefined;
  }
}
