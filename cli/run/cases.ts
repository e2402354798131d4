// Test cases in YAML: what goes into a definition, and what must come out.
import { runDefinition, type Wait } from '../../runtime/run/index.ts';
import type { DeadLetter } from '../../binders/binder.ts';
import { type Headers, Message } from '../../core/message.ts';
import { describeError } from '../../core/diagnostic.ts';
import { parseDuration } from '../../dsl/quantities.ts';
import { parseStream } from '../../dsl/stream/parse.ts';
import { isJsonObject, stringifyJson, tryParseJson, VERBATIM } from '../../core/json/index.ts';
import { displayBytes } from '../../core/text.ts';
import { printWith } from '../../dsl/expression/text.ts';
import { displayText } from '../../formats/text/index.ts';
import { ifParsed } from '../../plan/setting.ts';
import { entriesOf, misread, propertiesOf, textOf, type YamlNode } from '../../dsl/yaml.ts';
import { writeWarning } from '../../runtime/in-process/run.ts';
import { timeReader } from '../../sdk/kit/time/index.ts';
import { fieldsOf, itemsOf } from '../yaml-fields.ts';
import { type Pipeline, PIPELINE_KEYS, pipelineOf, readDocument } from './config.ts';

const CASE_KEYS = ['name', 'properties', 'clock', 'input', 'output', 'failed', 'destinations'];
const TIMEOUT_SECONDS = 60;

interface CaseMessage {
  payload: string;
  headers: Record<string, string>;
  key?: string;
  /** The second input that it is for. */
  to?: string;
}

export interface TestCase extends Pipeline {
  definition: string;
  title: string;
  place: string;
  /** `source` or `sink`: the end of the stream that runs for real, where the case would otherwise stand in for it. */
  keep?: string;
  /** Where the wall clock starts. Set if the case gives it, or moves it. */
  clock?: number;
  input: (CaseMessage | Wait)[];
  output: CaseMessage[];
  /** Text that each failed message's error must contain. */
  failed: string[];
  destinations: Map<string, CaseMessage[]>;
}

const keysOf = ({ value }: YamlNode) =>
  value instanceof Map ? [...value.keys()].map((key) => String(key).toLowerCase()) : [];

function messageOf(node: YamlNode, more: string[] = []): CaseMessage {
  if (typeof node.value === 'string') return { payload: node.value, headers: {} };
  const quoteIt = () =>
    misread(node.place, 'A message is text, or a map with "payload".', `Put JSON in quotes: '{"a":1}'.`);
  if (!keysOf(node).includes('payload')) throw quoteIt();
  const { payload, headers, key, to } = fieldsOf(node, 'A message', ['payload', 'headers', 'key', ...more]);
  if (typeof payload?.value !== 'string') throw quoteIt();
  const pairs = (headers ? entriesOf(headers, 'The headers') : []).map(([name, value]) => [
    name,
    textOf(value, name),
  ]);
  return {
    payload: payload.value,
    headers: Object.fromEntries(pairs),
    key: key && textOf(key, 'The key'),
    to: to && textOf(to, 'to').replace(/^:/, ''),
  };
}

const messagesOf = (node: YamlNode | undefined) => itemsOf(node).map((item) => messageOf(item));

function stepOf(node: YamlNode): CaseMessage | Wait {
  if (!keysOf(node).includes('wait')) return messageOf(node, ['to']);
  const text = textOf(fieldsOf(node, 'A wait', ['wait']).wait!, 'wait');
  const waitMs = parseDuration(text);
  if (waitMs === undefined)
    throw misread(node.place, `"${text}" is no duration.`, 'Write 90s, 5m or 1h, say.');
  return { waitMs };
}

function clockOf(node: YamlNode | undefined, steps: TestCase['input']): number | undefined {
  if (!node) return steps.some((step) => 'waitMs' in step) ? Date.now() : undefined;
  try {
    return timeReader({ zone: 'UTC' })(textOf(node, 'The clock'));
  } catch {
    throw misread(node.place, 'The clock is no time.', 'Write it as 2027-01-01T10:00:00Z.');
  }
}

export async function readCases(path: string): Promise<TestCase[]> {
  const root = await readDocument(path);
  const fields = fieldsOf(root, 'A test file', [...PIPELINE_KEYS, 'keep', 'cases']);
  const { definition, ...pipeline } = pipelineOf(fields, path);
  const nodes = itemsOf(fields.cases);
  if (!definition || nodes.length === 0)
    throw misread(
      root.place,
      'A test file needs a definition and cases.',
      'Add "definition:" and a list "cases:".',
    );
  const keep = fields.keep && textOf(fields.keep, 'keep').toLowerCase();
  if (keep !== undefined && !['source', 'sink'].includes(keep))
    throw misread(fields.keep!.place, `"${keep}" is no end of a stream.`, 'Write source or sink.');

  return nodes.map((node, at) => {
    const { name, properties, clock, input, output, failed, destinations } = fieldsOf(
      node,
      'A case',
      CASE_KEYS,
    );
    if (!(output ?? failed ?? destinations))
      throw misread(node.place, 'This case expects nothing.', 'Add "output:", which may be an empty list.');
    if (keep === 'source' && input)
      throw misread(input.place, 'The source is kept, so there is no input.', 'Remove one.');
    const steps = itemsOf(input).map(stepOf);
    return {
      ...pipeline,
      definition,
      keep,
      title: name ? textOf(name, 'The name') : `case ${at + 1}`,
      place: node.place,
      properties: { ...pipeline.properties, ...(properties && propertiesOf(properties)) },
      clock: clockOf(clock, steps),
      input: steps,
      output: messagesOf(output),
      failed: itemsOf(failed).map((item) => textOf(item, 'Part of an error')),
      destinations: new Map(
        (destinations ? entriesOf(destinations, 'The destinations') : []).map(([to, list]) => [
          to,
          messagesOf(list),
        ]),
      ),
    };
  });
}

