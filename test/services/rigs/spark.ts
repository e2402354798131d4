// A standalone Spark cluster on loopback: a master, two workers and a Spark Connect server, with a Hive metastore,
// Delta Lake, Iceberg and JDBC drivers.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { apt, CACHE_DIRECTORY, runLocked } from './install.ts';
import { mavenClassPath } from './maven.ts';
import {
  freePorts,
  portIsOpen,
  removeDirectory,
  type RigProcess,
  run,
  startProcess,
  temporaryDirectory,
} from './process.ts';

/** The newest line of Spark that both Delta Lake and Iceberg are built for. */
export const SPARK_VERSION = '4.1.4';
const LIBRARIES = [
  'io.delta:delta-spark_4.1_2.13:4.4.1',
  'org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0',
  'org.postgresql:postgresql:42.7.15',
  'com.mysql:mysql-connector-j:9.7.0',
];
const HOST = '127.0.0.1';
const SUBMIT = 'deploy.SparkSubmit';
const TOKEN = 'rig-token';
const START_TIMEOUT_MS = 600_000;
/** A JVM without its optimising compiler starts and answers small queries sooner. */
const QUICK_JVM = '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData';

/** Compiling a query takes longer than running it on a few rows. */
const SMALL_QUERIES = {
  'spark.sql.codegen.wholeStage': false,
  'spark.sql.codegen.factoryMode': 'NO_CODEGEN',
  'spark.sql.adaptive.enabled': false,
  'spark.sql.shuffle.partitions': 1,
};

const PIP_INSTALL = `
  [ -e "$1/.installed" ] && exit
  rm -rf "$1"
  python3 -m pip install -q --no-deps --no-compile --no-cache-dir --target "$1" "pyspark==$2"
  touch "$1/.installed"`;

/** Installs Spark from its PyPI package, and gives its home directory. */
export async function sparkHome(): Promise<string> {
  const name = `spark-${SPARK_VERSION}`;
  const directory = join(CACHE_DIRECTORY, name);
  if (!existsSync(join(directory, '.installed'))) {
    await run('python3', ['-m', 'pip', '--version']).catch(() => apt(['python3-pip']));
    await runLocked(name, PIP_INSTALL, [directory, SPARK_VERSION]);
  }
  return join(directory, 'pyspark');
}

export interface SparkRig {
  /** With the token that the server asks for. */
  url: string;
  port: number;
  token: string;
  uiUrl: string;
  /** Reads Spark's monitoring API for the server's application, as in `jobs?status=running`. */
  monitor: <Answer>(path: string) => Promise<Answer>;
  /** Kills a worker, counted from 0, with its executor. */
  killWorker(worker: number): Promise<void>;
  /** Starts it again, and waits for its executor. */
  resumeWorker(worker: number): Promise<void>;
  stop(): Promise<void>;
}

