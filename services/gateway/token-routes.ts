import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { createToken, listTokens, revokeToken, rotateToken, TOKEN_LIMITS } from '../../packages/api/access/tokens.js';
import { toMs } from '../../packages/protocol/duration.js';
import { ROLES } from '../../packages/protocol/grant.js';
import { addRoute, flag, type HttpSurroundings } from './route.js';
import { Nothing } from './schemas.js';

const params = z.object({ name: z.string() });
const duration = z.union([z.string(), z.number()]);
// An empty prefix is most likely an unset variable, and would cover everything.
const prefix = z
  .string()
  .min(1, 'a prefix is empty. Give its text, or no prefixes for a token that reaches every name')
  .max(TOKEN_LIMITS.prefixLength)
  .refine((text) => text.isWellFormed(), 'expected whole characters')
  .refine((text) => !text.includes('*'), 'a prefix is plain text, so leave the * out');
const Token = z
  .object({
    name: z.string(),
    role: z.enum(ROLES),
    prefixes: z.array(z.string()).describe('With none, it reaches every name.'),
    secrets: z
      .array(z.object({ createdAt: z.int(), expiresAt: z.int().optional() }))
      .describe('Those that work, newest first. There are several during a rotation, and none once it has expired.'),
  })
  .meta({ id: 'Token' });
const Issued = Token.extend({ token: z.string().describe('The new secret. It is given only this once.') }).meta({
  id: 'IssuedToken',
});

export function addTokenRoutes(app: FastifyInstance, { cluster }: HttpSurroundings): void {
  addRoute(app, {
    method: 'GET',
    url: '/v1/tokens',
    id: 'listTokens',
    summary: 'List the tokens, without their secrets',
    gives: { 200: z.object({ tokens: z.array(Token) }) },
    handle: async () => ({ tokens: await listTokens(cluster) }),
  });

  addRoute(app, {
    method: 'POST',
    url: '/v1/tokens',
    id: 'createToken',
    summary: 'Issue a token',
    takes: {
      body: z.strictObject({
        name: z.string(),
        role: z.enum(ROLES),
        prefixes: z
          .array(prefix)
          .max(TOKEN_LIMITS.prefixes)
          .default([])
          .describe('Limits it to the queues, deployments, groups and registers whose names start with one of these.'),
        expires: duration
          .optional()
          .describe('How long each of its secrets lasts, such as "90d". For ever by default.'),
      }),
    },
    gives: { 201: Issued, 409: 'The name is taken' },
    async handle({ body: { expires, ...grant } }, reply) {
      const issued = await createToken(cluster, grant, expires === undefined ? undefined : toMs(expires, 'expires'));
      reply.code(201).header('cache-control', 'no-store');
      return issued;
    },
  });

  addRoute(app, {
    method: 'POST',
    url: '/v1/tokens/:name/rotate',
    id: 'rotateToken',
    summary: 'Give a token a new secret',
    takes: {
      params,
      body: z
        .strictObject({ overlap: duration.default('24h').describe('How long its earlier secrets go on working.') })
        .prefault({}),
    },
    gives: { 200: Issued },
    handle({ params, body }, reply) {
      reply.header('cache-control', 'no-store');
      return rotateToken(cluster, params.name, toMs(body.overlap, 'overlap'));
    },
  });

  addRoute(app, {
    method: 'DELETE',
    url: '/v1/tokens/:name',
    id: 'revokeToken',
    summary: 'Revoke a token, and end its open streams and its console passes',
    takes: { params, querystring: z.strictObject({ old: flag('Keeps the token and its newest secret.') }) },
    gives: { 200: Nothing },
    handle: ({ params, querystring }) => revokeToken(cluster, params.name, querystring.old).then(() => ({})),
  });
}
