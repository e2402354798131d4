import type { Deployer } from '../deploy/deployer.ts';
import type { Settings } from './settings.ts';

type Platform = Settings['platform'][number];

// Loaded on demand, so that a server pays only for the platforms that it offers.
const PLATFORMS: Record<Platform, (settings: Settings) => Promise<Deployer>> = {
  local: async ({ dataDir, stageHost, mavenRepository, mavenLocalRepository }) =>
    (await import('../deploy/local/deployer.ts')).createLocalDeployer({
      dataDir,
      host: stageHost,
      mavenRepository,
      mavenLocalRepository,
    }),
};

export function openPlatform(name: Platform, settings: Settings): Promise<Deployer> {
  return PLATFORMS[name](settings);
}
