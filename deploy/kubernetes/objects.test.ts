import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { Workload } from '../deployer.ts';
import { objectsOf } from './objects.ts';
import { serviceName, stageLabels, workloadName } from './record.ts';
import type { Policy } from './settings.ts';

const id = { kind: 'stage', owner: 'orders', label: 'http', revision: 'a', index: 0 } as const;
const app = {
  name: 'http',
  type: 'source',
  version: '1',
  uri: 'builtin:source/http',
  listens: 'http',
} as const;

async function build(given: Record<string, string>, policy: Policy = {}, rest: Partial<Workload> = {}) {
  const named = Object.entries(given).map(([name, value]) => [
    /^(memory|cpu|disk)$/.test(name) ? name : `kubernetes.${name}`,
    value,
  ]);
  const workload = { id, app, launch: {}, environment: {}, properties: Object.fromEntries(named), ...rest };
  const objects = await objectsOf(workload, { installation: 'one', image: 'millrace', ...policy });
  const { template } = ('job' in objects ? objects.job : objects.statefulSet).spec!;
  return { ...objects, template, container: template.spec!.containers[0]! };
}

test('names and labels are legal for any stream, and tell any two apart', () => {
  const text = fc.oneof(fc.string({ unit: 'binary', maxLength: 80 }), fc.stringMatching(/^[aA_$-]{1,3}$/));
  const ids = fc.record({ owner: text, label: text }).map((parts) => ({ ...id, ...parts }));
  fc.assert(
    fc.property(ids, ids, (one, other) => {
      expect(workloadName('one', one)).toMatch(/^[a-z][a-z0-9-]{0,50}[a-z0-9]$/);
      expect(serviceName(one)).toMatch(/^[a-z][a-z0-9-]{0,61}[a-z0-9]$/);
      for (const value of Object.values(stageLabels('one', one)))
        expect(value).toMatch(/^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/);
      const isSame = one.owner === other.owner && one.label === other.label;
      expect(workloadName('one', one) === workloadName('one', other)).toBe(isSame);
      expect(serviceName(one) === serviceName(other)).toBe(isSame);
      expect(workloadName('two', one)).not.toBe(workloadName('one', one));
    }),
    { seed: 1 },
  );
});

