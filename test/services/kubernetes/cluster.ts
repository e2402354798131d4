// What the tests share: the project's manifests, and deployers that act as their service account.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { createKubernetesDeployer, type KubernetesOptions } from '../../../deploy/kubernetes/deployer.ts';
import type { DeployerFixture } from '../../contracts/deployer.ts';
import { PROJECT } from '../rigs/images.ts';
import { kubeconfig, kubectl } from '../rigs/kubernetes.ts';
import { run, temporaryDirectory } from '../rigs/process.ts';
import { MILLRACE_IMAGE, PROBE_IMAGE } from './images.ts';

export const uniqueName = (prefix: string) => `${prefix}-${randomBytes(4).toString('hex')}`;

export async function apply(namespace: string, ...objects: object[]): Promise<void> {
  const file = join(temporaryDirectory('objects'), 'objects.json');
  const items = objects.map((object) => ({ apiVersion: 'v1', ...object }));
  writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  await kubectl('apply', '-n', namespace, '-f', file);
}

export async function get(namespace: string, kinds: string, ...flags: string[]) {
  return JSON.parse(await kubectl('get', kinds, '-n', namespace, '-o', 'json', ...flags)).items;
}

/** Applies the manifests through a kustomization, as the manual does. */
export async function install(namespace: string, replicas = 1): Promise<void> {
  const directory = temporaryDirectory('install');
  const [newName, newTag] = MILLRACE_IMAGE.split(':');
  const kustomization = {
    namespace,
    resources: [relative(directory, join(PROJECT, 'deploy/kubernetes/install'))],
    images: [{ name: 'millrace', newName, newTag }],
    replicas: [{ name: 'millrace', count: replicas }],
  };
  writeFileSync(join(directory, 'kustomization.yaml'), JSON.stringify(kustomization));
  await kubectl('apply', '-k', directory);
}

/** Stands in for a storage class. Gives the volume's directory. */
export async function provideVolume(namespace: string, claim: string): Promise<string> {
  const path = temporaryDirectory('volume');
  await run('chown', ['1000:1000', path]);
  const spec = {
    capacity: { storage: '1Gi' },
    accessModes: ['ReadWriteOnce'],
    hostPath: { path },
    claimRef: { namespace, name: claim },
  };
  await apply(namespace, { kind: 'PersistentVolume', metadata: { name: uniqueName('volume') }, spec });
  return path;
}

export interface Account {
  namespace: string;
  kubeconfig: string;
}

/** A namespace with the manifests' Role and policy but no server, and a configuration for its service account. */
export async function createAccount(): Promise<Account> {
  const namespace = uniqueName('stages');
  await install(namespace, 0);
  const token = await kubectl('create', 'token', 'millrace', '-n', namespace);
  const file = join(temporaryDirectory('account'), 'kubeconfig');
  writeFileSync(file, kubeconfig(process.env.MILLRACE_TEST_CLUSTER_CA!, token.trim(), namespace));
  return { namespace, kubeconfig: file };
}

export function fixtureFor(account: Account, options: Partial<KubernetesOptions> = {}): DeployerFixture {
  const settings = {
    installation: uniqueName('test'),
    image: MILLRACE_IMAGE,
    kubeconfig: account.kubeconfig,
    ...options,
  };
  const open = () => createKubernetesDeployer(settings);
  return {
    open,
    probeUri: `docker:${PROBE_IMAGE}`,
    brokerUrl: 'amqp://broker',
    async stop() {
      const deployer = await open();
      await deployer.settle!('STREAM-1', []);
      await deployer.close();
    },
  };
}
