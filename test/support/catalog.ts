// A small catalog with one app of each kind that the planner tells apart.
const text = { type: 'string' };
const expression = { type: 'string', syntax: 'expression' };

const app = (type, name, properties, more = {}, required = []) => ({
  name,
  type,
  version: '1.0',
  uri: `builtin:${type}/${name}`,
  manifest: {
    name,
    type,
    description: `The ${name} app.`,
    options: properties && { properties, required },
    ...more,
  },
});

const transform = app(
  'processor',
  'transform',
  { expression },
  { prefixes: ['spel.function', 'transformer'], aliases: ['map'] },
);
const apps = [
  app(
    'source',
    'http',
    { port: { type: 'integer', names: ['server.port'] }, pathPattern: text },
    { listens: 'http' },
  ),
  app('source', 'time', { fixedDelay: { type: 'number', syntax: 'duration' } }),
  transform,
  { ...transform, version: '2.0' },
  app('processor', 'bridge', {}),
  app('processor', 'enrich', {
    headers: { type: 'object', syntax: 'pairs', additionalProperties: expression },
  }),
  app('processor', 'aggregate', { release: { ...expression, ownRoot: true } }),
  app('sink', 'log', { level: { type: 'string', enum: ['INFO', 'WARN'] }, expression }),
  app(
    'sink',
    'jdbc',
    {
      tableName: text,
      url: { ...text, names: ['spring.datasource.url'] },
      password: { ...text, names: ['spring.datasource.password'] },
      pin: { type: 'integer', secret: true },
      key: text,
      readHost: { ...text, names: ['read.host'] },
      writeHost: { ...text, names: ['write.host'] },
      columns: { type: 'array', items: text },
    },
    { prefixes: ['jdbc.consumer', 'jdbc'] },
    ['tableName'],
  ),
  app('processor', 'spring', undefined, { foreign: true }),
  app('sink', 'spring-log', { level: { ...text, names: ['log.consumer.level'] } }, { foreign: true }),
  app('app', 'till', {}),
  app('task', 'backup', { pin: { ...text, secret: true }, full: { type: 'boolean' } }),
];

export const catalog = {
  find: (type, name, version = '1.0') =>
    apps.find(
      (each) =>
        each.type === type &&
        each.version === version &&
        [each.name, ...(each.manifest.aliases ?? [])].includes(name),
    ),
  names: (type) => [...new Set(apps.filter((each) => each.type === type).map(({ name }) => name))],
};
