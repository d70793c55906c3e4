import type { Command } from 'commander';
import { show } from '../output.js';

export function addConsole(program: Command): void {
  program
    .command('console')
    .description('print a link that signs in to the console, to read only, for a day')
    .action(async () => {
      const [{ HttpGateway }, { linkWithPass }] = await Promise.all([
        import('../../client/gateway-http.js'),
        import('../../runtime/console-pass.js'),
      ]);
      const gateway = new HttpGateway({});
      const { pass } = await gateway.request<{ pass: string }>('POST', 'console/pass?link=true', { field: 'pass' });
      await show(program.opts().json, { link: linkWithPass(gateway.url.href, pass) }, ({ link }) => link);
    });
}
