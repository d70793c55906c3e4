import { createHash } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { z } from 'zod';
import { DeadheatError } from '../../packages/protocol/errors.js';
import { makePass, PASS_LIFE_MS } from '../../packages/runtime/console-pass.js';
import { packageFile } from '../../packages/runtime/package-files.js';
import { addRoute, flag, type HttpSurroundings } from './route.js';

const FOLDER = packageFile('dist/console');

const TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.txt': 'text/plain; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.woff2': 'font/woff2',
};

/** The page may reach nothing but this gateway, and may turn no string into markup or code. */
const POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'font', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

/** The files hold nothing about the cluster, so they need no token. */
export function addConsoleRoutes(app: FastifyInstance, { node }: HttpSurroundings): void {
  const options: object = { config: { open: true } };
  app.get('/', options, (_, reply) => sendFile('index.html', reply));
  app.get<{ Params: { file: string } }>('/console/:file', options, ({ params }, reply) => sendFile(params.file, reply));
  // A POST, so that only a token gets a pass, and a pass can't renew itself.
  addRoute(app, {
    method: 'POST',
    url: '/console/pass',
    id: 'makePass',
    summary: 'Trade a token for a console pass',
    description: "A pass makes only GET requests, with the role read and the token's prefixes. It ends with the token.",
    takes: { querystring: z.strictObject({ link: flag('For a link: it lasts a day, and not 30.') }) },
    gives: { 200: z.object({ pass: z.string() }) },
    async handle({ querystring: { link } }, { request }) {
      const expiresAt = Date.now() + PASS_LIFE_MS[link ? 'inLink' : 'forToken'];
      return { pass: makePass(node.config.token, expiresAt, request.guest?.hash) };
    },
  });
}

async function sendFile(name: string, reply: FastifyReply): Promise<FastifyReply> {
  const names = await readdir(FOLDER).catch(() => {
    throw new DeadheatError('NOT_FOUND', 'The console is not built. Run `npm run build`.');
  });
  if (!names.includes(name)) throw new DeadheatError('NOT_FOUND', 'The console has no such file. It starts at /.');
  const content = await readFile(join(FOLDER, name));
  const etag = `"${createHash('sha256').update(content).digest('base64url')}"`;
  reply.type(TYPES[extname(name)]!).headers({
    etag,
    'cache-control': 'no-cache',
    'content-security-policy': POLICY,
    'referrer-policy': 'no-referrer',
    'x-content-type-options': 'nosniff',
  });
  return reply.request.headers['if-none-match'] === etag ? reply.code(304).send() : reply.send(content);
}
