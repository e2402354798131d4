// The files of a new app.
import packageJson from '../../package.json' with { type: 'json' };

const code = {
  source: (name: string) => `import { defineSource, z } from 'millrace';

export default defineSource({
  name: '${name}',
  description: 'Counts from 1.',
  options: z.object({
    limit: z.number().int().min(0).default(10).describe('The last number to send.'),
  }),
  create({ limit }) {
    let next = 1;
    // emit resolves once the broker holds the message. It takes a list too, which is much quicker.
    return async ({ emit, signal }) => {
      for (; next <= limit && !signal.aborted; next++) await emit({ payload: { number: next } });
    };
  },
});
`,
  processor: (name: string) => `import { defineProcessor, PermanentError, z } from 'millrace';

export default defineProcessor({
  name: '${name}',
  description: 'Keeps the messages whose value reaches a minimum.',
  options: z.object({
    minimum: z.number().default(0).describe('The smallest value that passes.'),
  }),
  create({ minimum }) {
    // Give a message, text, { payload: value }, a list of those, or nothing to drop the message.
    return (message) => {
      const { value } = message.json();
      if (typeof value !== 'number') throw new PermanentError('The value is not a number.');
      return value >= minimum ? message : undefined;
    };
  },
});
`,
  sink: (name: string) => `import { defineSink, z } from 'millrace';

export default defineSink({
  name: '${name}',
  description: 'Logs each payload.',
  options: z.object({
    prefix: z.string().default('Got').describe('Written before each payload.'),
  }),
  create({ prefix }, { log }) {
    // The batch is acknowledged when this resolves, so store it first.
    return async (messages, { reject }) => {
      for (const message of messages) {
        if (message.size === 0) reject(message, 'The payload is empty.');
        else log.info(\`\${prefix} \${message.text()}\`);
      }
    };
  },
});
`,
};

const cases = {
  source: (name: string) => `definition: ${name} --limit=2 | stdout
keep: source
cases:
  - name: counts up to the limit
    output: ['{"number":1}', '{"number":2}']
`,
  processor: (name: string) => `definition: stdin | ${name} --minimum=30 | stdout
cases:
  - name: keeps the values that reach the minimum
    input: ['{"value":29}', '{"value":30}']
    output: ['{"value":30}']
  - name: refuses a value that is no number
    input: ['{"value":"warm"}']
    failed: [not a number]
`,
  sink: (name: string) => `definition: stdin | ${name}
keep: sink
cases:
  - name: refuses only the empty payload
    input: [hello, '']
    failed: [is empty]
`,
};

/** For editors and `tsc`. Millrace runs the file as it is. */
const COMPILER_OPTIONS = {
  target: 'es2023',
  lib: ['es2023'],
  module: 'nodenext',
  strict: true,
  allowImportingTsExtensions: true,
  skipLibCheck: true,
  noEmit: true,
};

const asJson = (value: object) => `${JSON.stringify(value, undefined, 2)}\n`;

export type NewAppType = keyof typeof code;
export const NEW_APP_TYPES = Object.keys(code) as NewAppType[];

export function filesOfApp(type: NewAppType, name: string): Record<string, string> {
  const manifest = {
    name: name.toLowerCase(),
    version: '0.1.0',
    type: 'module',
    main: `${name}.ts`,
    millrace: { apps: [`${name}.ts`] },
    scripts: { test: 'millrace test' },
    peerDependencies: { millrace: `>=${packageJson.version}` },
    // Or `npm install` would fetch whatever a registry has under that name.
    peerDependenciesMeta: { millrace: { optional: true } },
  };
  return {
    [`${name}.ts`]: code[type](name),
    [`${name}.test.yaml`]: `# Run these cases with: millrace test\napps: [${name}.ts]\n${cases[type](name)}`,
    'package.json': asJson(manifest),
    'tsconfig.json': asJson({ compilerOptions: COMPILER_OPTIONS }),
  };
}
