import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { fromBinary, toBinary } from '@bufbuild/protobuf';
import { FileDescriptorProtoSchema, FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { type handleUnaryCall, Server, ServerCredentials } from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { HealthImplementation } from 'grpc-health-check';
import type { LogServiceServer } from '../protocol/generated/deadheat/v1/log.js';
import { Lifetime } from '../protocol/lifetime.js';
import { cannotListen, joinAddress } from './address.js';
import { Gate } from './auth.js';
import { CallMeter } from './call-meter.js';
import { exchangeService, type LogHandler } from './exchange.js';
import { admitting, guestOf } from './grpc-access.js';
import { admitCalls, limitConnections } from './grpc-admission.js';
import { GRPC_OPTIONS, LOG_SERVICE } from './grpc-common.js';
import { lifetimeOfCall, metered } from './grpc-methods.js';
import { packageFile } from './package-files.js';
import { explainingRequests } from './request-decoder.js';
import type { ServerTls } from './tls-server.js';

const DRAIN_MS_MAX = 3_000;
/** The services that users call. The others carry the cluster's own traffic. */
const PLAIN_METHOD = /\.((?:Queue|State|Grid)Service\/\w+)$/;

/** A gRPC port with health checks and reflection. All but the health checks want a token. */
export class GrpcServer {
  /** Ends when it starts to drain. */
  readonly serving = new Lifetime();
  readonly calls = new CallMeter('grpc');
  readonly gate: Gate;
  healthy = false;
  private readonly server: Server;
  private readonly health = new HealthImplementation({ '': 'NOT_SERVING' });
  private readonly names = [''];

  constructor(
    clusterTokens: string | readonly string[],
    private readonly tls?: ServerTls,
  ) {
    this.gate = new Gate([clusterTokens].flat(), tls);
    this.server = new Server({ ...GRPC_OPTIONS, interceptors: [admitCalls, admitting(this.gate)] });
    this.health.addToServer(this.server);
    addReflection(this.server);
  }

  add(...[definition, implementation]: Parameters<Server['addService']>): void {
    const methods = Object.entries(definition).map(([name, method]) => [name, explainingRequests(method)]);
    const handlers = { ...implementation };
    for (const [name, { path, responseStream }] of Object.entries(definition)) {
      const [, plain] = PLAIN_METHOD.exec(path) ?? [];
      if (plain && !responseStream)
        handlers[name] = metered(this.calls, plain, handlers[name] as handleUnaryCall<unknown, unknown>);
    }
    this.server.addService(Object.fromEntries(methods), handlers);
    this.names.push(Object.values(definition)[0]!.path.split('/')[1]!);
  }

  addLogs(handle: LogHandler): void {
    const unguarded = exchangeService(handle, this.serving);
    const exchange: LogServiceServer['exchange'] = (stream) => {
      const guest = guestOf(stream);
      if (!guest) return unguarded.exchange(stream);
      return exchangeService(guest.guard(handle), lifetimeOfCall(stream, this.serving, guest)).exchange(stream);
    };
    this.add(LOG_SERVICE, { exchange });
  }

  /** Gives the port, which is a free one if 0 was asked for. */
  async listen(host: string, port: number): Promise<number> {
    const address = joinAddress(host, port);
    const bind = promisify(this.server.bindAsync.bind(this.server));
    const bound = await bind(address, this.tls?.grpcCredentials() ?? ServerCredentials.createInsecure()).catch(
      (error) => Promise.reject(cannotListen(address, error)),
    );
    limitConnections(this.server);
    return bound;
  }

  setHealthy(healthy: boolean): void {
    this.healthy = healthy;
    for (const name of this.names) this.health.setStatus(name, healthy ? 'SERVING' : 'NOT_SERVING');
  }

  async drain(): Promise<void> {
    this.setHealthy(false);
    this.serving.end();
    await new Promise<unknown>((resolve) => {
      setTimeout(resolve, DRAIN_MS_MAX).unref();
      this.server.tryShutdown(resolve);
    });
    this.server.forceShutdown();
  }
}

/** From buf's descriptors, since those that proto-loader makes break grpcurl on any map field. */
function addReflection(server: Server): void {
  const { file } = fromBinary(FileDescriptorSetSchema, readFileSync(packageFile('proto/descriptors.binpb')));
  const fileDescriptorProtos = file.map((descriptor) => Buffer.from(toBinary(FileDescriptorProtoSchema, descriptor)));
  new ReflectionService({ all: { fileDescriptorProtos } } as never).addToServer(server);
}
