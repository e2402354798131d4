// Decides whether a jar or an image is given the task database.
import { parse as parseProperties } from 'dot-properties';
import { parseAllDocuments } from 'yaml';
import { type SchemaTarget, schemaTarget } from '../../../client/schemas/jobs.ts';
import { describeError, DiagnosticError } from '../../../core/diagnostic.ts';
import { UnavailableError } from '../../../core/errors.ts';
import { imageOf } from '../../../deploy/container.ts';
import { MISSING_IMAGE } from '../../../deploy/image-label.ts';
import type { StepSpec } from '../../../plan/tasks/spec.ts';
import type { ServerContext } from '../../context.ts';
import { isStandardSpringImage } from '../../registry/image.ts';
import { SPRING_LABEL } from '../../registry/spring-metadata.ts';
import { type Product, SET_UP_TASK_DATABASE, taskDatabaseOf } from './database.ts';

const BOOT_LABEL = 'org.springframework.boot.version';
const CONFIGURATION =
  /^(?:BOOT-INF|WEB-INF)\/classes\/(?:config\/)?application(?:-(.+))?\.(properties|ya?ml)$/;
const DRIVER_JARS: Record<Product, RegExp> = {
  postgresql: /^postgresql-\d/,
  mariadb: /^mariadb-java-client-/,
  mysql: /^mysql-connector-j/,
};
/** These match a setting in any of Spring's spellings, also within an argument or a JVM option. */
const NAMES_DATASOURCE = /spring[._]datasource[._](?:(?:hikari[._])?(?:jdbc[-_]?)?url|jndi[-_]?name)\b/i;
const IN_MEMORY = /=\s*jdbc:(?:h2|hsqldb|derby):mem/;
const NAMES_CONFIGURATION = /spring[._]config[._](?:additional[-_]?)?location/i;
const NAMES_PROFILES = /spring[._]profiles[._](?:active|include)/i;

interface Artifact {
  isTask: boolean;
  bootVersion?: string;
  /** The JDBC drivers in a jar. Those in an image are not known. */
  drivers?: Product[];
  /** A jar's packaged settings as `name=value`, with the profile that each is for. */
  settings: { text: string; profile?: string }[];
}

export interface SpringTask {
  target: SchemaTarget;
  usesTaskDatabase: boolean;
  drivers?: Product[];
  /** Why a Spring Cloud Task does not use it, and what to do. */
  warning?: string;
}

const flatten = (value: unknown, name = ''): string[] =>
  typeof value === 'object' && value !== null
    ? Object.entries(value).flatMap(([key, each]) => flatten(each, name ? `${name}.${key}` : key))
    : [`${name}=${String(value)}`];

