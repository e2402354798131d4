// Images in the format of `docker save`, made from this machine's files with no daemon and no registry.
import { createHash } from 'node:crypto';
import {
  createReadStream,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { FILES_DIR, STAGE_MAIN } from '../../../deploy/container.ts';
import { apt } from './install.ts';
import { removeDirectory, run, temporaryDirectory } from './process.ts';

export const PROJECT = fileURLToPath(new URL('../../..', import.meta.url));
const BUSYBOX = '/bin/busybox';
const PATH = 'PATH=/usr/local/bin:/usr/bin:/bin';

/** All paths are absolute. Directories are made as needed. */
export interface Layer {
  /** Files or directories of this machine, by their path in the image. */
  copies?: Record<string, string>;
  /** Executable, so that they can be scripts. */
  texts?: Record<string, string>;
  links?: Record<string, string>;
  /** Directories that anyone may write in. */
  shared?: string[];
}

export interface ImageRecipe {
  tag: string;
  layers: Layer[];
  /** As in an OCI configuration: `Env`, `Cmd`, `Entrypoint`, `User`, `Labels`. */
  config?: { Env?: string[]; [key: string]: unknown };
}

async function sha256(file: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  return hash.digest('hex');
}

async function writeLayer({ copies = {}, texts = {}, links = {}, shared = [] }: Layer, file: string) {
  const root = temporaryDirectory('layer');
  const place = (path: string) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  };
  for (const [path, text] of Object.entries(texts)) writeFileSync(place(path), text, { mode: 0o755 });
  for (const [path, target] of Object.entries(links)) symlinkSync(target, place(path));
  for (const path of shared) await run('mkdir', ['-m', '1777', place(path)]);
  for (const path of Object.keys(copies)) place(path);
  // Tar renames the copies as it reads them, which spares copying them first.
  const sources = Object.values(copies).map((source) => realpathSync(source));
  const literal = (text: string) => text.replace(/[.*[\\^$|]/g, '\\$&');
  const renames = Object.keys(copies).map(
    (path, at) => `--transform=s|^${literal(sources[at].slice(1))}\\(/\\?\\)|.${path}\\1|S`,
  );
  const fixed = [
    '--sort=name',
    '--mtime=@0',
    '--owner=0',
    '--group=0',
    '--numeric-owner',
    '--mode=a+rX',
    '--hard-dereference',
  ];
  const copied = sources.flatMap((source) => ['-C', '/', source.slice(1)]);
  await run('tar', ['-cf', file, ...fixed, ...renames, '-C', root, '.', ...copied]);
  removeDirectory(root);
}

/** Writes images into one archive, for `docker load` or `ctr images import`. They share the layers that are one object. */
export async function saveImages(file: string, recipes: ImageRecipe[]): Promise<void> {
  const directory = temporaryDirectory('image');
  const digests = new Map<Layer, string>();
  for (const layer of new Set(recipes.flatMap((recipe) => recipe.layers))) {
    await writeLayer(layer, join(directory, 'layer'));
    digests.set(layer, await sha256(join(directory, 'layer')));
    renameSync(join(directory, 'layer'), join(directory, `${digests.get(layer)}.tar`));
  }
  const manifest = recipes.map(({ tag, layers, config = {} }, at) => {
    const description = {
      architecture: process.arch === 'x64' ? 'amd64' : process.arch,
      os: 'linux',
      config: {
        ...config,
        Env: [...(config.Env?.some((each) => each.startsWith('PATH=')) ? [] : [PATH]), ...(config.Env ?? [])],
      },
      rootfs: { type: 'layers', diff_ids: layers.map((layer) => `sha256:${digests.get(layer)}`) },
      history: layers.map(() => ({ created_by: 'rig' })),
    };
    writeFileSync(join(directory, `${at}.json`), JSON.stringify(description));
    return {
      Config: `${at}.json`,
      RepoTags: [tag],
      Layers: layers.map((layer) => `${digests.get(layer)}.tar`),
    };
  });
  writeFileSync(join(directory, 'manifest.json'), JSON.stringify(manifest));
  const members = new Set(manifest.flatMap(({ Config, Layers }) => [Config, ...Layers]));
  await run('tar', ['-cf', file, '-C', directory, 'manifest.json', ...members]);
  removeDirectory(directory);
}

/** The shared libraries that programs need, as `Layer.copies`. */
async function librariesOf(...programs: string[]): Promise<Record<string, string>> {
  const paths = (await run('ldd', programs)).match(/\/\S+(?= \(0x)/g) ?? [];
  return Object.fromEntries(paths.map((path) => [path, path]));
}

/** What `node:slim` offers: the Node that runs the tests, a shell with its tools, and the user `node`. */
export async function nodeLayer(): Promise<Layer> {
  await apt(['busybox-static']);
  const tools = (await run(BUSYBOX, ['--list'])).split('\n').filter((tool) => tool && tool !== 'busybox');
  const libraries = await librariesOf(process.execPath);
  // Native packages ask for these by name, though the C library has taken them in.
  const libc = dirname(Object.keys(libraries).find((path) => path.endsWith('/libc.so.6'))!);
  for (const name of ['librt.so.1', 'libdl.so.2', 'libpthread.so.0'])
    libraries[join(libc, name)] = join(libc, name);
  return {
    copies: { '/usr/local/bin/node': process.execPath, [BUSYBOX]: BUSYBOX, ...libraries },
    links: {
      ...Object.fromEntries(tools.map((tool) => [`/bin/${tool}`, 'busybox'])),
      '/usr/bin/env': BUSYBOX,
    },
    texts: {
      '/etc/passwd': 'root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n',
      '/etc/group': 'root:x:0:\nnode:x:1000:\n',
    },
    shared: ['/tmp'],
  };
}

/** The installed packages of the lock file, by their path in the project. */
export function installedPackages(): [string, { version: string; name?: string; dev?: boolean }][] {
  const { packages } = JSON.parse(readFileSync(join(PROJECT, 'package-lock.json'), 'utf8'));
  return Object.entries<{ version: string }>(packages).filter(
    ([path]) => path && existsSync(join(PROJECT, path)),
  );
}

const STAGE_CONFIG = { User: '1000', WorkingDir: FILES_DIR };

/** Laid out as the Dockerfile's image is, from the current dist/, in seconds. `base` is a `nodeLayer`. */
export function millraceImage(tag: string, base: Layer): ImageRecipe {
  const packages = installedPackages().filter(([path, { dev }]) => !dev && !path.includes('/node_modules/'));
  const paths = ['package.json', 'dist', ...packages.map(([path]) => path)];
  const layer: Layer = {
    copies: Object.fromEntries(paths.map((path) => [`/opt/millrace/${path}`, join(PROJECT, path)])),
    texts: { '/usr/local/bin/millrace': '#!/bin/sh\nexec node /opt/millrace/dist/cli/main.js "$@"\n' },
    shared: [FILES_DIR, '/var/lib/millrace'],
  };
  const Env = ['MILLRACE_HOST=0.0.0.0', 'MILLRACE_DATA_DIR=/var/lib/millrace'];
  return {
    tag,
    layers: [base, layer],
    config: { ...STAGE_CONFIG, Env, Entrypoint: ['millrace'], Cmd: ['server'] },
  };
}

/** Has the deployer contract's probe in place of the stage runtime. Left to itself it sleeps, as a pause image does. */
export function probeImage(tag: string, base: Layer): ImageRecipe {
  const layer: Layer = {
    copies: { [STAGE_MAIN]: join(PROJECT, 'test/support/probe-stage.mjs') },
    texts: { '/opt/millrace/package.json': '{"type":"module"}' },
    shared: [FILES_DIR],
  };
  return { tag, layers: [base, layer], config: { ...STAGE_CONFIG, Cmd: ['sleep', '2147483647'] } };
}