/** The order of keys counts only where some are digits, since that is where JavaScript changes it unasked. */
function withSortedKeys(value: unknown): unknown {
  if (!isJsonObject(value) || Object.keys(value).some((key) => /^\d+$/.test(key))) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** A JSON object or list in a form that ignores white space and how strings are escaped, but not how numbers are spelled. */
function comparable(payload: string): string {
  const value = /^\s*[[{]/.test(payload) ? tryParseJson(payload, VERBATIM) : undefined;
  return value === undefined ? payload : stringifyJson(value, { replace: withSortedKeys });
}

function differences(where: string, expected: CaseMessage[], actual: Message[]): string[] {
  const show = (text: string | undefined) => (text === undefined ? 'nothing' : JSON.stringify(text));
  return Array.from({ length: Math.max(expected.length, actual.length) }).flatMap((_, at) => {
    const [wanted, message] = [expected[at], actual[at]];
    const differ = (part: string, a?: string, b?: string) =>
      a === b ? [] : `${where} ${at + 1}${part}: expected ${show(a)}, got ${show(b)}`;
    if (!wanted || !message || comparable(wanted.payload) !== comparable(displayText(message)))
      return differ('', wanted?.payload, message && displayText(message));
    const header = (name: string) =>
      Object.hasOwn(message.headers, name) ? printWith(displayBytes, message.headers[name]) : undefined;
    return [
      ...Object.entries(wanted.headers).map(([name, value]) =>
        differ(`, header ${name}`, value, header(name)),
      ),
      differ(', key', wanted.key ?? message.key, message.key),
    ].flat();
  });
}

function failureDifferences(expected: string[], deadLetters: DeadLetter[]): string[] {
  const unexpected = [...deadLetters];
  const missing = expected.filter((part) => {
    const at = unexpected.findIndex(({ error }) => error.includes(part));
    return at < 0 || !unexpected.splice(at, 1);
  });
  return [
    ...missing.map((part) => `no message failed with ${JSON.stringify(part)}`),
    ...unexpected.map(
      ({ message, stage, error }) => `${JSON.stringify(displayText(message))} failed in ${stage}: ${error}`,
    ),
  ];
}

/** Returns each difference between what the case expects and what happened. */
export async function runCase(test: TestCase): Promise<string[]> {
  const output: Message[] = [];
  const deadLetters: DeadLetter[] = [];
  const named = new Map([...test.destinations.keys()].map((name) => [name, [] as Message[]]));
  const collect = (into: Message[], messages: Message[]) => messages.forEach((message) => into.push(message));
  const headersOf = ({ headers }: CaseMessage): Headers => ({ contentType: 'application/json', ...headers });
  const outgoing = (each: CaseMessage) => ({
    payload: new Message(each.payload, headersOf(each), each.key),
    destination: each.to,
  });
  // Retries need no back-off in a test.
  const readers = ifParsed(() => parseStream(test.definition).apps.slice(1)) ?? [];
  const quick = readers.map(({ label }) => [`app.${label}.consumer.back-off-initial-interval`, '1']);
  try {
    const report = await runDefinition({
      ...test,
      properties: { ...Object.fromEntries(quick), ...test.properties },
      clock: test.clock === undefined ? undefined : { time: test.clock },
      input:
        test.keep === 'source'
          ? undefined
          : test.input.map((step) => ('waitMs' in step ? step : outgoing(step))),
      output: test.keep === 'sink' ? undefined : (messages) => collect(output, messages),
      onNamed: (name, messages) => collect(named.get(name) ?? named.set(name, []).get(name)!, messages),
      onFailed: (some) => some.forEach((deadLetter) => deadLetters.push(deadLetter)),
      signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000),
      writeLog: writeWarning,
    });
    return [
      ...(report.interrupted ? [`it had not ended after ${TIMEOUT_SECONDS} s`] : []),
      ...differences('output', test.output, output),
      ...[...named].flatMap(([name, messages]) =>
        differences(`:${name}`, test.destinations.get(name) ?? [], messages),
      ),
      ...failureDifferences(test.failed, deadLetters),
    ];
  } catch (error) {
    return [describeError(error)];
  }
}