describe('properties', () => {
  test("are read in SCDF's spellings", async () => {
    const { container, template, service, secret } = await build({
      'limits.memory': '1Gi',
      'limits.cpu': '500m',
      'requests.memory': ' 256Mi ',
      disk: '2g',
      imagePullPolicy: 'ALWAYS',
      imagePullSecrets: '[one, two]',
      'image-pull-secret': 'one',
      createNodePort: '30100',
      podAnnotations: 'prometheus.io/path:/metrics, example.com/hosts: a,b,example.com/url:https://c:1',
      deploymentLabels: 'team:data,',
      environmentVariables: "A=1,B='x,C=y',D=",
      tolerations: "[{key: 'gpu', operator: 'Equal', value: true, effect: 'NoSchedule'}]",
      podSecurityContext: '{runAsUser: 65534}',
      livenessHttpProbeDelay: '20',
      'liveness-probe-path': '/actuator/health',
    });
    expect(container).toMatchObject({
      imagePullPolicy: 'Always',
      resources: {
        limits: { memory: '1024Mi', cpu: '500m', 'ephemeral-storage': '2048Mi' },
        requests: { memory: '256Mi' },
      },
      livenessProbe: { initialDelaySeconds: 20, httpGet: { path: '/health' } },
    });
    expect(container.command).toContain('--max-old-space-size=768');
    expect(template).toMatchObject({
      metadata: {
        labels: { team: 'data' },
        annotations: {
          'prometheus.io/path': '/metrics',
          'example.com/hosts': 'a,b',
          'example.com/url': 'https://c:1',
        },
      },
      spec: {
        imagePullSecrets: [{ name: 'one' }, { name: 'two' }],
        tolerations: [{ key: 'gpu', value: 'true' }],
        securityContext: { runAsUser: 65534, runAsNonRoot: true },
      },
    });
    expect(service?.spec).toMatchObject({ type: 'NodePort', ports: [{ port: 8080, nodePort: 30100 }] });
    expect(secret.stringData).toMatchObject({ 'env.A': '1', 'env.B': 'x,C=y', 'env.D': '' });
  });

  test.each([
    ['imagePullPolcy', 'Never', 'Did you mean kubernetes.image-pull-policy?'],
    ['serviceType', 'ExternalName', 'LoadBalancer'],
    ['requests.memory', '2Gi', 'above the limit of 512Mi'],
    ['volumes', '[{name: a', 'expected YAML'],
    ['volumeMounts', '[{name: a, mountPath: /a}]', 'names no volume "a"'],
    ['deployment.nodeSelector', 'disk=ssd', 'expected key:value'],
    ['tolerations', '[{key: a, efect: NoSchedule}]', 'efect'],
    ['hostNetwork', 'true', 'more rights'],
    ['containerSecurityContext', '{privileged: true}', 'more rights'],
    ['initContainer', '{imageName: any}', 'more rights'],
    ['namespace', 'kube-system', 'more rights'],
    ['volumes', '[{name: a, hostPath: {path: /}}]', 'one of emptyDir'],
    ['volumes', '[{name: a, projected: {sources: []}}]', 'one of emptyDir'],
    ['volumeMounts', '[{name: millrace-launch, mountPath: /a}]', 'are taken'],
    ['volumes', '[{name: a, secret: {secretName: millrace}}]', 'secret/millrace'],
    ['volumes', '[{name: a, persistentVolumeClaim: {claimName: db-1}}]', 'pvc/db-1'],
    ['secretRefs', 'db-1,millrace', 'secret/millrace'],
    ['secretKeyRefs', '[{envVarName: A, secretName: millrace, dataKey: B}]', 'secret/millrace'],
    ['configMapKeyRefs', '[{envVarName: A, configMapName: other, dataKey: B}]', 'configmap/other'],
    ['deploymentServiceAccountName', 'millrace', 'serviceaccount/millrace'],
    ['podSecurityContext', '{runAsUser: 0}', 'never runs as root'],
    ['deploymentLabels', 'millrace.io/role:server', 'is reserved'],
    ['podAnnotations', 'container.apparmor.security.beta.kubernetes.io/app:unconfined', 'is reserved'],
    ['priorityClassName', 'system-node-critical', "cluster's own"],
    ['environmentVariables', 'MILLRACE_APP_MODULE=x', 'not a variable'],
  ])('%s=%s is refused', async (name, value, words) => {
    const error = await build({ memory: '512m', [name]: value }, { allowed: ['secret/db-*'] }).catch(
      (thrown) => thrown,
    );
    expect(error.name).toBe('DiagnosticError');
    expect(`${error.message} ${error.remedy}`).toContain(words);
  });

  test("of the server need no allowance, and give way to a stream's own", async () => {
    const defaults = { 'limits.memory': '1Gi', secretRefs: 'common', imagePullPolicy: 'Never' };
    const { container } = await build({ memory: '128m', 'image-pull-policy': 'Always' }, { defaults });
    expect(container).toMatchObject({
      resources: { limits: { memory: '128Mi' } },
      envFrom: [{ secretRef: { name: 'common' } }],
      imagePullPolicy: 'Always',
    });
  });
});

test('a Spring app is probed at its management port, and its properties are only in the Secret', async () => {
  const json = JSON.stringify({ 'management.server.port': '9001', password: 'hunter2' });
  const spring = {
    app: { ...app, uri: 'docker:spring', foreign: true },
    environment: { SPRING_APPLICATION_JSON: json },
  };
  const { container, secret, ...others } = await build({}, {}, spring);
  expect(container.readinessProbe?.httpGet).toEqual({ path: '/actuator/health/readiness', port: 9001 });
  expect(secret.stringData).toMatchObject({ 'env.SPRING_APPLICATION_JSON': json });
  expect(JSON.stringify(others)).not.toContain('hunter2');
  expect((await build({ probeType: 'TCP' }, {}, spring)).container.livenessProbe?.tcpSocket).toEqual({
    port: 9001,
  });
});

test('a launch that no Secret can hold is refused', async () => {
  await expect(build({}, {}, { launch: { text: 'x'.repeat(2 ** 20) } })).rejects.toMatchObject({
    code: 'too-large',
  });
});
