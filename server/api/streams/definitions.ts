import * as z from 'zod';
import { commaList, flag, pageOf, pageQuery } from '../../../client/hal.ts';
import { path } from '../../../client/http.ts';
import { appRegistration } from '../../../client/schemas/apps.ts';
import * as schemas from '../../../client/schemas/streams.ts';
import { tappedNames } from '../../../plan/streams/taps.ts';
import { parseStream } from '../../../dsl/stream/parse.ts';
import { typeAt } from '../../../plan/catalog.ts';
import type { Catalog } from '../../registry/catalog.ts';
import { apply } from '../../streams/releases/apply.ts';
import * as commands from '../../streams/releases/commands.ts';
import type { StreamContext } from '../../streams/context.ts';
import type { StreamRecord } from '../../streams/releases/intent.ts';
import { findStream, findStreams } from '../../streams/lookup.ts';
import { effectiveDefinition, exportStreams, maskedDefinition } from '../../streams/inspect/masked.ts';
import { stageLabelled } from '../../streams/releases/topology.ts';
import { liveView } from '../../streams/inspect/view.ts';
import type { Api } from '../api.ts';
import { registrationResource } from '../apps.ts';
import { type Linking, page, selfLink, sortedBy, sortOf } from '../http/hal.ts';
import { byName, deploy, dryRun, handover, view } from './common.ts';

const SORTABLE = { name: 'name', definitionName: 'name', description: 'description' } as const;
const definitions = pageOf('streamDefinition', schemas.streamDefinition);

/** Each app with its registration: the version that runs, or else the default one. */
function appsOf({ definition, intent }: StreamRecord, catalog: Catalog) {
  const stream = parseStream(definition);
  return stream.apps.map(({ name, label }, index) => {
    const type = typeAt(stream, index);
    return {
      type,
      label,
      app: catalog.find(type, name, stageLabelled(label, intent.current)?.spec.app.version),
    };
  });
}

/** The stream, its taps and, if `nested`, theirs. */
function relatedTo(root: StreamRecord, all: readonly StreamRecord[], nested: boolean): StreamRecord[] {
  const related = new Set([root]);
  for (const { name } of related) {
    for (const other of all) {
      if (other.definition.includes(`${name}.`) && tappedNames(parseStream(other.definition)).includes(name))
        related.add(other);
    }
    if (!nested) break;
  }
  return [...related];
}

