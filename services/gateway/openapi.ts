import { z } from 'zod';
import { ruleOf } from '../../packages/api/access/rules.js';
import { VERSION } from '../../packages/runtime/package-files.js';
import { PROBLEM_MEDIA, Problem } from './problem.js';

export const PARTS = ['params', 'querystring', 'headers', 'body'] as const;
export type Schemas = Partial<Record<(typeof PARTS)[number], z.ZodType>>;

/** What the OpenAPI document says of a route. */
export interface Operation<S extends Schemas = Schemas> {
  /** Names it in generated clients. */
  readonly id?: string;
  readonly summary: string;
  readonly description?: string;
  readonly takes?: S;
  /** By status: the body's schema, or only a description. A status from 400 on is a problem. */
  readonly gives: Record<number, z.ZodType | string>;
  /** Of a success. JSON by default. */
  readonly media?: string;
  /** Needs no token. */
  readonly open?: boolean;
}

const TOKEN_SCHEME = {
  type: 'http',
  scheme: 'bearer',
  description: 'Each operation names the least role that it needs: read, write or admin.',
};

type JsonSchema = z.core.JSONSchema.BaseSchema;

/** Gathers the routes as they are added. The document is made when it is asked for, which keeps the start quick. */
export class OpenApi {
  private readonly routes: (Operation & { method: string; url: string })[] = [];
  private readonly components: Record<string, unknown> = {};

  add(route: OpenApi['routes'][number]): void {
    this.routes.push(route);
  }

  document(): object {
    const paths: Record<string, object> = {};
    for (const route of this.routes) {
      const path = route.url.replace(/:(\w+)/g, '{$1}');
      paths[path] = { ...paths[path], [route.method.toLowerCase()]: this.operation(route) };
    }
    return {
      openapi: '3.1.0',
      info: { title: 'Deadheat', version: VERSION, description: 'Queues, state, deployments and service calls.' },
      servers: [{ url: '/' }],
      security: [{ token: [] }],
      paths,
      components: { securitySchemes: { token: TOKEN_SCHEME }, schemas: this.components },
    };
  }

  private operation(route: OpenApi['routes'][number]): object {
    const { method, url, id, summary, description, takes = {}, gives, media, open } = route;
    const response = (status: string, body: z.ZodType | string): object => {
      const failure = !/^[23]/.test(status);
      const schema = typeof body !== 'string' ? body : failure ? Problem : undefined;
      const type = failure ? PROBLEM_MEDIA : (media ?? 'application/json');
      return {
        description: typeof body === 'string' ? body : (body.description ?? summary),
        content: schema && { [type]: { schema: this.schemaOf(schema) } },
      };
    };
    const answers = Object.entries({ ...gives, default: 'A failure. Its code says what to do about it.' });
    return {
      operationId: id,
      summary,
      description,
      security: open ? [] : [{ token: [ruleOf(`${method} ${url}`)?.role ?? 'cluster'] }],
      parameters: [
        ...this.parameters('path', takes.params),
        ...this.parameters('query', takes.querystring),
        ...this.parameters('header', takes.headers),
      ],
      requestBody: takes.body && {
        required: !takes.body.safeParse(undefined).success,
        content: { 'application/json': { schema: this.schemaOf(takes.body) } },
      },
      responses: Object.fromEntries(answers.map(([status, body]) => [status, response(status, body)])),
    };
  }

  private parameters(place: string, object: z.ZodType | undefined): object[] {
    const { properties = {}, required = [] } = object ? this.schemaOf(object) : {};
    return Object.entries(properties as Record<string, JsonSchema>).map(([name, { description, ...schema }]) => ({
      name,
      in: place,
      required: required.includes(name),
      description,
      schema,
    }));
  }

  /** A schema with an id becomes a component. */
  private schemaOf(schema: z.ZodType): JsonSchema {
    // Zod takes only an inner schema out into `$defs`.
    const text = JSON.stringify(z.toJSONSchema(z.array(schema), { io: 'input' }));
    const { items, $defs } = JSON.parse(text.replaceAll('"#/$defs/', '"#/components/schemas/'));
    Object.assign(this.components, $defs);
    return items;
  }
}
