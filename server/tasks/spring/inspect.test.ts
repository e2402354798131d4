import { join } from 'node:path';
import { expect, test } from 'vitest';
import { zip } from '../../../test/support/artifacts.ts';
import { scratch } from '../../../test/support/cli.ts';
import { parseSqlUrl } from '../../../connectors/sql/url.ts';
import { parseAppList } from '../../registry/app-list.ts';
import { parseSettings } from '../../settings.ts';
import { jdbcUrl } from './database.ts';
import { inspectTask } from './inspect.ts';
import { restartArguments } from './restart.ts';

const TASK = ['spring-boot-3.2.1', 'spring-cloud-task-core-3.1.0', 'postgresql-42.7.1'];
const OWN = 'jdbc:postgresql://shop/orders';

function inspect({ libraries = TASK, files = {}, labels, registered, ...step }) {
  const jar = zip({
    ...Object.fromEntries(libraries.map((name) => [`BOOT-INF/lib/${name}.jar`, ''])),
    ...Object.fromEntries(Object.entries(files).map(([name, text]) => [`BOOT-INF/classes/${name}`, text])),
  });
  const uri = labels ? 'docker:shop/load:1' : `file://${join(scratch({ 'a.jar': jar }), 'a.jar')}`;
  return inspectTask({ label: 'a', app: { uri }, arguments: [], deployer: {}, ...step }, 'here', {
    settings: { taskDatabase: 'postgres://batch:secret@db/tasks' },
    platforms: new Map([['here', { imageLabels: async () => labels }]]),
    registry: { find: async () => registered },
  });
}

const prod = { 'application-prod.yml': `spring:\n  datasource:\n    url: ${OWN}` };
const packaged = { 'application.properties': `\uFEFFpath=C:\\data\r\nspring.datasource.url : ${OWN}\r\n` };

test.each([
  ['a Spring Cloud Task', {}, 'boot3'],
  ['whatever it was registered as', { registered: { manifest: { bootVersion: '2' } } }, 'boot3'],
  [
    'with H2 for development',
    { files: { 'application.yml': 'spring.datasource.url: jdbc:h2:mem:a' } },
    'boot3',
  ],
  ['with a profile that is not active', { files: prod }, 'boot3'],
  ['told to leave its packaged datasource', { files: packaged, taskDatabase: true }, 'boot3'],
  ['an image from buildpacks', { labels: { 'org.springframework.boot.version': '3.2.1' } }, 'boot3'],
  ['a registered image', { labels: {}, registered: { manifest: { bootVersion: '3' } } }, 'boot3'],
  ['an image that is told to', { labels: {}, taskDatabase: true }, 'boot2'],
])('gets the task database: %s', async (_, given, target) => {
  expect(await inspect(given)).toMatchObject({ usesTaskDatabase: true, target });
});

test.each([
  ['a jar that is no Spring Cloud Task', { libraries: ['spring-boot-3.2.1', 'postgresql-42.7.1'] }],
  ['a jar without the driver', { libraries: [...TASK.slice(0, 2), 'mariadb-java-client-3.1.0'] }],
  ['any other image', { labels: {} }],
  ['one that is told not to', { taskDatabase: false }],
  ['a packaged URL', { files: packaged }],
  ['a packaged placeholder', { files: { 'config/application.yaml': 'spring.datasource.url: ${DB_URL}' } }],
  ['an active profile', { files: prod, arguments: ['--spring.profiles.active=eu,prod'] }],
  ['a packaged profile', { files: { ...prod, 'application.yml': 'spring.profiles.active: prod' } }],
  ['an option', { springProperties: { 'spring.datasource.hikari.jdbcUrl': OWN }, taskDatabase: true }],
  ['an argument', { arguments: [`--spring.datasource.url=${OWN}`], taskDatabase: true }],
  ['a variable', { deployer: { 'local.env.SPRING_DATASOURCE_URL': OWN } }],
  ['a JVM option', { deployer: { 'local.java-opts': `-Xss1m -Dspring.datasource.url=${OWN}` } }],
  ['a file of settings', { arguments: ['--spring.config.additional-location=/etc/load/'] }],
])('does not get it: %s', async (_, given) => {
  expect(await inspect(given)).toMatchObject({ usesTaskDatabase: false });
});

test("a list's bootVersion belongs to its app, before or after it", () => {
  const list =
    'task.a.bootVersion=3\ntask.a=docker:a:1\ntask.b=docker:b:1\ntask.c=docker:c:1\ntask.c.bootVersion=2';
  expect(parseAppList(list).map(({ bootVersion }) => bootVersion)).toEqual(['3', undefined, '2']);
});

test.each([
  [
    'postgres://a:b@db/t?sslmode=verify-full&currentSchema=x',
    'postgresql',
    '5432/t?sslmode=verify-full&currentSchema=x',
  ],
  ['mariadb://db/t?user=a&password=b&sslmode=require', 'mariadb', '3306/t?sslMode=trust'],
  ['mysql://a:b@db:3307/t?ssl=true', 'mysql', '3307/t?sslMode=VERIFY_IDENTITY'],
])('the JDBC URL of %s keeps its TLS mode, and has no account', (url, driver, rest) => {
  expect(jdbcUrl(parseSqlUrl(url), driver)).toBe(`jdbc:${driver}://db:${rest}`);
});

test('the settings refuse a password in the URL that tasks get', () => {
  const settings = {
    taskDatabase: 'postgres://db/t',
    taskJdbcUrl: 'jdbc:postgresql://db/t?password=hunter2',
  };
  expect(() => parseSettings(settings)).toThrow('without a password');
});

test("the settings refuse to give tasks the server's own account", () => {
  const database = 'postgres://mill:secret@localhost/millrace';
  const withTasksOn = (taskDatabase) => () => parseSettings({ database, taskDatabase });
  expect(withTasksOn(database)).toThrow('account of --database');
  expect(withTasksOn('jdbc:postgresql://127.0.0.1:5432/batch?user=mill')).toThrow('account of --database');
  expect(withTasksOn('postgres://batch:other@localhost/batch')).not.toThrow();
});

test('a restart restores the identifying parameters that no argument gives, if an argument can', () => {
  const parameters = [
    ['day', 'STRING', 'monday'],
    ['run.id', 'LONG', '9007199254740993'],
    ['due', 'DATE', '2027-01-31 00:00:00'],
    ['at', 'DATE', '2027-01-31 08:00:00'],
    ['--spring.datasource.url', 'STRING', OWN],
    ['password', 'STRING', 'hunter2'],
  ].map(([name, type, value]) => ({ name, type, value, identifying: true }));
  expect(restartArguments({ target: 'boot2', parameters }, ['day(string)=monday'])).toEqual({
    added: ['run.id(long)=9007199254740993', 'due(date)=2027/01/31'],
    lost: ['at', '--spring.datasource.url', 'password'],
  });
});
