import { hostname } from 'node:os';
import { GuestList } from '../../packages/api/access/guest-list.js';
import type { NodeEntry, Service } from '../../packages/client/catalog-entries.js';
import type { Cluster } from '../../packages/client/cluster.js';
import { dialCluster } from '../../packages/client/connection.js';
import { hasStandIn, join, removeNode, stayJoined } from '../../packages/grid/membership.js';
import { DeadheatError, messageOf } from '../../packages/protocol/errors.js';
import {
  type InvokeRequest,
  type InvokeResponse,
  NodeServiceService,
  type ReportResponse,
} from '../../packages/protocol/generated/deadheat/v1/grid.js';
import {
  type AttemptsRequest,
  type AttemptsResponse,
  type Sample,
  TelemetryServiceService,
} from '../../packages/protocol/generated/deadheat/v1/telemetry.js';
import { Lifetime, sleep } from '../../packages/protocol/lifetime.js';
import { joinAddress } from '../../packages/runtime/address.js';
import { epochMs } from '../../packages/runtime/epoch.js';
import { UnaryCaller } from '../../packages/runtime/grpc-client.js';
import { unary } from '../../packages/runtime/grpc-methods.js';
import { GrpcServer } from '../../packages/runtime/grpc-server.js';
import { tuneGarbageCollector } from '../../packages/runtime/heap.js';
import { createLogger, type Logger } from '../../packages/runtime/logger.js';
import { samplesOf } from '../../packages/runtime/metrics.js';
import { VERSION } from '../../packages/runtime/package-files.js';
import { ServerTls } from '../../packages/runtime/tls-server.js';
import type { TlsSettings } from '../../packages/runtime/tls-settings.js';
import { realWorld } from '../../packages/runtime/world.js';
import { waitForOlderStores } from './release-order.js';
import { openMetricsPort } from './telemetry/metrics-port.js';
import { processSamples, reportSamples, threadSamples } from './telemetry/node-samples.js';

/** How long a service goes on retrying for a plain caller. */
export const SERVICE_PATIENCE_MS = 10_000;
const GOODBYE_MS_MAX = 500;
const PING_TIMEOUT_MS = 2_000;
/** A stopping node answers until callers have turned to its twin: a load balancer by its probes, the others by the catalog. */
const LINGER_MS = { gateway: 2_000, others: 100 };

export interface NodeConfig {
  readonly service: Service;
  readonly id: string;
  readonly host: string;
  /** The name by which other processes reach it. */
  readonly advertise: string;
  readonly grpcPort: number;
  readonly httpPort: number;
  /** Where it serves its own metrics and health over HTTP, if anywhere. */
  readonly metricsPort?: number;
  readonly token: string;
  /** Also accepted as the cluster's own token, while one takes the other's place. */
  readonly extraToken?: string;
  readonly tls?: TlsSettings;
  readonly root: readonly string[];
  readonly labels: Readonly<Record<string, string>>;
  readonly store: { readonly backend: string; readonly url: string } | undefined;
  readonly databases: Readonly<Record<string, string>>;
  /** The id that the root store must have, if it is known. */
  readonly clusterId: string | undefined;
}

type Reporter = () => Promise<Partial<ReportResponse>> | Partial<ReportResponse>;
type Meter = () => Promise<Sample[]> | Sample[];

/** What the five services have in common: a gRPC port, a place in the catalog, and an orderly end. */
export class Node {
  readonly server: GrpcServer;
  readonly logger: Logger;
  readonly tls: ServerTls | undefined;
  address = '';
  get stopping(): boolean {
    return this.membership.ended;
  }

  /** Once it has connected. */
  guests!: GuestList;
  /** A node that runs services replaces it. */
  invoke = async (_request: InvokeRequest): Promise<InvokeResponse> => ({ absent: true });
  /** A node that runs shards replaces it. */
  attempts = async (_request: AttemptsRequest): Promise<AttemptsResponse> => ({
    attempts: [],
    until: 0,
    now: epochMs(),
    missed: false,
  });
  /** Runs once it has left the catalog, while its port still answers. A node that runs users' code replaces it. */
  finishWork = async (): Promise<unknown> => undefined;
  private readonly membership = new Lifetime();
  private readonly stops: (() => unknown)[] = [];
  private readonly reporters: Reporter[] = [() => ({ problems: this.tls?.problems })];
  private readonly meters: Meter[] = [
    processSamples,
    () => samplesOf({}, { tls_certificate_expiry_seconds: this.tls && this.tls.expiresAt / 1_000 }),
    () => this.server.calls.measure(),
    () => threadSamples({}, this.connected),
    () => this.report().then(reportSamples),
  ];
  private connected: Cluster | undefined;
  private metricsPortOpen: Promise<void> | undefined;
  private entry: NodeEntry | undefined;

