// What each gesture on the canvas does to the streams. Options are carried along untouched, masks included.
import type { StreamAppNode } from '../../dsl/index.ts';
import { secondInputNames, withoutColon } from '../../plan/streams/second-input-names.ts';
import { type NamedStream, stageId } from '../graph/stream-graph.ts';
import { freeName } from './stream-text.ts';

const NO_INPUT = { from: null, fromOptions: undefined };
const NO_OUTPUT = { to: null, toOptions: undefined };

export class StreamDrawing {
  readonly streams: NamedStream[];
  readonly #existing: ReadonlySet<string>;

  /** Works on a copy of the streams. `existing` holds the names on the server, which no new stream may take. */
  constructor(streams: readonly NamedStream[], existing: ReadonlySet<string>) {
    this.streams = structuredClone([...streams]);
    this.#existing = existing;
  }

  find(id: string | null): { stream: NamedStream; app: StreamAppNode; index: number } | undefined {
    for (const stream of this.streams) {
      const index = stream.apps.findIndex(({ label }) => stageId(stream.name, label) === id);
      if (index >= 0) return { stream, app: stream.apps[index]!, index };
    }
    return undefined;
  }

  /** Adds the app as a stream of its own, which it stays until it is linked. Returns its id. */
  add(app: string): string {
    const name = this.#freeName('stream');
    this.streams.push({ name, from: null, to: null, apps: [{ name: app, label: app, options: {} }] });
    return stageId(name, app);
  }

  /** Whether nothing follows the stage yet. */
  isOpenEnd(id: string): boolean {
    const found = this.find(id);
    return found !== undefined && found.index === found.stream.apps.length - 1 && found.stream.to === null;
  }

  canLink(from: string, to: string): boolean {
    if (to.startsWith(':')) return this.isOpenEnd(from);
    const target = this.find(to);
    if (!target || target.index > 0 || target.stream.from !== null) return false;
    return !this.#upstreamOf(this.find(from)?.stream).has(target.stream);
  }

  /** A stage's first link joins two streams into one, and a further link is a tap. Returns the target's new id. */
  link(from: string, to: string): string {
    const [source, target] = [this.find(from), this.find(to)];
    if (!target) {
      if (source) source.stream.to = to.slice(1);
      return to;
    }
    const { stream: tail, app } = target;
    if (!source || !this.isOpenEnd(from)) {
      tail.from = source ? from : from.slice(1);
      const isUnnamed = /^stream(-\d+)?$/.test(tail.name) && !this.#existing.has(tail.name);
      if (source && isUnnamed) this.rename(tail, this.#freeName(`${source.stream.name}-tap`));
      return stageId(tail.name, app.label);
    }
    const head = source.stream;
    this.#keepingTaps(() => {
      for (const each of tail.apps) {
        each.label = freeName(each.label, (label) => head.apps.some((other) => other.label === label));
        head.apps.push(each);
      }
      Object.assign(head, { to: tail.to, toOptions: tail.toOptions, unbound: undefined });
      if (this.#existing.has(tail.name) && !this.#existing.has(head.name)) head.name = tail.name;
      this.streams.splice(this.streams.indexOf(tail), 1);
    });
    return stageId(head.name, app.label);
  }

  /** Moves a stage that has no links into the middle of a link. Returns its new id. */
  insert(id: string, { from, to }: { from: string; to: string }): string {
    const { stream: lone, app } = this.find(id)!;
    const target = this.find(to);
    const { stream } = target ?? this.find(from)!;
    this.#keepingTaps(() => {
      app.label = freeName(app.label, (label) => stream.apps.some((other) => other.label === label));
      stream.apps.splice(target?.index ?? stream.apps.length, 0, app);
      this.streams.splice(this.streams.indexOf(lone), 1);
    });
    return stageId(stream.name, app.label);
  }

  unlink(from: string, to: string): void {
    const target = this.find(to);
    if (!target) Object.assign(this.find(from)?.stream ?? {}, NO_OUTPUT);
    else if (target.index === 0) Object.assign(target.stream, NO_INPUT);
    else {
      const { stream, index } = target;
      this.#keepingTaps(() => {
        const rest = {
          ...stream,
          ...NO_INPUT,
          name: this.#freeName('stream'),
          apps: stream.apps.splice(index),
        };
        this.streams.splice(this.streams.indexOf(stream) + 1, 0, rest);
        Object.assign(stream, NO_OUTPUT);
      });
    }
  }

  unlinkSecondInput(id: string): void {
    delete this.find(id)?.app.options.with;
  }

  /** Removes a stage or a destination. A stage's neighbours are joined, and its taps lose their input. */
  remove(id: string): void {
    const found = this.find(id);
    const destination = found ? id : id.slice(1);
    for (const stream of this.streams) {
      if (stream.from === destination) Object.assign(stream, NO_INPUT);
      if (stream.to === destination) Object.assign(stream, NO_OUTPUT);
      for (const { label, from } of secondInputNames(stream))
        if (from === destination) this.unlinkSecondInput(stageId(stream.name, label));
    }
    found?.stream.apps.splice(found.index, 1);
    if (found?.stream.apps.length === 0) this.streams.splice(this.streams.indexOf(found.stream), 1);
  }

  rename(stream: NamedStream, name: string): void {
    this.#keepingTaps(() => (stream.name = name));
  }

  relabel(app: StreamAppNode, label: string): void {
    this.#keepingTaps(() => (app.label = label));
  }

  /** The streams, each after those that it taps. */
  inOrder(): NamedStream[] {
    return this.streams.toSorted((a, b) => this.#upstreamOf(a).size - this.#upstreamOf(b).size);
  }

  #upstreamOf(start: NamedStream | undefined): Set<NamedStream> {
    const found = new Set(start ? [start] : []);
    for (const stream of found) {
      for (const { from } of [stream, ...secondInputNames(stream)])
        found.add(this.find(from)?.stream ?? stream);
    }
    return found;
  }

  #freeName(base: string): string {
    return freeName(
      base,
      (name) => this.#existing.has(name) || this.streams.some((each) => each.name === name),
    );
  }

  /** Makes a change that gives stages another stream or label, and updates the taps that name them. */
  #keepingTaps(change: () => unknown): void {
    const ids = () =>
      this.streams.flatMap(({ name, apps }) => apps.map((app) => [app, stageId(name, app.label)] as const));
    const before = new Map(ids());
    change();
    const renamed = new Map(ids().map(([app, id]) => [before.get(app), id]));
    for (const stream of this.streams) {
      stream.from &&= renamed.get(stream.from) ?? stream.from;
      stream.to &&= renamed.get(stream.to) ?? stream.to;
      for (const { options } of stream.apps) {
        const now = options.with && renamed.get(withoutColon(options.with));
        if (now) options.with = now;
      }
    }
  }
}
