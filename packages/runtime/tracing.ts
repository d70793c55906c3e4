import { createHash, randomBytes } from 'node:crypto';
import { ROOT_CONTEXT, type Span, type SpanOptions, type Tracer, trace } from '@opentelemetry/api';
import type { SpanExporter } from '@opentelemetry/sdk-trace-node';
import { DeadheatError } from '../protocol/errors.js';
import { VERSION } from './package-files.js';

export interface Tracing {
  /** Processes that name the same subject get the same trace, and the same sampling, without talking. */
  startRoot(subject: string, name: string, options: SpanOptions): Span;
  startChild(parent: Span, name: string, options: SpanOptions): Span;
  /** Sends what is still buffered. */
  stop(): Promise<void>;
}

/** Set up by the standard OTEL_* variables. Without them, the SDK is never loaded. */
export async function startTracing(service: string, node: string): Promise<Tracing | undefined> {
  const exporter = await exporterFrom(process.env);
  if (!exporter) return undefined;
  const { BatchSpanProcessor, NodeTracerProvider } = await import('@opentelemetry/sdk-trace-node');
  const { detectResources, envDetector, resourceFromAttributes } = await import('@opentelemetry/resources');
  const own = { 'service.name': `deadheat-${service}`, 'service.instance.id': node, 'service.version': VERSION };
  let traceId = '';
  const provider = new NodeTracerProvider({
    resource: resourceFromAttributes(own).merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(exporter)],
    idGenerator: { generateTraceId: () => traceId, generateSpanId: () => randomBytes(8).toString('hex') },
  });
  const tracer: Tracer = provider.getTracer('deadheat', VERSION);
  return {
    startRoot(subject, name, options) {
      traceId = createHash('sha256').update(subject).digest('hex').slice(0, 32);
      return tracer.startSpan(name, options, ROOT_CONTEXT);
    },
    startChild: (parent, name, options) => tracer.startSpan(name, options, trace.setSpan(ROOT_CONTEXT, parent)),
    // A collector that is away must not turn a clean stop into a failure.
    stop: () => provider.shutdown().catch(() => {}),
  };
}

async function exporterFrom(env: NodeJS.ProcessEnv): Promise<SpanExporter | undefined> {
  const otlp = env.OTEL_EXPORTER_OTLP_ENDPOINT || env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT;
  const name = env.OTEL_TRACES_EXPORTER || (otlp ? 'otlp' : env.OTEL_EXPORTER_ZIPKIN_ENDPOINT ? 'zipkin' : 'none');
  if (name === 'none' || env.OTEL_SDK_DISABLED === 'true') return undefined;
  if (name === 'otlp') return new (await import('@opentelemetry/exporter-trace-otlp-http')).OTLPTraceExporter();
  if (name === 'zipkin') return new (await import('@opentelemetry/exporter-zipkin')).ZipkinExporter();
  throw new DeadheatError('INVALID_ARGUMENT', `OTEL_TRACES_EXPORTER is "${name}". Use otlp, zipkin or none.`);
}
