import { generateKeyPairSync } from 'node:crypto';
import { chmodSync, chownSync, copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { newAuthority } from '../support/certificates.js';
import { serverAccount } from '../support/postgres-server.js';
import { askEtcd, freePort, sql, startEtcd, startPostgres, tempFolder } from '../support/servers.js';

type Authority = ReturnType<typeof newAuthority>;

/** Over TLS alone, it lets in `app` by its password and `certified` by its certificate. */
export async function startSecurePostgres(authority: Authority, password: string) {
  const folder = tempFolder();
  const owner = await serverAccount();
  chmodSync(folder, 0o755);
  const files = Object.entries({ ca: authority.ca, ...authority.issue() }).map(([part, source]) => {
    copyFileSync(source, join(folder, part));
    if (owner) chownSync(join(folder, part), owner.uid, owner.gid);
    return [`ssl_${part}_file`, join(folder, part)];
  });
  const rules = ['host all postgres all trust', 'hostssl all app all scram-sha-256', 'hostssl all certified all cert'];
  writeFileSync(join(folder, 'hba'), rules.join('\n'));
  const settings = { ssl: 'on', hba_file: join(folder, 'hba'), ...Object.fromEntries(files) };
  const server = await startPostgres({ settings });
  await sql(server.url, `create user app superuser password '${password}'; create user certified superuser`);
  return { ...server, address: new URL(server.url).host };
}

/** It wants a client certificate, and lets `app` use the prefix `deadheat`. */
export async function startSecureEtcd(authority: Authority, password: string, tokenLife = '1h') {
  const address = `127.0.0.1:${await freePort()}`;
  const { cert, key } = authority.issue();
  const signingKey = join(tempFolder(), 'jwt');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(signingKey, privateKey.export({ type: 'sec1', format: 'pem' }));
  const server = await startEtcd({
    flags: (endpoint) => ({
      'listen-client-urls': `http://${endpoint},https://${address}`,
      'cert-file': cert,
      'key-file': key,
      'trusted-ca-file': authority.ca,
      'auth-token': `jwt,priv-key=${signingKey},sign-method=ES256,ttl=${tokenLife}`,
      'bcrypt-cost': 4,
    }),
  });
  const { endpoint } = server.members[0]!;
  const perm = { permType: 'READWRITE', key: btoa('/deadheat/'), range_end: btoa('/deadheat0') };
  for (const name of ['root', 'app']) {
    await askEtcd(endpoint, 'auth/user/add', { name, password });
    await askEtcd(endpoint, 'auth/role/add', { name });
    await askEtcd(endpoint, 'auth/user/grant', { user: name, role: name });
  }
  await askEtcd(endpoint, 'auth/role/grant', { name: 'app', perm });
  return { ...server, address, endpoint, enableAuth: () => askEtcd(endpoint, 'auth/enable') };
}
