// The bare loops talk to a program in batches of JSON lines too, but without headers or errors.
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import processor from '../../apps/processors/exec.ts';
import groovy from '../../apps/processors/groovy.ts';
import sink from '../../apps/sinks/exec.ts';
import { groovyHome } from '../../test/services/rigs/groovy.ts';
import { handlingRate } from './support/stage.ts';
import { type Case, linesOf, loopRate, orders, toPage } from './support/timing.ts';

const COUNT = 100_000;
const ECHO = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const given = JSON.parse(line);
  console.log(JSON.stringify(Array.isArray(given) ? given.map(({ payload }) => ({ payload })) : { ready: true }));
})`;
const SCRIPT = 'payload.toUpperCase()';
const GROOVY_LOOP = `
  def slurper = new groovy.json.JsonSlurper()
  System.in.newReader('UTF-8').eachLine { line ->
    println groovy.json.JsonOutput.toJson(slurper.parseText(line).collect { def payload = it.payload; [payload: ${SCRIPT}] })
  }`;

function bareRate(command: string, args: string[], payloads: string[]): Promise<number> {
  const child = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return loopRate(payloads, async (page) => {
    child.stdin.write(`${JSON.stringify(linesOf(page).map((payload) => ({ payload })))}\n`);
    const entries = JSON.parse(String((await answers.next()).value)) as { payload: string }[];
    return toPage(entries.map(({ payload }) => payload));
  }).finally(() => child.stdin.end());
}

export const cases: Case[] = [
  ...[processor, sink].map((app) => ({
    app: `exec ${app.type}`,
    run: async () => ({
      millrace: await handlingRate(app, { command: `"${process.execPath}" --eval '${ECHO}'` }, orders(COUNT)),
      bare: await bareRate(process.execPath, ['--eval', ECHO], orders(COUNT)),
    }),
  })),
  {
    app: 'groovy',
    async run() {
      const classpath = join(await groovyHome(), 'lib', '*');
      const args = ['-XX:+UseSerialGC', '-cp', classpath, 'groovy.ui.GroovyMain', '-e', GROOVY_LOOP];
      return {
        millrace: await handlingRate(groovy, { script: SCRIPT, classpath }, orders(COUNT), COUNT),
        bare: await bareRate('java', args, orders(COUNT)),
      };
    },
  },
];