  constructor(readonly config: NodeConfig) {
    this.logger = createLogger(config);
    this.tls = config.tls && new ServerTls(config.tls, this.logger);
    this.server = new GrpcServer([config.token, config.extraToken ?? []].flat(), this.tls);
    const { serving } = this.server;
    this.server.add(NodeServiceService, {
      report: unary(serving, () => this.report()),
      ping: unary(serving, async () => ({})),
      invoke: unary(serving, (request: InvokeRequest) => this.invoke(request)),
    });
    this.server.add(TelemetryServiceService, {
      measure: unary(serving, async () => ({ samples: await this.measure() })),
      attempts: unary(serving, (request: AttemptsRequest) => this.attempts(request)),
    });
    tuneGarbageCollector();
  }

  /** Once it has connected. */
  get cluster(): Cluster {
    return this.connected!;
  }

  connect(root: readonly string[] = this.config.root): Cluster {
    if (root.length === 0) {
      throw new DeadheatError(
        'INVALID_ARGUMENT',
        "Give --root, the addresses of the default backend's state-services.",
      );
    }
    this.connected = dialCluster(this.config.token, { root, tls: this.config.tls, patienceMs: SERVICE_PATIENCE_MS });
    this.guests = new GuestList(this.connected);
    this.server.gate.guestWith = (hash) => this.guests.guestWith(hash);
    return this.connected;
  }

  async listen(): Promise<void> {
    const { host, advertise, grpcPort } = this.config;
    await this.listenForMetrics();
    this.address = joinAddress(advertise, await this.server.listen(host, grpcPort));
  }

  /** For a node that may wait long before it listens, and must pass for alive meanwhile. */
  async listenForMetrics(): Promise<void> {
    const { metricsPort } = this.config;
    if (metricsPort !== undefined) this.metricsPortOpen ??= openMetricsPort(this, metricsPort);
    await this.metricsPortOpen;
  }

  async join(own: Partial<NodeEntry> = {}): Promise<NodeEntry> {
    const { id, service, labels } = this.config;
    const entry = {
      id,
      service,
      pid: process.pid,
      address: this.address,
      host: hostname(),
      labels,
      release: VERSION,
      ...own,
    };
    await this.whenRootAnswers(() => this.cluster.catalog.catchUp());
    await this.waitForItsTurn(entry);
    await this.whenRootAnswers(() => join(this.connected!, entry));
    this.entry = entry;
    void stayJoined(this.connected!, entry, this.membership);
    return entry;
  }

  /** Services start in any order, so a root that is not there yet is waited for. */
  async whenRootAnswers<T>(call: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await call();
      } catch (error) {
        if (!(error instanceof DeadheatError && error.retryable)) throw error;
        this.logger.warn(`Waiting for the root state-service: ${messageOf(error)}`);
      }
    }
  }

  reports(reporter: Reporter): void {
    this.reporters.push(reporter);
  }

  measures(meter: Meter): void {
    this.meters.push(meter);
  }

  async measure(): Promise<Sample[]> {
    const samples = (await Promise.all(this.meters.map((meter) => meter()))).flat();
    return samples.map((sample) => ({ ...sample, labels: { ...sample.labels, node: this.config.id } }));
  }

  /** These run when the port has drained, the last one first. */
  onStop(stop: () => unknown): void {
    this.stops.unshift(stop);
  }

  async stop(): Promise<void> {
    this.membership.end();
    this.server.setHealthy(false);
    if (this.entry) {
      const lingerMs = this.entry.service === 'gateway' ? LINGER_MS.gateway : LINGER_MS.others;
      const lingered = hasStandIn(this.cluster.catalog, this.entry) ? sleep(realWorld, lingerMs) : undefined;
      // If the root is away, a gateway removes the entry later.
      const goodbye = removeNode(this.connected!, this.entry).catch(() => {});
      await Promise.race([goodbye, sleep(realWorld, GOODBYE_MS_MAX)]);
      await Promise.all([this.finishWork(), lingered]);
    }
    await this.server.drain();
    for (const stop of this.stops) await stop();
    this.connected?.close();
    this.tls?.close();
  }

  private async waitForItsTurn(entry: NodeEntry): Promise<void> {
    const caller = new UnaryCaller(this.config.token, this.config.tls);
    const answers = ({ address }: NodeEntry): Promise<boolean> =>
      caller.call(address, NodeServiceService.ping, {}, PING_TIMEOUT_MS).then(
        () => true,
        () => false,
      );
    await waitForOlderStores(this.cluster, entry, answers, (message) => this.logger.warn(message));
    caller.close();
  }

  private async report(): Promise<ReportResponse> {
    const parts = await Promise.all(this.reporters.map((reporter) => reporter()));
    const problems = [...(this.connected?.logs.problems ?? []), ...parts.flatMap((part) => part.problems ?? [])];
    return {
      node: this.config.id,
      replicas: parts.flatMap((part) => part.replicas ?? []),
      workers: parts.flatMap((part) => part.workers ?? []),
      problems: [...new Set(problems)],
    };
  }
}
