// An index of which streams read and write each destination. The planner and the reconciler both ask it.
import type { Group, Link } from '../../core/link.ts';
import { parseStream, type StreamDefinition } from '../../dsl/stream/parse.ts';
import { typeAt } from '../catalog.ts';
import { type InputSpec, inputsOf, type StageSpec, type StreamPlan } from '../spec.ts';
import { secondInputNames } from './second-input-names.ts';

/** What one stream contributes to the index. */
export interface KnownStream {
  name: string;
  /** The latest, even if its update has not taken over yet. Absent for a destroyed stream. */
  definition?: string;
  /** The name of each link that does not follow its stage's label, by that label. */
  aliases?: ReadonlyMap<string, string>;
  /** Set while it is deployed. It includes the stages that write the new links of an update under way. */
  plan?: StreamPlan;
  /** Stages that are not in `plan` but may be running, because they are starting or stopping. */
  changing?: StageSpec[];
  /** Its groups on the broker. Those of an undeployed stream stay there, with their backlog. */
  groups?: Group[];
  /** Its own links on the broker. */
  links?: string[];
  /** The destinations on which an update is changing the partitions of its group. */
  repartitioning?: string[];
}

/** A stage of another stream at one end of a destination. */
export interface Neighbour {
  stream: string;
  app: Pick<StageSpec['app'], 'type' | 'name'>;
  /** The group that a reader reads in. */
  group?: string;
  /** Set while its stream is deployed. */
  spec?: StageSpec;
  /** The input by which a deployed reader reads it. */
  input?: InputSpec;
}

type Entry = KnownStream & { parsed?: StreamDefinition };

const secondInputsOf = ({ parsed }: Entry) => (parsed ? secondInputNames(parsed) : []);

const stagesOf = ({ plan, changing = [] }: KnownStream) => [...(plan?.stages ?? []), ...changing];

const linksTo = (destination: string, stream: KnownStream): Link[] =>
  stagesOf(stream).flatMap(({ output }) => (output?.link.destination === destination ? output.link : []));

const groupsOn = (destination: string, { groups = [] }: KnownStream) =>
  groups.filter((group) => group.destination === destination);

/**
 * What the index can list for a destination. The narrower lists keep planning linear when thousands of streams
 * share one destination.
 */
type Role = 'any' | 'writer' | 'deployed' | `group ${string}`;

const keyOf = (role: Role, destination: string) => `${role}\n${destination}`;

function keysOf(entry: Entry): string[] {
  const { name, parsed, plan, groups = [] } = entry;
  const keys = (destination: string | null | undefined, ...roles: Role[]) =>
    destination ? ['any' as const, ...roles].map((role) => keyOf(role, destination)) : [];
  const deployed: Role[] = plan ? ['deployed'] : [];
  return [
    ...keys(parsed?.from, `group ${parsed?.fromOptions?.group ?? name}`),
    ...keys(parsed?.to, 'writer'),
    ...secondInputsOf(entry).flatMap(({ from }) => keys(from)),
    ...stagesOf(entry).flatMap((spec) => [
      ...inputsOf(spec).flatMap(({ group }) => keys(group.destination, `group ${group.name}`, ...deployed)),
      ...keys(spec.output?.link.destination, 'writer', ...deployed),
    ]),
    ...groups.flatMap((group) => keys(group.destination, `group ${group.name}`)),
  ];
}

function appAt(stream: StreamDefinition, index: number): Neighbour['app'] {
  return { type: typeAt(stream, index), name: stream.apps[index]!.name };
}

/** The labels of the apps that write to a link of the stream's own. */
export const linkLabels = ({ apps, unbound }: StreamDefinition) =>
  unbound ? [] : apps.slice(0, -1).map(({ label }) => label);

/** The two parts of a name of the form `stream.label`. */
export function splitLink(destination: string): [stream: string, label: string] | undefined {
  const [, stream, label] = /^([^.]+)\.([^.]+)$/.exec(destination) ?? [];
  return stream && label ? [stream, label] : undefined;
}

