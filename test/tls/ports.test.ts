import { once } from 'node:events';
import { copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer as createPlainServer } from 'node:http';
import { Agent, createServer, get } from 'node:https';
import { type AddressInfo, connect as connectPlainly } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { HttpGateway } from '../../packages/client/gateway-http.js';
import { connect } from '../../packages/client/public.js';
import { NodeServiceService } from '../../packages/protocol/generated/deadheat/v1/grid.js';
import { Certificates } from '../../packages/runtime/certificates.js';
import { UnaryCaller } from '../../packages/runtime/grpc-client.js';
import { GrpcServer } from '../../packages/runtime/grpc-server.js';
import { ServerTls } from '../../packages/runtime/tls-server.js';
import { newAuthority, renew } from '../support/certificates.js';

const token = 'the-token';
const [authority, stranger] = [newAuthority(), newAuthority('another CA')];
const { ca } = authority;
const [good, foreign] = [authority.issue(), stranger.issue()];
const [expired, misnamed] = [authority.issue({ hours: [-2, -1] }), authority.issue({ names: ['elsewhere.example'] })];
const pemsOf = (files: object) =>
  Object.fromEntries(Object.entries(files).map(([part, file]) => [part, readFileSync(file, 'utf8')]));

function serverTls(settings: object) {
  const warnings: string[] = [];
  const tls = new ServerTls({ ca, name: '127.0.0.1', ...settings }, { info() {}, warn: (line) => warnings.push(line) });
  onTestFinished(() => tls.close());
  return Object.assign(tls, { warnings });
}

async function grpcPort(tls?: ServerTls) {
  const server = new GrpcServer(token, tls);
  server.add({ ping: NodeServiceService.ping }, { ping: (_call, reply) => reply(null, {}) });
  onTestFinished(() => server.drain());
  return `127.0.0.1:${await server.listen('127.0.0.1', 0)}`;
}

function pinger(address: string, tls?: object) {
  const caller = new UnaryCaller(token, tls);
  onTestFinished(() => caller.close());
  return () => caller.call(address, NodeServiceService.ping, {}, 10_000);
}

