// Describes a container before it is created, from a workload or from a stopped container that it replaces.
import { posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { ContainerCreateOptions, MountSettings } from 'dockerode';
import { extract, pack } from 'tar-stream';
import { isLoopback } from '../../client/local.ts';
import { DiagnosticError } from '../../core/diagnostic.ts';
import {
  type ContainerPlan,
  FILES_DIR,
  LAUNCH_DIR,
  planContainer,
  STATE_DIR,
  WORK_DIR,
} from '../container.ts';
import type { Workload } from '../deployer.ts';
import { APPS_LABEL } from '../image-label.ts';
import { CONFINEMENT, DEFAULT_NETWORK, type Engine } from './engine.ts';
import { proxyOf } from './proxies.ts';
import { obtainImage, type PullOptions } from './images.ts';
import { type ContainerRecord, hostName, labelsOf, type OwnContainer, type PublishedPort } from './record.ts';
import { type ContainerSettings, containerSettings, mountOf } from './settings.ts';
import { BOOT_LABEL, withValuesInFile } from './spring-values.ts';

/** A volume of the container's own, with the launch and work directories. */
export const PRIVATE_DIR = posix.dirname(WORK_DIR);
const LOOPBACK = '127.0.0.1';
const PULL_ATTEMPTS = 5;

export interface Draft {
  record: ContainerRecord;
  /** Docker's options, apart from those that `createOptions` derives from the record. */
  options: ContainerCreateOptions;
  /** A tar archive of `PRIVATE_DIR`. Secrets travel in it, so that `docker inspect` does not show them. */
  archive: Buffer;
}

function archiveOf(files: ContainerPlan['files']): Promise<Buffer> {
  const archive = pack();
  const launch = posix.basename(LAUNCH_DIR);
  // Open to all within the container, since an image may run as any user.
  archive.entry({ name: posix.basename(WORK_DIR), type: 'directory', mode: 0o777 });
  archive.entry({ name: launch, type: 'directory', mode: 0o755 });
  for (const [name, text] of Object.entries(files))
    archive.entry({ name: `${launch}/${name}`, mode: 0o444 }, text);
  archive.finalize();
  return buffer(archive);
}

/** A proxy needs the Node of the app's image, and forwards only TCP. */
function isProxied({ id, app }: Workload, settings: ContainerSettings, host: string): boolean {
  if (id.kind !== 'stage' || app.foreign || (app.listens !== 'http' && app.listens !== 'tcp')) return false;
  // The `tcp` source records its senders' addresses, which a proxy hides. On loopback, Docker hides them anyway.
  return settings.proxy ?? (app.listens === 'http' || isLoopback(host));
}

function portsOf(
  workload: Workload,
  plan: ContainerPlan,
  settings: ContainerSettings,
  host: string,
): PublishedPort[] {
  const { id, port } = workload;
  const { app, debug } = plan.ports;
  const proxied = isProxied(workload, settings, host);
  const ports = settings.ports.map((each): PublishedPort => ({
    ...each,
    use: 'other',
    host,
    outside: each.outside + id.index,
  }));
  for (const protocol of plan.protocols) {
    if (app)
      ports.push({ use: 'app', protocol, inside: app, host, outside: port ?? 0, chosen: !port, proxied });
  }
  if (debug && settings.debugPort) {
    ports.push({
      use: 'debug',
      protocol: 'tcp',
      inside: debug,
      host: LOOPBACK,
      outside: settings.debugPort + id.index,
    });
  }
  return ports;
}

function mountsOf({ app }: Workload, { mounts }: ContainerSettings, { volume }: Engine): MountSettings[] {
  // The file apps use the temporary directory by default, and what they write must outlive the container.
  const shared = (app.foreign ? [FILES_DIR] : [FILES_DIR, '/tmp']).filter(
    (path) => !mounts.some(({ Target }) => Target === path),
  );
  return [...shared.map((path) => mountOf(volume, path)), ...mounts, mountOf('', PRIVATE_DIR)];
}

export async function draftOf(engine: Engine, workload: Workload, pull: PullOptions): Promise<Draft> {
  const { id, app } = workload;
  const settings = containerSettings(workload.properties, engine.allowedMounts);
  const plan = await planContainer(workload, settings, engine.image);
  const labels = await obtainImage(engine, plan.image, {
    ...pull,
    always: settings.alwaysPull,
    attempts: PULL_ATTEMPTS,
  });
  if (app.foreign && labels[APPS_LABEL]) {
    throw new DiagnosticError({
      code: 'unread-image',
      message: `${plan.image} holds a Millrace app, but could not be read when "${app.name}" was registered.`,
      remedy: 'Register it again, replacing that version, then deploy again.',
    });
  }
  const { environment, files } = app.foreign && labels[BOOT_LABEL] ? withValuesInFile(plan) : plan;
  const memory = settings.memoryMiB && settings.memoryMiB * 1024 ** 2;
  const options: ContainerCreateOptions = {
    Image: plan.image,
    Entrypoint: plan.command,
    Cmd: plan.arguments.length > 0 ? plan.arguments : undefined,
    Env: Object.entries(environment).map((pair) => pair.join('=')),
    User: settings.user,
    HostConfig: {
      ...CONFINEMENT,
      // Docker's own restarts back off, and go on while no server runs.
      RestartPolicy: { Name: id.kind === 'stage' ? 'unless-stopped' : 'no' },
      Memory: memory,
      MemorySwap: memory,
      NanoCpus: settings.cpus && Math.round(settings.cpus * 1e9),
      Mounts: mountsOf(workload, settings, engine),
      // A file written outside a volume would be lost with the container. So the write fails instead.
      ReadonlyRootfs: settings.readOnly ?? !app.foreign,

      ExtraHosts: ['host.docker.internal:host-gateway'],
    },
  };
  const record: ContainerRecord = {
    id,
    ports: portsOf(workload, plan, settings, engine.host),
    awaitsPorts: false,
    controlPort: id.kind === 'stage' ? plan.ports.control : undefined,
    scheme: app.listens?.split('+')[0] ?? 'http',
  };
  return { record, options, archive: await archiveOf(files) };
}

/** The archive of `PRIVATE_DIR` without the copy of the state, which may be larger than the server's memory. */
export async function withoutState(archive: NodeJS.ReadableStream): Promise<Buffer> {
  const [entries, kept] = [extract(), pack()];
  archive.on('error', (error: Error) => entries.destroy(error)).pipe(entries);
  for await (const entry of entries) {
    const isState = `${posix.join(PRIVATE_DIR, entry.header.name)}/`.startsWith(`${STATE_DIR}/`);
    if (isState) entry.resume();
    else kept.entry(entry.header, await buffer(entry));
  }
  kept.finalize();
  return buffer(kept);
}

/** A draft with the same image and files as a stopped container. */
export async function draftFromContainer({ docker }: Engine, { info, record }: OwnContainer): Promise<Draft> {
  const container = docker.getContainer(info.Id);
  const { Config, HostConfig, Image } = await container.inspect();
  const { Entrypoint, Cmd, Env, User } = Config;
  const isSameImage =
    (
      await docker
        .getImage(Config.Image)
        .inspect()
        .catch(() => {})
    )?.Id === Image;
  const archive = await withoutState(await container.getArchive({ path: `${PRIVATE_DIR}/.` }));
  return {
    record,
    archive,
    options: { Image: isSameImage ? Config.Image : Image, Entrypoint, Cmd, Env, User, HostConfig },
  };
}

export function createOptions(engine: Engine, { record, options }: Draft): ContainerCreateOptions {
  const { id, ports, awaitsPorts, controlPort } = record;
  const { network } = engine;
  const PortBindings: Record<string, { HostIp: string; HostPort: string }[]> = {};
  for (const { inside, protocol, host, outside } of awaitsPorts
    ? []
    : ports.filter(({ proxied }) => !proxied)) {
    (PortBindings[`${inside}/${protocol}`] ??= []).push({ HostIp: host, HostPort: `${outside}` });
  }
  if (controlPort && !engine.isOnNetwork)
    PortBindings[`${controlPort}/tcp`] = [{ HostIp: LOOPBACK, HostPort: '' }];
  const Aliases =
    awaitsPorts || network === DEFAULT_NETWORK
      ? undefined
      : [proxyOf(engine, record)?.target ?? hostName(id)];
  return {
    ...options,
    Labels: labelsOf(engine, record),
    ExposedPorts: Object.fromEntries(Object.keys(PortBindings).map((port) => [port, {}])),
    HostConfig: { ...options.HostConfig, NetworkMode: network, PortBindings },
    NetworkingConfig: { EndpointsConfig: { [network]: { Aliases } } },
  };
}