/** A method that takes `except` leaves out the stream of that name, which is usually the one that asks. */
export class Neighbours {
  readonly #streams = new Map<string, Entry>();
  readonly #users = new Map<string, Set<Entry>>();
  #base: Neighbours | undefined;
  #namedGroups: Group[] | undefined;

  constructor(streams: Iterable<KnownStream> = []) {
    for (const stream of streams) this.set(stream);
  }

  /** Adds the stream, in place of any other of its name. */
  set(stream: KnownStream): void {
    const { name, definition } = stream;
    const before = this.#entry(name);
    const parse = () => (definition === undefined ? undefined : parseStream(definition));
    const parsed = definition === before?.definition ? before?.parsed : parse();
    this.delete(name);
    this.#namedGroups = undefined;
    const entry = { ...stream, parsed };
    this.#streams.set(name, entry);
    for (const key of keysOf(entry)) this.#users.set(key, (this.#users.get(key) ?? new Set()).add(entry));
  }

  delete(name: string): void {
    const entry = this.#streams.get(name);
    if (!entry) return;
    this.#streams.delete(name);
    this.#namedGroups = undefined;
    for (const key of keysOf(entry)) {
      const users = this.#users.get(key);
      if (users?.delete(entry) && users.size === 0) this.#users.delete(key);
    }
  }

  /** An index in which streams that are not stored yet can be set. All others are looked up in this one. */
  overlay(): Neighbours {
    const overlay = new Neighbours();
    overlay.#base = this;
    return overlay;
  }

  definitionOf(name: string): StreamDefinition | undefined {
    return this.#entry(name)?.parsed;
  }

  planOf(name: string): StreamPlan | undefined {
    return this.#entry(name)?.plan;
  }

  /** The broker's name for a destination in a definition. A renamed stage's link keeps the name that it had. */
  resolve(written: string): string {
    const [name = '', label = ''] = splitLink(written) ?? [];
    const link = this.#entry(name)?.aliases?.get(label);
    return link === undefined ? written : `${name}.${link}`;
  }

  /** The stream whose own link this destination is. */
  owner(destination: string, except: string): string | undefined {
    const [name = except] = splitLink(destination) ?? [];
    const stream = name === except ? undefined : this.definitionOf(name);
    const writesIt = (label: string) => this.resolve(`${name}.${label}`) === destination;
    return stream && linkLabels(stream).some(writesIt) ? name : undefined;
  }

  /** The streams whose definition has this name at either end, or in a `--with`. */
  mentioning(written: string): string[] {
    const users = this.#usersOf(keyOf('any', written));
    return users
      .filter((entry) =>
        [entry.parsed?.from, entry.parsed?.to, ...secondInputsOf(entry).map(({ from }) => from)].includes(
          written,
        ),
      )
      .map(({ name }) => name);
  }

