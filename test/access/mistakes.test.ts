import { expect, test } from 'vitest';
import { HttpGateway } from '../../packages/client/gateway-http.js';
import { newSecret } from '../../packages/runtime/auth.js';
import { newAuthority } from '../support/certificates.js';
import { runCli } from '../support/cluster.js';
import { tempFolder } from '../support/scratch.js';

const { secret } = newSecret();
const up = ['up', '--port', '0'];
const serve = ['serve', 'queue-service', '--grpc-port', '0'];

test.for([
  [up, 'DEADHEAT_TOKEN'],
  [serve, 'DEADHEAT_TOKEN'],
  [serve, 'DEADHEAT_EXTRA_TOKEN'],
] as const)("%j doesn't take an issued token in %s as the cluster's", async ([args, variable]) => {
  const env = { DEADHEAT_TOKEN: 'the-own-token', [variable]: secret };
  const { code, stderr } = await runCli([...args], { cwd: tempFolder(), env });
  expect([code, stderr]).toEqual([1, expect.stringContaining(`${variable} holds a token from`)]);
});

test('up refuses a certificate without its CA', async () => {
  const { cert, key } = newAuthority().issue();
  const { code, stderr } = await runCli([...up, '--tls-cert', cert, '--tls-key', key], { cwd: tempFolder() });
  expect([code, stderr]).toEqual([2, expect.stringContaining('up needs --tls-ca')]);
});

test('up refuses a certificate whose CA has expired', async () => {
  const { ca, issue } = newAuthority('an old CA', [-2, -1]);
  const { cert, key } = issue();
  const files = ['--tls-cert', cert, '--tls-key', key, '--tls-ca', ca];
  const { code, stderr } = await runCli([...up, ...files], { cwd: tempFolder() });
  expect([code, stderr]).toEqual([1, expect.stringContaining(`The TLS CA ${ca} expired at`)]);
});

test("a client's token may end with its file's newline, but has none inside", () => {
  const tokenOf = (token: string) => new HttpGateway({ url: 'http://streams.example', token }).token;
  expect([tokenOf(`${secret}\n`), tokenOf(`${secret}\r\n`)]).toEqual([secret, secret]);
  for (const token of [`${secret}\nx-other: 1`, '\n']) expect(() => tokenOf(token)).toThrow(/printable ASCII/);
});
