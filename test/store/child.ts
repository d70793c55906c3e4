// What the tests run in a process of its own, to kill it, freeze it or limit it.
import { lockFolder } from '../../packages/store/folder-lock.js';
import { openStore } from '../../packages/store/open.js';

const [role, target] = process.argv.slice(2) as [keyof typeof ROLES, string];
const open = () => openStore(target, { namespace: 'queue', onProblem: console.error });
const tell = (message: unknown) => process.send!(message);

const ROLES = {
  async lock() {
    await lockFolder(target);
    tell('locked');
  },

  /** Keeps the last three versions as blobs, and tells of each commit once it is acknowledged. */
  async write() {
    const store = await open();
    for (let version = ((await store.read('cell'))?.version ?? 0) + 1; ; version++) {
      const head = Buffer.from(String(version));
      const puts = [{ number: version, bytes: Buffer.alloc(20_000, version) }];
      const deletes = version > 3 ? [{ after: 0, through: version - 3 }] : [];
      if (await store.commit('cell', version - 1, { version, head, puts, deletes })) tell(version);
    }
  },

  /** Tells what comes of a commit that fits, one that doesn't, and one more that does. */
  async overflow() {
    const store = await open();
    const outcomes = [];
    for (const [number, size] of [10, 1_500_000, 10].entries()) {
      const { version = 0 } = (await store.read('cell')) ?? {};
      const puts = [{ number: number + 1, bytes: Buffer.alloc(size) }];
      const commit = { version: version + 1, head: Buffer.alloc(0), puts, deletes: [] };
      outcomes.push(await store.commit('cell', version, commit).catch((error) => error.code));
    }
    await store.close();
    tell(outcomes);
  },

  async close() {
    const store = await open();
    await new Promise<void>((resumed) => store.watch({ changed() {}, resumed }));
    tell('watching');
    await new Promise((resolve) => process.once('message', resolve));
    await store.close();
    process.channel?.unref();
  },
};

process.once('disconnect', () => process.exit(1));
await ROLES[role]();
