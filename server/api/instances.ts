// SCDF's calls that pass a request on to an instance: to its actuator, or to the port that it listens on.
import type { FastifyReply, FastifyRequest } from 'fastify';
import * as z from 'zod';
import { empty } from '../../client/hal.ts';
import { readBody } from '../../connectors/http/index.ts';
import { describeError } from '../../core/diagnostic.ts';
import { redactor } from '../../core/secrets.ts';
import type { ServerContext } from '../context.ts';
import { ApiError } from '../errors.ts';
import { hiddenValues } from '../streams/inspect/redaction.ts';
import type { StageView } from '../streams/inspect/status.ts';
import type { Api } from './api.ts';
import { MAX_BODY_BYTES } from './http/bodies.ts';
import { deploy, view } from './streams/common.ts';

const TIMEOUT_MS = 30_000;
/** Others, such as `env` and `heapdump`, can show the app's secrets. */
const HARMLESS_ENDPOINT = /^(?:health|info|metrics|prometheus|bindings)(?:\/|$)/;
/** The caller's credentials, and what describes only its own connection. */
const NOT_PASSED_ON =
  /^(?:authorization|cookie|host|connection|keep-alive|upgrade|expect|te|transfer-encoding|content-(?:length|encoding)|accept-encoding|proxy-.*|x-forwarded-.*)$/;

const params = z.object({ id: z.string(), instanceId: z.string() });
const endpoint = z
  .string()
  // SCDF's Java client encodes it twice.
  .transform((text) => text.replace(/%2F/gi, '/').replace(/^\/?(?:actuator\/)?/, ''))
  .pipe(z.string().regex(/^\w[\w.-]*(?:\/\w[\w.-]*)*$/, 'expected a path such as health or bindings/input'));

export interface FoundInstance {
  stage: StageView;
  instance: StageView['instances'][number];
}

interface Recipient extends FoundInstance {
  /** The stage's, which an answer such as that of `bindings` may hold. */
  secrets: string[];
}

/** Masks each as it is, and as it stands in a JSON string. Other bytes stay as they are. */
function withoutSecrets(body: Uint8Array, secrets: string[]): Buffer {
  const asBytes = (data: string | Uint8Array) => Buffer.from(data).toString('latin1');
  const spellings = secrets.flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
  return Buffer.from(redactor(spellings.map(asBytes))(asBytes(body)), 'latin1');
}

async function passOn(
  { instance, secrets }: Recipient,
  path: string,
  init: RequestInit,
  reply: FastifyReply,
) {
  const { url } = instance.attributes;
  if (!url?.startsWith('http'))
    throw new ApiError(409, 'IllegalState', {
      message: `"${instance.id}" has no HTTP address.`,
      remedy: 'Choose an instance that runs, and has a `url` among its attributes.',
    });
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const answer = await fetch(url + path, { ...init, redirect: 'manual', signal });
    const body = answer.body ? await readBody(answer.body, MAX_BODY_BYTES) : undefined;
    // Any other type could make a browser run what the app sent.
    const isJson = /^application\/[\w.+-]*json\b/.test(answer.headers.get('content-type') ?? '');
    return reply
      .code(answer.status)
      .type(isJson ? 'application/json' : 'text/plain; charset=utf-8')
      .send(body && withoutSecrets(body, secrets));
  } catch (error) {
    throw new ApiError(502, 'ResourceAccess', {
      message: `"${instance.id}" gave no usable answer: ${describeError(error)}.`,
      remedy: `Check that it runs, and that the server can reach ${url}.`,
    });
  }
}

function callActuator(
  found: Recipient,
  name: string,
  request: FastifyRequest,
  reply: FastifyReply,
  body?: object,
) {
  const { stream, label, app } = found.stage.stage.spec;
  if (!app.foreign) {
    if (!body && name === 'health') return { status: found.instance.state === 'deployed' ? 'UP' : 'DOWN' };
    if (!body && name === 'info') return { app: { name: app.name, version: app.version } };
    throw new ApiError(404, 'NoHandlerFound', {
      message: `"${label}" is no Spring app, and has only the endpoints health and info.`,
      remedy: `See \`millrace stream info ${stream}\` for its counters, and \`millrace stream pause\` to hold it.`,
    });
  }
  if (!HARMLESS_ENDPOINT.test(name) && request.caller.role !== 'admin')
    throw new ApiError(403, 'AccessDenied', {
      message: `The endpoint "${name}" needs the admin role, since it may show secrets.`,
      remedy: 'Ask an admin for a token with that role.',
    });
  const post = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  };
  return passOn(found, `/actuator/${name}`, body ? post : {}, reply);
}

export function instanceRoutes(
  api: Api,
  server: ServerContext,
  findInstance: (ids: z.infer<typeof params>) => Promise<FoundInstance>,
): void {
  const base = '/runtime/apps/:id/instances/:instanceId';

  async function find(ids: z.infer<typeof params>): Promise<Recipient> {
    const found = await findInstance(ids);
    return { ...found, secrets: await hiddenValues(found.stage.stage.spec, server) };
  }

  api.get(
    `${base}/actuator`,
    {
      config: view,
      schema: {
        summary: "Reads an endpoint of a Spring app's actuator. Other apps have `health` and `info`.",
        params,
        querystring: z.object({ endpoint }),
      },
    },
    async (request, reply) =>
      callActuator(await find(request.params), request.query.endpoint, request, reply),
  );

  api.post(
    `${base}/actuator`,
    {
      config: deploy,
      schema: {
        summary: "Posts to an endpoint of a Spring app's actuator.",
        params,
        body: z.object({ endpoint, body: z.looseObject({}).nullish() }),
      },
    },
    async (request, reply) =>
      callActuator(
        await find(request.params),
        request.body.endpoint,
        request,
        reply,
        request.body.body ?? {},
      ),
  );

  api.options(
    `${base}/post`,
    {
      config: view,
      schema: {
        summary: "Says that an instance exists, which SCDF's client waits for.",
        params,
        response: { 200: empty },
      },
    },
    async (request, reply) => {
      await find(request.params);
      return reply.header('allow', 'POST, OPTIONS').send();
    },
  );

  void api.register(async (scope: Api) => {
    scope.removeAllContentTypeParsers();
    // The bytes are kept apart from `body`, in which a form would be taken for this call's parameters.
    const bodies = new WeakMap<FastifyRequest, Buffer>();
    scope.addContentTypeParser('*', { parseAs: 'buffer' }, async (request: FastifyRequest, bytes: Buffer) => {
      bodies.set(request, bytes);
    });
    scope.post(
      `${base}/post`,
      {
        config: deploy,
        schema: {
          summary: 'Posts the body and headers, without credentials, to an instance that listens.',
          params,
        },
      },
      async (request, reply) => {
        const headers = Object.entries(request.headers)
          .filter(([name]) => !NOT_PASSED_ON.test(name))
          .map(([name, value]): [string, string] => [name, String(value)]);
        const body = new Uint8Array(bodies.get(request) ?? []);
        return passOn(await find(request.params), '/', { method: 'POST', headers, body }, reply);
      },
    );
  });
}
