import type { Client } from '../client/client.js';
import type { Connection } from '../client/connection.js';

/** A person at a terminal would rather hear the cause than wait. */
const PATIENCE = '10s';

export async function withClient<T>(use: (client: Client, connection: Connection) => Promise<T>): Promise<T> {
  const [{ Client }, { openConnection }] = await Promise.all([
    import('../client/client.js'),
    import('../client/connection.js'),
  ]);
  const connection = await openConnection({ timeout: PATIENCE });
  const client = new Client(connection);
  try {
    return await use(client, connection);
  } finally {
    await client.close();
  }
}
