import * as z from 'zod';
import { links } from '../hal.ts';

export const root = z.object({ 'api.revision': z.number(), _links: links });

export const health = z.object({ status: z.enum(['UP', 'DOWN']) });
/** Whether the server reaches its database. */
export type Health = z.infer<typeof health>;

const component = z.object({ name: z.string(), version: z.string() });
const deployer = z.object({ deployerName: z.string(), platformType: z.string() });

export const securityInfo = z.object({
  authenticationEnabled: z.boolean(),
  authenticated: z.boolean(),
  username: z.string(),
  roles: z.array(z.string()),
});

export const about = z.object({
  featureInfo: z.object({
    streamsEnabled: z.boolean(),
    tasksEnabled: z.boolean(),
    schedulesEnabled: z.boolean(),
    analyticsEnabled: z.boolean(),
    monitoringDashboardType: z.string(),
  }),
  versionInfo: z
    .object({ implementation: component, core: component, dashboard: component, shell: component })
    .describe("`core` is the SCDF version whose API is served, which SCDF's clients check."),
  securityInfo,
  runtimeEnvironment: z.object({ appDeployer: deployer, taskLaunchers: z.array(deployer) }),
  millrace: z.object({
    version: z.string(),
    broker: z.string(),
    database: z.string(),
    taskDatabase: z.boolean().describe('Whether Spring tasks have a database for their jobs.'),
    platforms: z.array(z.string()),
    leader: z.boolean().describe('Whether this server is the one that reconciles.'),
  }),
  _links: links,
});
/** The server's version, features and back ends. */
export type About = z.infer<typeof about>;
