// A stage as a process of its own: its work directory, control endpoint and signals.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openBinder } from '../binders/open.ts';
import { CONTROL_PORT_FILE, type StageEnvironment, type StageLaunch, type StageOrder } from './control.ts';
import { loadApp } from './load.ts';
import type { Logger } from './logger.ts';
import { parseOptions } from './options.ts';
import { serveControl } from './runtime/control-server.ts';
import { CrashWatch } from './runtime/crash-watch.ts';
import { BROKER } from './runtime/dispatcher.ts';
import { Stage } from './runtime/stage.ts';
import { Vitals } from './runtime/vitals.ts';

function writeAtomically(path: string, text: string): void {
  writeFileSync(`${path}.new`, text);
  renameSync(`${path}.new`, path);
}

/** Resolves once the stage has stopped at a signal. */
export async function runStageProcess(
  launch: StageLaunch,
  env: StageEnvironment,
  log: Logger,
): Promise<void> {
  const { spec, index } = launch;
  const name = `${spec.stream}.${spec.label}`;
  const host = env.MILLRACE_STAGE_HOST ?? '127.0.0.1';
  const orderPath = join(env.MILLRACE_WORK_DIR, 'order');
  const vitals = new Vitals(log);
  const [app, binder, tracing] = await Promise.all([
    loadApp(spec.app, env.MILLRACE_APP_MODULE),
    openBinder({
      ...launch.broker,
      clientId: `${name}-${index}`,
      onTrouble: (cause) => vitals.setWait(BROKER, cause),
    }),
    launch.otlpEndpoint ? import('./runtime/tracer.ts') : undefined,
  ]);
  const tracer = tracing && new tracing.Tracer(launch.otlpEndpoint!, name, log);

  let announce = () => {};
  const stage = new Stage({
    app,
    options: parseOptions(app, spec.options),
    spec,
    index,
    binder,
    vitals,
    order: existsSync(orderPath) ? (JSON.parse(readFileSync(orderPath, 'utf8')) as StageOrder) : launch.order,
    address: { host, port: spec.port || Number(env.MILLRACE_STAGE_PORT ?? 0) },
    crashWatch: spec.input && new CrashWatch(env.MILLRACE_WORK_DIR),
    tracer,
    onPhase(phase) {
      log.info(`Instance ${index} is ${phase === 'standby' ? 'in standby' : phase}.`);
      announce();
    },
  });
  const signalled = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  const stopped = signalled.then(() => stage.stop());

  const controlPort = await serveControl(host, Number(env.MILLRACE_CONTROL_PORT ?? 0), launch.controlToken, {
    status: () => stage.status(),
    obey(order) {
      writeAtomically(orderPath, JSON.stringify(order));
      stage.obey(order);
    },
  });
  const writePort = () =>
    writeAtomically(join(env.MILLRACE_WORK_DIR, CONTROL_PORT_FILE), String(controlPort));
  writePort();
  // Written again at each phase, which wakes a deployer that watches the directory. A full disk must not stop us.
  announce = () =>
    void Promise.resolve()
      .then(writePort)
      .catch(() => {});

  await stage.run();
  await stopped;
  await Promise.all([binder.close(), tracer?.flush()]);
}
