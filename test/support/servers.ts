// Real servers on loopback ports. Nothing here needs vitest, so benchmarks and the chaos run use it too.
export { askEtcd, type EtcdMember, type EtcdServer, startEtcd } from './etcd-server.js';
export { sql, startPostgres } from './postgres-server.js';
export { findProgram } from './programs.js';
export { freePort, tempFolder } from './scratch.js';
export type { StoreServer } from './server-process.js';
