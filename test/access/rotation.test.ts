import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../packages/client/public.js';
import { http, upTo, valuesIn } from '../cluster/callers.js';
import { launch } from '../cluster/command.js';
import { countingJob } from '../cluster/jobs.js';
import { writeModule } from '../support/cluster.js';
import { freePort, tempFolder } from '../support/servers.js';

test("the cluster's token is replaced by rolling restarts, while a job and an application go on", async () => {
  const [root, port] = [`${await freePort()}`, `${await freePort()}`];
  const store = ['--store', `default=embedded:${tempFolder()}`];
  const services = Object.entries({
    'state-service': [...store, '--port', root],
    'queue-service': store,
    'handler-runner': [],
    gateway: ['--port', port],
  });
  const start = async ([service, flags]: (typeof services)[number], token: string, extra: string) => {
    const env = { DEADHEAT_ROOT: `127.0.0.1:${root}`, DEADHEAT_TOKEN: token, DEADHEAT_EXTRA_TOKEN: extra };
    const running = launch(['serve', service, '--id', service, ...flags], { env });
    await running.says('is ready');
    return running;
  };
  const at = (token: string) => ({ url: `http://127.0.0.1:${port}`, grpc: '', token });
  const statuses = () =>
    Promise.all(['old', 'new'].map(async (token) => (await http(at(token), 'GET /v1/queues')).status));

  // It begins where the first round ends.
  const running = await Promise.all(services.map((service) => start(service, 'old', 'new')));
  expect(await statuses()).toEqual([200, 200]);
  const app = await connect(at((await http(at('old'), 'POST /v1/tokens', { name: 'app', role: 'admin' })).body.token));
  onTestFinished(() => app.close());
  await app.deploy(writeModule(countingJob('job')));

  let sent = 0;
  for (const extra of ['old', '']) {
    for (const [index, service] of services.entries()) {
      await running[index]!.stop();
      running[index] = await start(service, 'new', extra);
      await app.append('job-in', { value: sent++ });
      await expect.poll(() => valuesIn(app, 'job-out')).toEqual(upTo(sent).map((count) => count + 1));
    }
  }
  expect(await statuses()).toEqual([401, 200]);
});