async function httpPort(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test.for([
  [/expired at .* Renew it/, expired],
  [/not valid until/, authority.issue({ hours: [1, 2] })],
  [/not for 127.0.0.1.*DNS:elsewhere.example/, misnamed],
  [/not signed by the CA/, foreign],
  [/lacks the extended key usage clientAuth/, { ...authority.issue({ usage: 'serverAuth' }), mutual: true }],
  [/key .* is not the certificate's key/, { ...good, key: foreign.key }],
  [/certificate .* is not whole certificates/, { cert: good.key, key: good.key }],
  [/key .* is not a private key/, { cert: good.cert, key: good.cert }],
  [/CA \/absent can't be read \(ENOENT\)/, { ...good, ca: '/absent' }],
] as const)('a service refuses to start with files of which it says %s', ([message, settings]) => {
  expect(() => serverTls(settings)).toThrow(message);
});

test('an error never quotes a key that was given as text, whole or damaged', () => {
  const { key } = pemsOf(foreign);
  const lines = key.trim().split('\n').slice(1, -1);
  for (const given of [key, lines.join('\n'), lines.join(''), lines.join(' '), btoa(key)])
    expect(() => Certificates.of({ cert: good.cert, key: given }).latest()).toThrow(/^The TLS key (is not|can't)/);
});

test.for([
  [/not signed by a CA that is trusted here.*DEADHEAT_TLS_CA/, foreign],
  [/not for 127.0.0.1. It has DNS:elsewhere.example/, misnamed],
  [/has expired/, expired],
  [/does not speak TLS/, undefined],
] as const)('over HTTP and gRPC alike, a caller says %s', async ([message, files]) => {
  const address = await httpPort(
    files ? createServer({ ...pemsOf(files), ALPNProtocols: ['h2', 'http/1.1'] }) : createPlainServer(),
  );
  const refusal = (code: string) => ({ code, message: expect.stringMatching(message) });
  await expect(connect({ url: `https://${address}`, token, tls: { ca } })).rejects.toMatchObject(refusal('TLS_FAILED'));
  await expect(pinger(address, { ca })()).rejects.toMatchObject(refusal('UNAVAILABLE'));
});

test('a caller without TLS is told that the port has it', async () => {
  const tls = serverTls(good);
  const url = `http://${await httpPort(tls.httpServer({}, () => {}))}`;
  await expect(connect({ url, token })).rejects.toMatchObject({
    code: 'TLS_FAILED',
    message: expect.stringContaining('Use https:'),
  });
  await expect(connect({ url, token, tls: { ca } })).rejects.toThrow('Use an https:// URL');
  await expect(pinger(await grpcPort(tls))()).rejects.toThrow('If it speaks TLS');
});

test('behind a proxy with TLS, the token does not go on to a gRPC port without it', async () => {
  const grpc = await grpcPort();
  const directions = JSON.stringify({ root: [grpc], grpc, tls: false });
  const url = `https://${await httpPort(createServer(pemsOf(good), (_request, response) => response.end(directions)))}`;
  expect(await new HttpGateway({ url, token, tls: pemsOf({ ca }) }).directions()).toMatchObject({ grpc });
  await expect(connect({ url, token, tls: { ca }, timeout: 500 })).rejects.toThrow('does not speak TLS');
});

test("under mutual TLS only the CA's valid certificates count, also in a resumed session", async () => {
  const tls = serverTls({ ...good, mutual: true });
  const grpc = await grpcPort(tls);
  const http = await httpPort(
    tls.httpServer({}, ({ socket }, response) =>
      response.end(`${tls.refusalOf(socket)?.code} ${(socket as never as { isSessionReused }).isSessionReused()}`),
    ),
  );
  for (const files of [good, {}, foreign, expired, authority.issue({ usage: 'serverAuth' })]) {
    const agent = new Agent(pemsOf({ ca, ...files }));
    const ask = async () => text((await once(get(`https://${http}`, { agent }), 'response'))[0]);
    const code = files === good ? undefined : 'UNAUTHENTICATED';
    expect([await ask(), await ask()]).toEqual([`${code} false`, `${code} true`]);
    if (files !== expired) expect((await pinger(grpc, { ca, ...files })().catch((error) => error)).code).toBe(code);
  }
});

test('new connections get renewed files, open ones carry on, and broken files are not taken', async () => {
  const files = authority.issue();
  const tls = serverTls({ ...files, ca: undefined });
  const grpc = await grpcPort(tls);
  const url = `https://${await httpPort(tls.httpServer({}, (_request, response) => response.end('{}')))}`;
  const works = (trusted: string) =>
    Promise.all([
      pinger(grpc, { ca: trusted })(),
      new HttpGateway({ url, token, tls: { ca: trusted } }).request('GET', ''),
    ]);
  const open = pinger(grpc, { ca });
  await open();

  copyFileSync(foreign.cert, files.cert);
  await expect.poll(() => tls.warnings).toEqual([expect.stringMatching(/not the certificate's key.*stay in use/)]);
  await works(ca);
  renew(files, foreign);
  await expect.poll(() => works(stranger.ca)).toEqual([{}, {}]);
  await expect(works(ca)).rejects.toThrow('not signed by a CA');
  expect([await open(), tls.problems]).toEqual([{}, []]);
});

test('a caller keeps its last whole files', () => {
  const files = authority.issue();
  const certificates = Certificates.of(files);
  const first = certificates.latest();
  writeFileSync(files.cert, pemsOf(good).cert.slice(0, 200));
  expect(certificates.latest()).toBe(first);
  rmSync(files.key);
  expect(certificates.latest()).toBe(first);
  renew(files, good);
  expect(certificates.latest().pems.cert).toBe(pemsOf(good).cert);
});

test('a certificate near its end is a problem', () => {
  expect(serverTls(authority.issue({ hours: [-20, 1] })).problems).toEqual([expect.stringMatching(/expires at/)]);
});

test('a caller that says nothing does not keep a port from closing', async () => {
  const server = serverTls(good).httpServer({}, () => {});
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const silent = connectPlainly((server.address() as AddressInfo).port, '127.0.0.1').on('error', () => {});
  await once(server, 'connection');
  await Promise.all([once(server.close(), 'close'), once(silent.resume(), 'close')]);
  expect(silent.destroyed).toBe(true);
});
