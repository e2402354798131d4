// A stage as a process of its own, with any stages fused to it: work directories, control endpoint and signals.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Binder } from '../../binders/binder.ts';
import { openBinder } from '../../binders/open.ts';
import { CONTROL_PORT_FILE, type StageEnvironment, type StageLaunch, type StageOrder } from './control.ts';
import { distPath } from '../modules/installation.ts';
import { loadApp } from '../modules/load.ts';
import { createLogger } from '../logging.ts';
import { parseOptions } from '../modules/options.ts';
import { type Controlled, serveControl } from './control-server.ts';
import { PoisonDetector } from '../stage/poison-detector.ts';
import { DirectLink } from '../stage/direct-link.ts';
import { BROKER } from '../stage/dispatcher.ts';
import { tuneHeap } from './heap.ts';
import { Stage } from '../stage/stage.ts';
import { Telemetry } from '../stage/telemetry.ts';

interface Place {
  directory: string;
  stateDirectory: string;
  host: string;
  /** Unset for a fused stage, which neither listens nor has a module apart from its URI. */
  env?: StageEnvironment;
  connect: (binder: Binder) => Binder;
  announce: () => void;
}

/** The process's memory and CPU time are reported once, by its first stage. */
const NO_USAGE = { memoryBytes: 0, cpuSeconds: 0 };

function writeAtomically(path: string, text: string): void {
  writeFileSync(`${path}.new`, text);
  renameSync(`${path}.new`, path);
}

async function prepare(
  launch: StageLaunch,
  { directory, stateDirectory, host, env, connect, announce }: Place,
) {
  const { spec, index } = launch;
  const name = `${spec.stream}.${spec.label}`;
  const log = createLogger(name, launch.secrets);
  const telemetry = new Telemetry(log);
  const orderPath = join(directory, 'order');
  const [app, binder, tracer] = await Promise.all([
    loadApp(spec.app, env?.MILLRACE_APP_MODULE),
    openBinder({
      ...launch.broker,
      clientId: `${name}-${index}`,
      appendThreadModule: distPath('binders', 'embedded', 'append-thread-main.js'),
      onTrouble: (cause) => telemetry.setWait(BROKER, cause),
    }),
    launch.otlpEndpoint || launch.zipkinEndpoint
      ? import('../stage/tracer.ts').then(({ openTracer }) => openTracer(launch, name, log))
      : undefined,
  ]);
  mkdirSync(directory, { recursive: true });

  const stage = new Stage({
    app,
    options: parseOptions(app, spec.options),
    spec,
    index,
    binder: connect(binder),
    telemetry,
    order: existsSync(orderPath) ? (JSON.parse(readFileSync(orderPath, 'utf8')) as StageOrder) : launch.order,
    address: { host, port: spec.port || Number(env?.MILLRACE_STAGE_PORT ?? 0) },
    stateDirectory,
    poisonDetector: spec.input && new PoisonDetector(directory),
    tracer,
    outlastsInput: true,
    onPhase(phase) {
      log.info(`Instance ${index} is ${phase === 'standby' ? 'in standby' : phase}.`);
      announce();
    },
  });
  const controlled: Controlled = {
    path: env ? '' : `/${spec.label}`,
    token: launch.controlToken,
    status: () => (env ? stage.status() : { ...stage.status(), ...NO_USAGE }),
    readState: (query) => stage.readState(query),
    obey(order) {
      writeAtomically(orderPath, JSON.stringify(order));
      stage.obey(order);
    },
  };
  return { stage, telemetry, controlled, close: () => Promise.all([binder.close(), tracer?.flush()]) };
}

/** Resolves once its stages have stopped at a signal. */
export async function runStageProcess(launch: StageLaunch, env: StageEnvironment): Promise<void> {
  const host = env.MILLRACE_STAGE_HOST ?? '127.0.0.1';
  const launches = [launch, ...(launch.fused ?? [])];
  const links = launches.map(({ spec }, at) => {
    const group = launches[at + 1]?.spec.input?.group;
    return group && spec.output?.link.direct ? new DirectLink(group) : undefined;
  });
  const writePort = () =>
    writeAtomically(join(env.MILLRACE_WORK_DIR, CONTROL_PORT_FILE), String(controlPort));
  const members = await Promise.all(
    launches.map((each, at) =>
      prepare(each, {
        host,
        env: at === 0 ? env : undefined,
        directory: join(env.MILLRACE_WORK_DIR, at === 0 ? '' : `fused-${at}`),
        stateDirectory: env.MILLRACE_STATE_DIR ?? join(env.MILLRACE_WORK_DIR, 'state'),
        connect(binder) {
          const writing = links[at]?.forProducer(binder) ?? binder;
          return links[at - 1]?.forReader(writing) ?? writing;
        },
        // Writing it again wakes a deployer that watches the directory. A full disk must not stop us.
        announce: () =>
          void Promise.resolve()
            .then(writePort)
            .catch(() => {}),
      }),
    ),
  );
  const signalled = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  const controlled = members.map((member) => member.controlled);
  const controlPort = await serveControl(host, Number(env.MILLRACE_CONTROL_PORT ?? 0), controlled);
  writePort();
  const { counters } = members[0]!.telemetry;
  tuneHeap(() => ({
    hasStarted: counters.received + counters.sent > 0,
    messagesInFlight: members.reduce((total, { telemetry }) => total + telemetry.inFlight, 0),
  }));

  const runs = members.map(({ stage }) => stage.run());
  const stopInOrder = async () => {
    await signalled;
    for (const [at, { stage }] of members.entries()) {
      stage.stop();
      await runs[at];
    }
  };
  await Promise.all([...runs, stopInOrder()]);
  await Promise.all(members.map(({ close }) => close()));
}
