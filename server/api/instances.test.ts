import fastify from 'fastify';
import { serializerCompiler, validatorCompiler } from 'fastify-type-provider-zod';
import { expect, onTestFinished, test } from 'vitest';
import { instanceRoutes } from './instances.ts';

test("an actuator's answer does not show the stage's secrets", async () => {
  const password = 'pä"ss\\word';
  const app = fastify().get('/actuator/bindings', () => ({ name: 'größe', jaas: `user ${password};` }));
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => app.close());

  const server = {
    secrets: { everyValue: async () => [password] },
    registry: { catalog: async () => ({ find: () => undefined }) },
    broker: { url: 'kafka://localhost' },
  };
  const spec = { options: {}, app: { foreign: true, uri: 'docker:a:1' } };
  const api = fastify().setValidatorCompiler(validatorCompiler).setSerializerCompiler(serializerCompiler);
  instanceRoutes(api, server, async () => ({
    stage: { stage: { spec } },
    instance: { attributes: { url } },
  }));
  const answer = await api.inject('/runtime/apps/a/instances/b/actuator?endpoint=bindings');
  expect(answer.json()).toEqual({ name: 'größe', jaas: 'user ******;' });
});