export function definitionRoutes(api: Api, context: StreamContext): void {
  const { registry } = context.server;

  async function resource(
    request: Linking,
    record: StreamRecord,
    catalog: Catalog,
  ): Promise<schemas.StreamDefinition> {
    const { name, description, intent } = record;
    const { status, statusDescription } = await liveView(record, context);
    return {
      name,
      dslText: effectiveDefinition(record, catalog),
      originalDslText: maskedDefinition(record, catalog),
      pendingDslText: intent.next && maskedDefinition(intent.next, catalog),
      description,
      status,
      statusDescription,
      _links: selfLink(request, path`/streams/definitions/${name}`),
    };
  }

  async function definitionPage(request: Parameters<typeof page>[0], records: readonly StreamRecord[]) {
    const { page: number, size, sort } = request.query;
    const sorted = sort ? sortedBy([...records], sortOf(request.query, SORTABLE, 'name')) : records;
    const catalog = await registry.catalog();
    const resources = sorted
      .slice(number * size, (number + 1) * size)
      .map((record) => resource(request, record, catalog));
    return page(request, 'streamDefinition', await Promise.all(resources), records.length);
  }

  api.get(
    '/streams/definitions',
    {
      config: view,
      schema: {
        summary: 'Lists streams with their status.',
        querystring: pageQuery.extend({ search: z.string().default('').describe('Part of the name.') }),
        response: { 200: definitions },
      },
    },
    async (request) => {
      const search = request.query.search.toLowerCase();
      const all = await findStreams(undefined, context);
      return definitionPage(
        request,
        search ? all.filter(({ name }) => name.toLowerCase().includes(search)) : all,
      );
    },
  );

  api.post(
    '/streams/definitions',
    {
      config: deploy,
      schema: {
        summary: 'Creates a stream, and deploys it if asked to.',
        querystring: z.object({
          name: z.string(),
          definition: z.string(),
          description: schemas.description.default(''),
          deploy: flag,
          keptData: schemas.keptData,
          ...handover,
        }),
        body: schemas.properties.nullish(),
        response: { 201: schemas.createdStream },
      },
    },
    async (request, reply) => {
      const { name } = request.query;
      const draft = { ...request.query, properties: request.body ?? {} };
      const { warnings } = await commands.create(
        draft,
        request.query.deploy,
        { by: request.caller.name },
        context,
      );
      return reply.code(201).send({
        ...(await resource(request, await findStream(name, context), await registry.catalog())),
        warnings,
      });
    },
  );

  api.put(
    '/streams/definitions/:name',
    {
      config: deploy,
      schema: {
        summary: 'Creates, deploys, updates or undeploys a stream as needed to match. Idempotent.',
        params: byName,
        querystring: z.object({ dryRun }),
        body: schemas.desiredStream,
        response: { 200: schemas.streamChange },
      },
    },
    async ({ params, query, body, caller }) =>
      (await apply([{ ...body, ...params }], { by: caller.name, ...query }, context))[0]!,
  );

  api.post(
    '/streams/apply',
    {
      config: deploy,
      schema: {
        summary: 'Applies several streams as one change: all are stored, or none.',
        querystring: z.object({ dryRun }),
        body: z.strictObject({ streams: z.array(schemas.declaredStream) }),
        response: { 200: z.array(schemas.streamChange) },
      },
    },
    ({ query, body, caller }) => apply(body.streams, { by: caller.name, ...query }, context),
  );

  api.get(
    '/streams/definitions/:name',
    {
      config: view,
      schema: {
        summary: 'Shows a stream with its status.',
        params: byName,
        response: { 200: schemas.streamDefinition },
      },
    },
    async (request) =>
      resource(request, await findStream(request.params.name, context), await registry.catalog()),
  );

  api.get(
    '/streams/definitions/:name/related',
    {
      config: view,
      schema: {
        summary: 'Lists a stream and its taps.',
        params: byName,
        querystring: pageQuery.extend({ nested: flag.describe('The taps of its taps too.') }),
        response: { 200: definitions },
      },
    },
    async (request) => {
      const root = await findStream(request.params.name, context);
      return definitionPage(request, relatedTo(root, context.store.visible, request.query.nested));
    },
  );

  api.get(
    '/streams/definitions/:name/applications',
    {
      config: view,
      schema: {
        summary: "Lists a stream's apps.",
        params: byName,
        response: { 200: z.array(appRegistration) },
      },
    },
    async (request) =>
      appsOf(await findStream(request.params.name, context), await registry.catalog()).flatMap(
        ({ app, label }) => (app ? { ...registrationResource(request, app), label } : []),
      ),
  );

  api.get(
    '/streams/validation/:name',
    {
      config: view,
      schema: {
        summary: "Says which of a stream's apps are registered.",
        params: byName,
        response: { 200: schemas.streamValidation },
      },
    },
    async ({ params }) => {
      const record = await findStream(params.name, context);
      const catalog = await registry.catalog();
      const statuses = appsOf(record, catalog).map(
        ({ type, label, app }) => [`${type}:${label}`, app ? 'valid' : 'invalid'] as const,
      );
      const { name, description } = record;
      return {
        appName: name,
        dsl: maskedDefinition(record, catalog),
        description,
        appStatuses: Object.fromEntries(statuses),
      };
    },
  );

  api.get(
    '/streams/export',
    {
      config: view,
      schema: {
        summary:
          'Gives definitions and properties to apply elsewhere, with a reference in place of each secret.',
        querystring: z.object({ names: commaList(z.string()).optional() }),
        response: { 200: schemas.streamExport },
      },
    },
    async ({ query }) => exportStreams(await findStreams(query.names, context), await registry.catalog()),
  );
}
