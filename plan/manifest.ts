export type AppType = 'source' | 'processor' | 'sink' | 'task' | 'app';

/** What must hold of other options while an option has a value. */
export interface OptionRule {
  /** The values of the option that the rule is for. Without them, it is for all but its default. */
  when?: string[];
  /** One of these sets of options must be given. `*` is any value, and null an option that is not given. */
  needs?: Record<string, string | null>[];
  /** Another option, which this one may not exceed. */
  atMost?: string;
  remedy: string;
}

/** The JSON Schema of one option, with the keywords that the SDK adds. */
export interface OptionSchema {
  type?: 'string' | 'number' | 'integer' | 'boolean' | 'array' | 'object';
  description?: string;
  default?: unknown;
  enum?: (string | number)[];
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number;
  minLength?: number;
  items?: OptionSchema;
  /** The fields of a nested object, which are written `--name.<field>=value`. */
  properties?: Record<string, OptionSchema>;
  /** The values of a map, whose entries are written `--name.<key>=value`. */
  additionalProperties?: OptionSchema | boolean;
  /**
   * How the text is read. `duration` (`5s`, `PT5S`) becomes milliseconds and `size` (`16MB`) bytes. `pairs`
   * (`a=1 \n b=2`) becomes a map. `expression` stays text, and is checked as SpEL. So does `aggregation`, as
   * aggregate functions of SpEL. `zone` and `time-format` are checked as `timeReader` takes them.
   */
  syntax?: 'duration' | 'size' | 'pairs' | 'expression' | 'aggregation' | 'zone' | 'time-format';
  rules?: OptionRule[];
  /** Keys that a map may not have, since the app uses these names itself. */
  reserved?: string[];
  /** An `expression` that is evaluated on an object of the app's own, such as a group, and not on a message. */
  ownRoot?: boolean;
  /** The value, or each item of a list or key of a map, is a path to a field of the payload. An app's paths may not overlap. */
  fieldPath?: boolean;
  /** Further full names, such as `server.port`. The last part of each is a short name too. */
  names?: string[];
  /** Masked wherever it is shown. */
  secret?: boolean;
  /** A task's option that is a program, such as a command or SQL. Passed values are bound to it, never pasted in. */
  code?: boolean;
  /** A task's option that is a URL. Values passed into it are percent-encoded, unless the option named here is false. */
  encodedIf?: string;
  /**
   * An object that the planner fills in, and that users are not shown. If the stream's source and sink have the same
   * name, it gets those options of the other end that its fields name.
   */
  fromOtherEnd?: boolean;
}

/** The functions of a task's module that are told of its step, and of the whole run. */
export const CALLBACK_NAMES = [
  'onSuccess',
  'onFailure',
  'onRetry',
  'onRunSuccess',
  'onRunFailure',
  'onRunRetry',
] as const;
export type CallbackName = (typeof CALLBACK_NAMES)[number];

/**
 * The options of Spring's version of an app that this app lacks, by their full names. Users may write any ending
 * of a name, as with the app's own options. A name that ends in `.*` stands for everything below it.
 */
export interface SpringOptions {
  /** These only tune Spring or its client library. They are accepted with a warning. */
  ignored?: string[];
  /** Each is accepted only with the given value, which is how this app always behaves. */
  fixed?: Record<string, string>;
  /** These would change the results. Each is refused, with the given remedy. */
  refused?: Record<string, string>;
}

/** All that the server knows of an app without running it. */
export interface AppManifest {
  name: string;
  type: AppType;
  description: string;
  /** Older names that definitions still use. */
  aliases?: string[];
  /** An option's full name is `<prefix>.<kebab-case key>`. The first is current, the rest are older. */
  prefixes?: string[];
  /** Keyed by the camelCase name that the app reads. Absent when unknown: everything is passed through. */
  options?: { properties: Record<string, OptionSchema>; required?: string[] };
  /** What to do with those options of Spring's app that this one lacks. */
  springOptions?: SpringOptions;
  /** The app accepts connections. A `port` option, if it has one and it is set, fixes the port. */
  listens?: 'http' | 'tcp' | 'udp' | 'tcp+udp';
  /** The app keeps state, which the broker holds. An app that declares a `key` is stateful too. */
  stateful?: boolean;
  /**
   * For a processor with keyed state: the option whose expression gives each message's key, and the expression to
   * use while that option is not set. The planner partitions the stage's input by it.
   */
  key?: { option: string; default?: string };
  /** For a processor with a `key` and `eventTimeOptions`: it gets a clock that follows the times of its messages. */
  eventTime?: boolean;
  /** For a processor with a `key` and `secondInputOptions`: it also reads what `--with` names. */
  secondInput?: boolean;
  /** The state holds no messages, only what can be done without. It is discarded when the stage is dropped. */
  disposableState?: boolean;
  /**
   * A processor that gives the same outputs whenever it is given the same message, provided that its expressions
   * do. Before a partitioned link, any other processor has to commit its outputs before it sends them.
   */
  deterministic?: boolean;
  /**
   * A sink that stores the batch's marks together with its data, and so holds each message once. With `per-instance`,
   * each instance keeps marks of its own, so a message that comes again must reach the same instance. On a source:
   * what it reads again after a crash is recognised as a repeat.
   */
  exactlyOnce?: boolean | 'per-instance';
  /** Of several instances, only the first reads. The others stand idle. */
  singleReader?: {
    /** Sets of options, as users write them, that lift this. `*` is any value, and null an option that is not given. */
    unless: Record<string, string | null>[];
    /** The app also needs its input in order, so the same holds for the stages before it, up to a keyed link. */
    inOrder?: boolean;
    /** Tells the user how to let the instances share the work. */
    remedy: string;
  };
  /** A source whose messages must keep their order. Up to a keyed link, only the first instance of each later stage reads. */
  sendsInOrder?: boolean;
  /** The app has an `onDestroy`. */
  cleansUp?: boolean;
  /** The options that say where `onDestroy` works, as `name` or `map.key`. It also runs with their earlier values. */
  cleanupOptions?: string[];
  /** A Spring Cloud Stream app, which reads and writes only plain records. */
  foreign?: boolean;
  /** The major version of Spring Boot that the app was registered with. */
  bootVersion?: string;
  /** Stands in for a manifest that is still in its artifact, which is fetched when a plan needs it. */
  unread?: boolean;
  /** The stage is given the server's URL, and a credential that can only launch tasks. */
  launchesTasks?: boolean;
  /** The task is given the broker's settings. */
  usesBroker?: boolean;
  /** Those that a task's module has. */
  callbacks?: CallbackName[];
  /** A stream or task definition that shows the app at work. */
  example?: string;
}

/** Options as users wrote them, by the manifest's keys. Placeholders are still unresolved. */
export type RawOptions = Record<string, string | string[] | Record<string, string>>;
