import { chmodSync } from 'node:fs';
import { findProgram, type StoreServer, startEtcd, startPostgres, tempFolder } from './servers.js';
import { SERVER_VARIABLES } from './stores.js';

/** Starts the PostgreSQL and the etcd that all test files share. */
export default async function setUp() {
  const scratch = tempFolder();
  // PostgreSQL may run as another user, who must be able to reach its own folder inside.
  chmodSync(scratch, 0o711);
  process.env.TEST_SCRATCH_FOLDER = scratch;

  // One after the other, since apt-get installs one thing at a time.
  const hasPostgres = await findProgram('initdb');
  const hasEtcd = await findProgram('etcd');
  const servers: StoreServer[] = [];
  const share = (variable: string) => (server: StoreServer) => {
    servers.push(server);
    process.env[variable] = server.url;
  };
  await Promise.all([
    hasPostgres && startPostgres().then(share(SERVER_VARIABLES.postgres)),
    hasEtcd && startEtcd().then(share(SERVER_VARIABLES.etcd)),
  ]);
  return async () => void (await Promise.all(servers.map((server) => server.stop())));
}
