import { writeFileSync } from 'node:fs';
import { Document, Scalar, visit } from 'yaml';
import { resolvePath } from '../../client/local.ts';
import { printStream } from '../../dsl/stream/print.ts';
import { escapeUnsafe, print, toJson } from '../output.ts';
import { parseDeclared, PIPELINE_FORMAT, type DeclaredStream } from './pipeline.ts';

const MASK = /\*{6}/g;

/** Puts a `${secret:NAME}` wherever a server has masked a value, and lists the names. */
export function withSecretReferences(stream: DeclaredStream): { stream: DeclaredStream; secrets: string[] } {
  const secrets: string[] = [];
  function referenceFor(key: string): string {
    const base = `${stream.name}.${key}`.replace(/[^\w.-]+/g, '-');
    let name = base;
    for (let copy = 2; secrets.includes(name); copy++) name = `${base}-${copy}`;
    secrets.push(name);
    return `\${secret:${name}}`;
  }
  const unmasked = (values: Record<string, string>, nameOf: (key: string) => string) =>
    Object.fromEntries(
      Object.entries(values).map(([key, value]) => [
        key,
        value.replace(MASK, () => referenceFor(nameOf(key))),
      ]),
    );

  const parsed = parseDeclared(stream);
  const apps = parsed.apps.map((app) => ({
    ...app,
    options: unmasked(app.options, (key) => `${app.label}.${key}`),
  }));
  const definition = printStream({ ...parsed, name: null, apps });
  const properties = unmasked(stream.properties, (key) => key.replace(/^app\./, ''));
  return { stream: { ...stream, definition, properties }, secrets };
}

function contentOf(streams: DeclaredStream[]) {
  const entries = streams.map(({ name, definition, description, properties, deploy }) => {
    const sorted = Object.entries(properties).sort(([a], [b]) => (a < b ? -1 : 1));
    const stated = {
      definition,
      description: description || undefined,
      properties: sorted.length > 0 ? Object.fromEntries(sorted) : undefined,
      deploy: deploy && undefined,
    };
    return [name, stated];
  });
  return { version: Number(PIPELINE_FORMAT), streams: Object.fromEntries(entries) };
}

export function pipelineYaml(streams: DeclaredStream[]): string {
  const document = new Document(contentOf(streams));
  visit(document, {
    Scalar(_key, node) {
      // Only between double quotes can a control code be written as an escape.
      if (/[\p{Cc}\p{Cf}]/u.test(String(node.value))) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return escapeUnsafe(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
}

/** To a file, or else to standard output. The JSON form is a pipeline file too. */
export function writePipelines(
  streams: DeclaredStream[],
  { output, json }: { output?: string; json?: boolean },
): void {
  const text = json ? `${toJson(contentOf(streams), 2)}\n` : pipelineYaml(streams);
  if (output === undefined) print(text);
  else writeFileSync(resolvePath(output), text);
}
