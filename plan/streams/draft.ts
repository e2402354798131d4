// Sorts one app's settings into its own options, its link settings and the rest, before its links are planned.
import { DiagnosticError } from '../../core/diagnostic.ts';
import type { Place } from '../../dsl/syntax/options.ts';
import type { Binding, Side } from '../spring/binding-rules.ts';
import {
  asBindingProperty,
  isOurs,
  mergeBindings,
  readBinding,
  type BindingProperty,
} from '../spring/bindings.ts';
import { OptionCollector } from '../options/check.ts';
import type { AppManifest, RawOptions } from '../manifest.ts';
import { describeApp, fullName, relax, unknownOption } from '../options/names.ts';
import type { AppProperties } from './properties.ts';
import { checking, pointingAt, refuse, type Setting } from '../setting.ts';
import type { ResolvedApp } from '../spec.ts';
import { choosesBroker, judgeSpringOption, tunesSpring, tuningWarning } from '../options/spring-names.ts';
import { readScalar } from '../options/values.ts';

export interface Draft extends Pick<AppProperties, 'count' | 'deployer'> {
  label: string;
  /** Its count, or a higher one that its links must be ready for, as when it is autoscaled. */
  mostInstances: number;
  app: ResolvedApp;
  place: Place;
  options: RawOptions;
  port?: number;
  input: Binding;
  /** Its `--with`, if the app has a second input. */
  secondInput?: Setting;
  output: Binding;
  /** Properties that are passed to a Spring app as they are. */
  passed: Record<string, string>;
  /** The wildcard properties that this app has no option for. */
  unused: Setting[];
  warnings: string[];
}

const SIDES: Record<string, Side[] | undefined> = {
  source: ['output'],
  processor: ['input', 'output'],
  sink: ['input'],
};

export function strayOption(manifest: AppManifest, name: string): DiagnosticError {
  if (!choosesBroker(name)) return unknownOption(manifest, name);
  return new DiagnosticError({
    code: 'unsupported-option',
    message: `--${name} would give an app a broker connection of its own.`,
    remedy: 'Remove it, and give the server --broker. To reach another broker, use the kafka or rabbit app.',
  });
}

class SettingSorter {
  readonly options: OptionCollector;
  readonly passed = new Map<string, string>();
  readonly unused: Setting[] = [];
  readonly warnings: string[] = [];
  readonly #app: ResolvedApp;
  readonly #bindings: { sides: Side[]; isDefault: boolean; binding: Binding }[] = [];
  port: Setting | undefined;

  constructor(app: ResolvedApp) {
    this.#app = app;
    this.options = new OptionCollector(app.manifest);
  }

  binding(side: Side): Binding {
    const given = this.#bindings.filter(({ sides }) => sides.includes(side));
    return mergeBindings(given.sort((a, b) => +b.isDefault - +a.isDefault).map(({ binding }) => binding));
  }

  sort(setting: Setting): void {
    const { manifest } = this.#app;
    const isServerPort = relax(setting.name) === 'server.port';
    const own = this.options.take(setting) ?? (isServerPort ? this.#takeAsPort(setting) : undefined);
    if (own) {
      const isPort = manifest.foreign
        ? fullName(manifest, own.key) === 'server.port'
        : manifest.listens && own.key === 'port';
      if (isPort) this.port = setting;
      return;
    }
    const takesServerPort =
      manifest.foreign || !manifest.options || (manifest.listens && !manifest.options.properties.port);
    const property = asBindingProperty(setting.name);
    if (isServerPort && takesServerPort) this.port = setting;
    else
      checking(setting, () => (property ? this.#sortBinding(property, setting) : this.#sortOther(setting)));
  }

  #takeAsPort(setting: Setting) {
    const { listens, foreign } = this.#app.manifest;
    return listens === 'http' && !foreign ? this.options.take({ ...setting, name: 'port' }) : undefined;
  }

  #sortBinding(property: BindingProperty, setting: Setting): void {
    const { foreign = false } = this.#app.manifest;
    // A sink has no link of its own, but may name destinations at run time.
    const capsNamed = this.#app.type === 'sink' && !foreign && relax(property.path) === 'maxbacklog';
    const sides = property.sides.filter((side) => capsNamed || SIDES[this.#app.type]?.includes(side));
    if (foreign && !isOurs(property)) this.passed.set(property.springName, setting.value);
    if (sides.length === 0) {
      if (foreign || setting.scope || property.isDefault) return;
      const message = `The ${describeApp(this.#app)} has no ${property.sides.join(' or ')}, so --${setting.name} cannot apply.`;
      refuse('unknown-option', message, 'Set it on the app at the other end of the link, or remove it.');
    }
    const binding = readBinding(property, setting, foreign);
    if (binding === 'tuning') this.#warn(setting, tuningWarning(setting));
    else this.#bindings.push({ sides, isDefault: property.isDefault, binding });
  }

  #sortOther(setting: Setting): void {
    const { manifest } = this.#app;
    const { name, value, scope } = setting;
    const verdict = judgeSpringOption(manifest, setting);
    if (verdict === 'honoured') return;
    if (verdict instanceof DiagnosticError && !scope) throw verdict;
    if (manifest.foreign && (!manifest.options || name.includes('.'))) this.passed.set(name, value);
    else if (verdict === 'ignored' || tunesSpring(name)) this.#warn(setting, tuningWarning(setting));
    else if (scope === 'server') return;
    else if (!manifest.options && !choosesBroker(name)) this.options.passThrough(setting);
    else if (scope) this.unused.push(setting);
    else throw strayOption(manifest, name);
  }

  /** Server-wide properties get no warning, since the user who deploys cannot change them. */
  #warn(setting: Setting, warning: string): void {
    if (setting.scope !== 'server') this.warnings.push(warning);
  }
}

function readPort(setting: Setting, isOption: boolean): number | undefined {
  // The app resolves a placeholder in its own option when it starts.
  if (isOption && setting.value.includes('${')) return undefined;
  const schema = { type: 'integer', minimum: 0, maximum: 65_535 } as const;
  return Number(checking(setting, () => readScalar(setting.name, schema, setting.value))) || undefined;
}

/** Senders expect an app such as `syslog` at its usual port. */
function defaultPort({ manifest }: ResolvedApp): number | undefined {
  const port = manifest.options?.properties.port?.default;
  return manifest.listens && !manifest.foreign && typeof port === 'number' && port > 0 ? port : undefined;
}

export function draftStage(
  label: string,
  app: ResolvedApp,
  place: Place,
  properties: AppProperties,
  countToExpect = 0,
): Draft {
  const sorter = new SettingSorter(app);
  for (const setting of properties.settings) sorter.sort(setting);
  const options = pointingAt(place.nameSpan, () => sorter.options.finish());
  return {
    label,
    app,
    place,
    options,
    port: sorter.port ? readPort(sorter.port, 'port' in options && !app.manifest.foreign) : defaultPort(app),
    count: properties.count,
    mostInstances: Math.max(properties.count, countToExpect),
    deployer: properties.deployer,
    input: sorter.binding('input'),
    secondInput: app.manifest.secondInput ? sorter.options.settingOf('with') : undefined,
    output: sorter.binding('output'),
    passed: Object.fromEntries(sorter.passed),
    unused: sorter.unused,
    warnings: sorter.warnings,
  };
}