  /** The stages that read the destination, or will once their stream is deployed. */
  readers(destination: string, except: string, only?: Exclude<Role, 'writer'>): Neighbour[] {
    return this.#using(destination, except, only).flatMap(({ name: stream, plan, parsed }): Neighbour[] => {
      if (plan) {
        return plan.stages.flatMap((spec) =>
          inputsOf(spec)
            .filter(({ group }) => group.destination === destination)
            .map((input) => ({ stream, app: spec.app, group: input.group.name, spec, input })),
        );
      }
      if (!parsed) return [];
      const isRead = (from: string | null) => from !== null && this.resolve(from) === destination;
      const seconds = secondInputNames(parsed)
        .filter(({ from }) => isRead(from))
        .map(({ label }) => ({
          stream,
          app: appAt(
            parsed,
            parsed.apps.findIndex((app) => app.label === label),
          ),
        }));
      if (!isRead(parsed.from)) return seconds;
      return [{ stream, app: appAt(parsed, 0), group: parsed.fromOptions?.group ?? stream }, ...seconds];
    });
  }

  /** The stages that write to the destination, or will once their stream is deployed. */
  writers(destination: string, except: string, only?: 'deployed'): Neighbour[] {
    return this.#using(destination, except, only ?? 'writer').flatMap(
      ({ name: stream, plan, parsed }): Neighbour[] => {
        if (plan) {
          const specs = plan.stages.filter(({ output }) => output?.link.destination === destination);
          return specs.map((spec) => ({ stream, app: spec.app, spec }));
        }
        if (!parsed?.to || this.resolve(parsed.to) !== destination) return [];
        return [{ stream, app: appAt(parsed, parsed.apps.length - 1) }];
      },
    );
  }

  /** The destination's groups on the broker. They are sorted, so that equal sets compare as equal. */
  groupsOn(destination: string): Group[] {
    const groups = this.#using(destination).flatMap((stream) => groupsOn(destination, stream));
    const byName = new Map(groups.map((group) => [group.name, group]));
    return [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** The groups on all destinations that are no stream's own link, in a fixed order. Not for an overlay. */
  namedGroups(): Group[] {
    if (this.#namedGroups) return this.#namedGroups;
    const all = [...this.#streams.values()].flatMap(({ groups = [] }) => groups);
    const named = [...new Set(all.map(({ destination }) => destination))].filter(
      (destination) => !this.#using(destination).some((stream) => stream.links?.includes(destination)),
    );
    return (this.#namedGroups = named.sort().flatMap((destination) => this.groupsOn(destination)));
  }

  /** The streams that have a group on the destination. */
  subscribers(destination: string, except: string): string[] {
    const streams = this.#using(destination, except);
    return streams.filter((stream) => groupsOn(destination, stream).length > 0).map(({ name }) => name);
  }

  /** Whether another stream reads in the same group, as `--group` allows. */
  isShared({ destination, name }: Group, except: string): boolean {
    const groups = this.#using(destination, except, `group ${name}`).flatMap((stream) =>
      groupsOn(destination, stream),
    );
    return groups.some((group) => group.name === name);
  }

  /** The streams with a stage that may be writing to the destination now. */
  producers(destination: string): string[] {
    const streams = this.#using(destination, undefined, 'writer');
    return streams.filter((stream) => linksTo(destination, stream).length > 0).map(({ name }) => name);
  }

  carriesProgress(destination: string): boolean {
    const stages = this.#using(destination, undefined, 'writer').flatMap(stagesOf);
    return stages.some(({ output }) => output?.progress && output.link.destination === destination);
  }

  isBeingRepartitioned(destination: string, except: string): boolean {
    return this.#using(destination, except).some(({ repartitioning }) =>
      repartitioning?.includes(destination),
    );
  }

  hasForeignReader(destination: string, except: string): boolean {
    const stages = this.#using(destination, except).flatMap(stagesOf);
    return stages.some(({ app, input }) => app.foreign && input?.group.destination === destination);
  }

  /** A stream that bypasses the broker on this link or, if the reader is foreign, writes packed records to it. */
  unreadableProducer(destination: string, except: string, isForeignReader: boolean): string | undefined {
    const isUnreadable = ({ direct, wire }: Link) => direct || (isForeignReader && wire === 'packed');
    const streams = this.#using(destination, except);
    return streams.find((stream) => linksTo(destination, stream).some(isUnreadable))?.name;
  }

  #entry(name: string): Entry | undefined {
    return this.#streams.get(name) ?? (this.#base && this.#base.#entry(name));
  }

  #usersOf(key: string): Entry[] {
    const inherited = this.#base ? this.#base.#usersOf(key) : [];
    return [...inherited.filter(({ name }) => !this.#streams.has(name)), ...(this.#users.get(key) ?? [])];
  }

  /** By name, so that a plan does not depend on the order in which the streams were last changed. */
  #using(destination: string, except?: string, role: Role = 'any'): Entry[] {
    const [owner = '', link] = splitLink(destination) ?? [];
    const [label] = [...(this.#entry(owner)?.aliases ?? [])].find(([, each]) => each === link) ?? [];
    const spellings = label === undefined ? [destination] : [destination, `${owner}.${label}`];
    const users = new Set(spellings.flatMap((spelling) => this.#usersOf(keyOf(role, spelling))));
    return [...users].filter(({ name }) => name !== except).sort((a, b) => (a.name < b.name ? -1 : 1));
  }
}