/** `fullSpeed` gives the JVMs their optimising compiler and larger heaps, as a benchmark needs. */
export async function startSpark({ fullSpeed = false } = {}): Promise<SparkRig> {
  const [home, libraries] = await Promise.all([sparkHome(), mavenClassPath('spark-libraries', LIBRARIES)]);
  const directory = temporaryDirectory('spark');
  const [masterPort, port, uiPort] = (await freePorts(3)) as [number, number, number];
  const master = `spark://${HOST}:${masterPort}`;
  const uiUrl = `http://${HOST}:${uiPort}`;
  const jvm = `${fullSpeed ? '-XX:+UseSerialGC' : QUICK_JVM} -Djava.io.tmpdir=${directory}`;
  const settings = {
    'spark.master': master,
    'spark.master.rest.enabled': false,
    'spark.driver.host': HOST,
    'spark.driver.extraJavaOptions': jvm,
    'spark.executor.memory': fullSpeed ? '1g' : '512m',
    'spark.executor.extraJavaOptions': jvm,
    'spark.ui.port': uiPort,
    'spark.connect.grpc.binding.address': HOST,
    'spark.connect.grpc.binding.port': port,
    'spark.connect.authenticate.token': TOKEN,
    'spark.connect.progress.reportInterval': '500ms',
    'spark.locality.wait': 0,
    'spark.sql.shuffle.partitions': 2,
    ...(!fullSpeed && SMALL_QUERIES),
    'spark.sql.warehouse.dir': join(directory, 'warehouse'),
    'spark.sql.catalogImplementation': 'hive',
    'spark.hadoop.javax.jdo.option.ConnectionURL': 'jdbc:derby:memory:metastore;create=true',
    'spark.sql.extensions':
      'io.delta.sql.DeltaSparkSessionExtension,org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions',
    'spark.sql.catalog.spark_catalog': 'org.apache.spark.sql.delta.catalog.DeltaCatalog',
    'spark.databricks.delta.snapshotPartitions': 1,
    'spark.sql.catalog.ice': 'org.apache.iceberg.spark.SparkCatalog',
    'spark.sql.catalog.ice.type': 'hadoop',
    'spark.sql.catalog.ice.warehouse': join(directory, 'iceberg'),
  };
  const conf = join(directory, 'conf');
  mkdirSync(conf);
  const lines = Object.entries(settings).map(([key, value]) => `${key} ${value}\n`);
  writeFileSync(join(conf, 'spark-defaults.conf'), lines.join(''));
  const env = {
    SPARK_HOME: home,
    SPARK_CONF_DIR: conf,
    SPARK_SCALA_VERSION: '2.13',
    SPARK_LOCAL_IP: HOST,
    SPARK_LOCAL_DIRS: directory,
    // It comes after Spark's own jars, so their versions of shared libraries win.
    SPARK_DIST_CLASSPATH: libraries,
    SPARK_DAEMON_JAVA_OPTS: `${QUICK_JVM} -Dspark.master.rest.enabled=false`,
  };
  const start = (name: string, ...args: string[]) =>
    startProcess(join(home, 'bin', 'spark-class'), [`org.apache.spark.${name}`, ...args], {
      env: { ...env, SPARK_DAEMON_MEMORY: name === SUBMIT ? '1g' : '128m' },
      cwd: directory,
    });
  const daemon = ['--host', HOST, '--webui-port', '0'];
  const startWorker = (at: number) =>
    start('deploy.worker.Worker', ...daemon, '-c', '1', '-m', '1g', '-d', join(directory, `w${at}`), master);

  async function monitor<Answer>(path: string): Promise<Answer> {
    const get = async (rest: string) => (await fetch(`${uiUrl}/api/v1/applications${rest}`)).json();
    const [application] = (await get('')) as [{ id: string }];
    return (await get(`/${application.id}/${path}`)) as Answer;
  }
  /** The driver is listed as an executor too. */
  const hasBothExecutors = async () => (await monitor<unknown[]>('executors')).length === 3;

  const others = [start('deploy.master.Master', ...daemon, '--port', String(masterPort))];
  const workers: RigProcess[] = [];
  async function stop() {
    await Promise.all([...others, ...workers].map((each) => each.stop('SIGKILL')));
    removeDirectory(directory);
  }
  let server: RigProcess;
  try {
    await others[0]!.waitUntil(() => portIsOpen(masterPort), START_TIMEOUT_MS);
    workers.push(startWorker(0), startWorker(1));
    const main = 'org.apache.spark.sql.connect.service.SparkConnectServer';
    others.push((server = start(SUBMIT, '--class', main, 'spark-internal')));
    await server.waitUntil(async () => (await portIsOpen(port)) && hasBothExecutors(), START_TIMEOUT_MS);
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    url: `sc://${HOST}:${port}/;token=${TOKEN}`,
    port,
    token: TOKEN,
    uiUrl,
    monitor,
    killWorker: (at) => workers[at]!.stop('SIGKILL'),
    async resumeWorker(at) {
      await (workers[at] = startWorker(at)).waitUntil(hasBothExecutors, START_TIMEOUT_MS);
    },
    stop,
  };
}