function settingsIn(path: string, text: string): Artifact['settings'] {
  const [, ofFile, type] = CONFIGURATION.exec(path)!;
  const documents: unknown[] =
    type === 'properties'
      ? text.split(/^[#!]---$/m).map((part) => parseProperties(part))
      : parseAllDocuments(text).map((document): unknown => document.toJS());
  return documents.flatMap((document) => {
    const texts = flatten(document);
    const only = texts.map((each) =>
      /^spring\.(?:config\.activate\.on-?profile|profiles)=([\w-]+)$/i.exec(each),
    );
    return texts.map((each) => ({ text: each, profile: ofFile ?? only.find(Boolean)?.[1] }));
  });
}

async function readJar(uri: string, { settings, closing }: ServerContext): Promise<Artifact> {
  const { fetchJar } = await import('../../../deploy/artifacts/jar.ts');
  const { outlineOfJar } = await import('../../../deploy/artifacts/zip.ts');
  const { isOutage } = await import('../../../deploy/artifacts/http.ts');
  const jar = await fetchJar(uri, { settings, progress: () => {}, signal: closing }).catch(
    (cause: unknown) => {
      // A start is tried again after any error but a `DiagnosticError`.
      throw isOutage(cause) ? new UnavailableError(describeError(cause), { cause }) : cause;
    },
  );
  // Java also runs jars that are no valid zip file, such as one with a launch script in front.
  const { libraries = [], files = [] } =
    (await outlineOfJar(jar, CONFIGURATION).catch(() => undefined)) ?? {};
  const has = (pattern: RegExp) => libraries.some((name) => pattern.test(name));
  const bootVersion = libraries.map((name) => /^spring-boot-(\d+)\./.exec(name)?.[1]).find(Boolean);
  const drivers = (Object.keys(DRIVER_JARS) as Product[]).filter((driver) => has(DRIVER_JARS[driver]));
  return {
    isTask: has(/^spring-cloud-task-core-/),
    bootVersion,
    drivers: bootVersion === undefined ? undefined : drivers,
    settings: files.flatMap(({ path, text }) => settingsIn(path, text)),
  };
}

async function readImage(uri: string, platform: string, { platforms }: ServerContext): Promise<Artifact> {
  const labels = await platforms
    .get(platform)
    ?.imageLabels?.(imageOf(uri))
    .catch((error: unknown) => {
      // The platform reports this itself, and may be able to pull what the server cannot.
      if (error instanceof DiagnosticError && error.code === MISSING_IMAGE) return undefined;
      throw error;
    });
  const bootVersion = labels?.[BOOT_LABEL]?.split('.')[0];
  const isTask = Boolean(bootVersion ?? labels?.[SPRING_LABEL]) || isStandardSpringImage(uri);
  return { isTask, bootVersion, settings: [] };
}

/** A URL that the step is given always counts. What may hold one gives way to `step.task-database=true`. */
function bringsDatasource(step: StepSpec, packaged: Artifact['settings'], inherited: object): boolean {
  const given = [...flatten({ ...step.springProperties, ...step.deployer }), ...step.arguments];
  if (given.some((text) => NAMES_DATASOURCE.test(text))) return true;
  if (step.taskDatabase) return false;
  const outside = [...given, ...flatten(inherited)];
  const always = [...outside, ...packaged.flatMap(({ text, profile }) => (profile ? [] : text))];
  const profiles = always.filter((text) => NAMES_PROFILES.test(text)).flatMap((text) => text.split(/[^\w-]/));
  const active = packaged.filter(({ profile }) => profile && [...profiles, 'default'].includes(profile));
  return (
    outside.some((text) => NAMES_CONFIGURATION.test(text)) ||
    [...always, ...active.map(({ text }) => text)].some(
      (text) => NAMES_DATASOURCE.test(text) && !IN_MEMORY.test(text),
    )
  );
}

/** The step must have its secrets opened. A jar is downloaded unless it is cached. */
export async function inspectTask(
  step: StepSpec,
  platform: string,
  server: ServerContext,
): Promise<SpringTask> {
  const { type, name, version, uri } = step.app;
  const database = taskDatabaseOf(server.settings);
  const isImage = uri.startsWith('docker:');
  const artifact = isImage ? await readImage(uri, platform, server) : await readJar(uri, server);
  const registered = await server.registry.find(type, name, version);
  const { bootVersion = registered?.manifest.bootVersion, drivers } = artifact;
  const target = schemaTarget.safeParse(`boot${bootVersion}`).data ?? 'boot2';
  const without = (warning?: string) => ({ target, usesTaskDatabase: false, warning });
  const about = `Step "${step.label}" is a Spring task`;

  // Where the libraries cannot be seen, the registration tells.
  const isTask = artifact.isTask || (!drivers && Boolean(bootVersion ?? registered?.metadataUri));
  if (!(step.taskDatabase ?? isTask)) return without();
  const inherited = server.platforms.get(platform)?.type === 'local' ? process.env : {};
  if (bringsDatasource(step, artifact.settings, inherited)) {
    const remedy = `To use the task database, give it no URL, and set step.${step.label}.task-database=true.`;
    return without(
      database && `${about} with a datasource of its own, so its jobs are not listed. ${remedy}`,
    );
  }
  if (!database)
    return without(
      `${about}, and the server has no database to give it, so its jobs are not recorded. ${SET_UP_TASK_DATABASE}`,
    );
  const fitting = drivers?.filter((driver) => (driver === 'postgresql') === (database.kind === 'postgres'));
  if (fitting?.length === 0)
    return without(`${about} with no JDBC driver for the task database, so its jobs are not recorded.`);
  return { target, usesTaskDatabase: true, drivers: fitting };
}
