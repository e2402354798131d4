// One cluster serves all of these tests, as a machine can run only one. They mostly wait, so they run side by side.
import { beforeAll } from 'vitest';
import { deployerContract } from '../../contracts/deployer.ts';
import { conda } from '../rigs/install.ts';
import { startKubernetes } from '../rigs/kubernetes.ts';
import { inNamespace } from '../rigs/namespace.ts';
import { type Account, createAccount, fixtureFor } from './cluster.ts';
import { testImages } from './images.ts';
import { installedServerTests } from './installed-server.ts';
import { podTests } from './pods.ts';

async function open() {
  await conda('rabbitmq-server=4.2');
  return startKubernetes(await testImages());
}

function declare() {
  let account: Account;
  beforeAll(async () => void (account = await createAccount()));
  deployerContract('kubernetes', () => fixtureFor(account));
  podTests(() => account);
  installedServerTests();
}

inNamespace(import.meta.url, open, declare, ['pods', 'an installed server']);
