import type { FastifyRequest } from 'fastify';
import { sql } from 'kysely';
import { brokerKind } from '../../binders/open.ts';
import { about, health, root, securityInfo } from '../../client/schemas/about.ts';
import packageJson from '../../package.json' with { type: 'json' };
import { rolesUpTo } from '../access/caller.ts';
import type { ServerContext } from '../context.ts';
import type { Api } from './api.ts';
import { selfLink } from './http/hal.ts';
import { RELS } from './http/rels.ts';

// SCDF's Java client refuses any other revision, and any version below 3.
const API_REVISION = 14;
const SCDF_API = { name: 'Spring Cloud Data Flow API', version: '3.0.0' };
/** SCDF's shell offers a command only to a caller with SCDF's role for it, and fails on any other role. */
const SCDF_ROLES = {
  view: ['VIEW'],
  deploy: ['CREATE', 'DEPLOY', 'MODIFY', 'DESTROY', 'SCHEDULE'],
  admin: ['MANAGE'],
};

export function aboutRoutes(
  api: Api,
  { settings, db, store, broker, platforms, leadership }: ServerContext,
): void {
  const config = { role: 'view' } as const;
  const serves = (url: string) => api.hasRoute({ method: 'GET', url });
  const securityOf = ({ caller }: FastifyRequest) => ({
    authenticationEnabled: !settings.noAuth,
    authenticated: !settings.noAuth,
    username: caller.name,
    roles: rolesUpTo(caller.role).map((role) => `ROLE_${role.toUpperCase()}`),
  });

  api.get(
    '/',
    { config, schema: { summary: 'Links to the rest of the API.', response: { 200: root } } },
    ({ baseUrl }) => ({
      'api.revision': API_REVISION,
      _links: Object.fromEntries(
        RELS.map(([rel, path]) => [
          rel,
          { href: baseUrl + path, templated: path.includes('{') || undefined },
        ]),
      ),
    }),
  );

  api.get(
    '/about',
    { config, schema: { summary: 'Versions, features and back ends.', response: { 200: about } } },
    (request) => {
      const { version } = packageJson;
      const millrace = { name: 'millrace', version };
      const deployers = [...platforms].map(([deployerName, { type }]) => ({
        deployerName,
        platformType: type,
      }));
      return {
        featureInfo: {
          streamsEnabled: serves('/streams/definitions'),
          tasksEnabled: serves('/tasks/definitions'),
          schedulesEnabled: serves('/tasks/schedules'),
          analyticsEnabled: false,
          monitoringDashboardType: 'NONE',
        },
        versionInfo: { implementation: millrace, core: SCDF_API, dashboard: millrace, shell: millrace },
        securityInfo: securityOf(request),
        runtimeEnvironment: { appDeployer: deployers[0]!, taskLaunchers: deployers },
        millrace: {
          version,
          broker: brokerKind(broker.url),
          database: store.kind,
          taskDatabase: settings.taskDatabase !== undefined,
          platforms: [...platforms.keys()],
          leader: leadership.isLeader,
        },
        _links: selfLink(request, '/about'),
      };
    },
  );

  api.get(
    '/security/info',
    {
      config,
      schema: {
        summary: "Who the caller is, with the roles by SCDF's names.",
        tags: ['about'],
        response: { 200: securityInfo },
      },
      // SCDF's shell asks this first, and sends the credentials in its URL only when it is challenged for Basic.
      async onSend(_request, reply) {
        if (reply.statusCode === 401) reply.header('www-authenticate', 'Basic realm="Millrace"');
      },
    },
    (request) => ({
      ...securityOf(request),
      roles: rolesUpTo(request.caller.role).flatMap((role) => SCDF_ROLES[role].map((name) => `ROLE_${name}`)),
    }),
  );

  api.get(
    '/health',
    {
      config: { role: 'open' },
      schema: {
        summary: 'Whether the server reaches its database.',
        tags: ['about'],
        response: { 200: health, 503: health },
      },
    },
    async (_request, reply) => {
      const up = await sql`select 1`.execute(db).catch(() => false);
      return reply.code(up ? 200 : 503).send({ status: up ? 'UP' : 'DOWN' });
    },
  );
}
