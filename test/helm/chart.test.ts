import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { VERSION } from '../../packages/runtime/package-files.js';
import { CHART, helm, helmProgram, render, selects } from './helm.js';

const ofKind = (objects, wanted: string) => objects.filter(({ kind }) => kind === wanted);
const secret = (key: string) => ({ secret: { name: 'urls', key } });
const PRODUCTION = {
  backends: { default: secret('streams'), fast: { url: 'etcd://a:2379,b:2379', replicas: 3 }, local: {} },
  databases: { default: secret('app') },
  modules: { count: { source: 'export {};' } },
};

test("the chart's version is the package's", () => {
  expect(parse(readFileSync(`${CHART}/Chart.yaml`, 'utf8'))).toMatchObject({ version: VERSION, appVersion: VERSION });
});

test('the Compose file publishes its ports on loopback only', () => {
  const { services } = parse(readFileSync('deploy/compose.yaml', 'utf8'));
  const hosts = Object.values<{ ports: string[] }>(services).flatMap(({ ports }) =>
    ports.map((port) => port.split(':')[0]),
  );
  expect([...new Set(hosts)]).toEqual(['127.0.0.1']);
});

describe.runIf(helmProgram)('the rendered chart', () => {
  test('passes lint', async () => {
    expect(await helm(['lint', '--strict', CHART], { values: PRODUCTION })).toContain('0 chart(s) failed');
  });

  test("spreads and guards each service's replicas, and gives each a Service of its own", async () => {
    const objects = await render(PRODUCTION);
    const sets = ofKind(objects, 'StatefulSet');
    const pods = sets.flatMap(({ metadata: { name: set }, spec }) =>
      Array.from({ length: spec.replicas }, (_, index) => {
        const name = `${set}-${index}`;
        return { set, name, labels: { ...spec.template.metadata.labels, 'statefulset.kubernetes.io/pod-name': name } };
      }),
    );
    const chosenBy = (selector) => pods.filter(({ labels }) => selects(selector, labels)).map(({ name }) => name);
    const named = (kind: string, name: string) => ofKind(objects, kind).find(({ metadata }) => metadata.name === name);
    expect(pods).toHaveLength(2 * (2 + 3 + 1) + 3 * 2);
    for (const { name } of pods) expect(chosenBy(named('Service', name).spec.selector)).toEqual([name]);
    for (const { metadata, spec } of sets) {
      const own = pods.filter(({ set }) => set === metadata.name).map(({ name }) => name);
      const spread = spec.template.spec.topologySpreadConstraints;
      expect(spread.map((one) => [one.topologyKey, chosenBy(one.labelSelector.matchLabels)])).toEqual([
        ['kubernetes.io/hostname', own],
        ['topology.kubernetes.io/zone', own],
      ]);
      const warmsUp = own.length > 1 && !metadata.name.endsWith('gateway');
      expect(spec.template.spec.containers[0].readinessProbe.initialDelaySeconds).toBe(warmsUp ? 20 : 0);
      const budget = named('PodDisruptionBudget', metadata.name)?.spec;
      expect(budget && [budget.maxUnavailable, chosenBy(budget.selector.matchLabels)]).toEqual(
        own.length > 1 ? [1, own] : undefined,
      );
    }
  });

  test('gives every container, hooks too, a read-only root, resources and no Kubernetes credentials', async () => {
    const specs = (await render(PRODUCTION)).flatMap(({ kind, spec }) =>
      kind === 'Pod' ? spec : (spec?.template?.spec ?? []),
    );
    expect(specs).toHaveLength(9 + 3);
    const resources = { requests: { cpu: expect.any(String) }, limits: { memory: expect.any(String) } };
    for (const spec of specs) {
      expect(spec).toMatchObject({
        automountServiceAccountToken: false,
        securityContext: { runAsNonRoot: true },
        containers: [{ securityContext: { readOnlyRootFilesystem: true }, resources }],
      });
    }
  });

  test('makes valid and distinct names from any release and backends', async () => {
    const names = ['default', 'a.b', 'a_b', 'A-b', 'a-b', 'a-b-0', '7', `${'x'.repeat(99)}1`, `${'x'.repeat(99)}2`];
    const backends = Object.fromEntries(names.map((name) => [name, { url: 'etcd://a:2379' }]));
    const objects = await render({ backends }, `1.${'r'.repeat(51)}`);
    const ids = objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    expect(new Set(ids).size).toBe(ids.length);
    for (const { kind, metadata } of objects) {
      expect(metadata.name).toMatch(/^[a-z][a-z0-9-]*[a-z0-9]$/);
      expect(metadata.name.length).toBeLessThanOrEqual(kind === 'StatefulSet' ? 52 : 63);
    }
  });

  test('renders without the values for TLS, as `--reuse-values` leaves them out of an older release', async () => {
    expect(ofKind(await render({ tls: null }), 'StatefulSet')).toHaveLength(5);
  });

  test('restarts no service for a change of modules', async () => {
    const changed = { ...PRODUCTION, modules: { count: { source: 'export const other = 1;' } } };
    const [before, after] = await Promise.all([render(PRODUCTION), render(changed)]);
    expect(ofKind(after, 'StatefulSet')).toEqual(ofKind(before, 'StatefulSet'));
    expect(ofKind(after, 'ConfigMap')[0].metadata.name).not.toBe(ofKind(before, 'ConfigMap')[0].metadata.name);
  });

  test("has Prometheus scrape only the gateways' Service, with a token of the operator's", async () => {
    const token = { secret: { name: 'mine', key: 'admin' } };
    const objects = await render({ token, serviceMonitor: { enabled: true, labels: { release: 'prometheus' } } });
    const [{ metadata, spec }] = ofKind(objects, 'ServiceMonitor');
    const scraped = ofKind(objects, 'Service').filter((one) => selects(spec.selector.matchLabels, one.metadata.labels));
    expect(scraped.map((service) => service.metadata.name)).toEqual(['streams-deadheat']);
    expect(spec.endpoints).toMatchObject([
      { port: 'http', honorLabels: true, authorization: { credentials: token.secret } },
    ]);
    expect(metadata.labels.release).toBe('prometheus');
    expect(ofKind(objects, 'Secret')).toEqual([]);
  });

  test('asks cert-manager for every name that is dialled, and has probes, Prometheus and the Ingress use TLS', async () => {
    const objects = await render({
      ...PRODUCTION,
      tls: {
        issuer: { name: 'ours' },
        ca: { name: 'trust', key: 'all.pem' },
        extraNames: ['edge.example'],
        mutual: true,
      },
      serviceMonitor: { enabled: true },
      ingress: { enabled: true, host: 'streams.example', tlsSecret: 'public' },
    });
    const [{ spec: certificate }] = ofKind(objects, 'Certificate');
    const dialled = ofKind(objects, 'Service').filter(({ spec }) => spec.clusterIP !== 'None');
    expect(certificate.dnsNames).toEqual(
      expect.arrayContaining(['edge.example', ...dialled.map(({ metadata }) => `${metadata.name}.apps.svc`)]),
    );
    for (const { spec } of ofKind(objects, 'StatefulSet')) {
      const { containers, volumes } = spec.template.spec;
      const overTls = { httpGet: { scheme: 'HTTPS' } };
      expect(containers).toMatchObject([{ startupProbe: overTls, readinessProbe: overTls, livenessProbe: overTls }]);
      expect(containers[0].env).toContainEqual({ name: 'DEADHEAT_TLS_CA', value: '/tls/trust/ca.crt' });
      expect(volumes).toMatchObject([
        {},
        { secret: { secretName: certificate.secretName } },
        { configMap: { name: 'trust' } },
      ]);
    }
    expect(ofKind(objects, 'ServiceMonitor')[0].spec.endpoints).toMatchObject([
      {
        scheme: 'https',
        tlsConfig: { ca: { configMap: { key: 'all.pem' } }, keySecret: { name: certificate.secretName } },
      },
    ]);
    expect(Object.values(ofKind(objects, 'Ingress')[0].metadata.annotations)).toEqual(['HTTPS']);
  });

  test("gives the services an extra token if the Secret has one, and lets NODE_OPTIONS of the user's win", async () => {
    const objects = await render({ gateway: { env: [{ name: 'NODE_OPTIONS', value: '--mine' }] } });
    for (const { metadata, spec } of ofKind(objects, 'StatefulSet')) {
      const named = (wanted: string) => spec.template.spec.containers[0].env.filter(({ name }) => name === wanted);
      const options = metadata.name.endsWith('gateway') ? '--mine' : expect.stringContaining('semi-space');
      expect(named('NODE_OPTIONS')).toMatchObject([{ value: options }]);
      expect(named('DEADHEAT_EXTRA_TOKEN')).toMatchObject([
        { valueFrom: { secretKeyRef: { key: 'extra-token', optional: true } } },
      ]);
    }
  });

  const own = {
    podSelector: { matchLabels: { 'app.kubernetes.io/name': 'deadheat', 'app.kubernetes.io/instance': 'streams' } },
  };
  const edge = { namespaceSelector: { matchLabels: { role: 'edge' } } };
  const [http, both] = [[{ port: 7420 }], [{ port: 7420 }, { port: 7421 }]];
  const usual = { from: [own, { podSelector: {} }], ports: both };
  test.each([
    ['its namespace', {}, [usual]],
    ['only itself', { networkPolicy: { clients: [] } }, [{ from: [own], ports: both }]],
    ['Prometheus', { serviceMonitor: { enabled: true } }, [usual, { ports: http }]],
    [
      'named callers',
      { serviceMonitor: { enabled: true }, networkPolicy: { gatewayClients: [edge] } },
      [usual, { from: [edge], ports: both }],
    ],
  ])('lets in %s', async (_, values, rules) => {
    expect(ofKind(await render(values), 'NetworkPolicy').flatMap(({ spec }) => spec.ingress)).toEqual(rules);
  });

  test.each([
    [{ handlerRuner: {} }, 'handlerRuner'],
    [{ gateway: { replicas: 0 } }, 'replicas'],
    [{ tls: { mutual: true } }, 'tls.secret or tls.issuer'],
    [{ backends: { default: { url: 'etcds://app:hunter2@a:1' } } }, 'holds a password'],
    [{ tls: { secret: 'ours', extraNames: ['edge.example'] } }, 'your own certificate'],
    [{ backends: { default: { tlsSecret: 'db-ca' } } }, 'no store to use it with'],
    [{ modules: { count: { source: './jobs/count.ts' } } }, '--set-file modules.count.source=./jobs/count.ts'],
    [{ backends: { default: null } }, 'default'],
    [{ backends: { default: { replicas: 2 } } }, 'one process owns'],
    [{ backends: { default: { url: 'embedded:/tmp' } } }, 'must begin with'],
    [{ backends: { default: { url: 'etcd://a:1', ...secret('url') } } }, 'Give one'],
    [{ backends: { default: { url: 'postgres://app:hunter2@db/app' } } }, 'holds a password'],
    [{ backends: { default: { url: 'postgres://db/app?password=hunter2' } } }, 'holds a password'],
    [{ databases: { default: { url: 'postgres://app:hunter2@db/app' } } }, 'secret'],
    [{ modules: { count: { source: 'a', path: '/b' } } }, 'count'],
    [{ ingress: { enabled: true, host: 'streams.example' } }, 'tlsSecret'],
  ])('refuses %j', async (values, says) => {
    const { stderr } = await render(values).catch((error) => error);
    expect(stderr).toContain(says);
    expect(stderr).not.toContain('hunter2');
  });
});
