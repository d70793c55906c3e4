import { type NodeEntry, partitionLogs, stateLogs } from '../../packages/client/catalog-entries.js';
import type { Definition } from '../../packages/grid/manifest.js';
import { recover } from '../../packages/grid/orders/recover.js';
import { gatherStatus } from '../../packages/grid/status.js';
import { Grid, type GridNode } from '../sim/world/grid.js';
import type { Stage } from './stage.js';

/** What a story can restore apart from the rest: the catalog, the sinks' database, or the logs of a queue or deployment. */
export type Part = 'catalog' | 'database' | (string & {});

/** A grid whose stores a story takes back in time. */
export class RestoreStage {
  private readonly grid: Grid;
  private nodes: GridNode[] = [];
  private release = 0;

  constructor(
    private readonly stage: Stage,
    readonly definitions: unknown[],
  ) {
    this.grid = new Grid(stage, () => definitions as Definition[]);
    this.grid.startGateway('gateway');
  }

  async startNodes(): Promise<void> {
    this.nodes = [0, 1].flatMap((twin) => [
      this.grid.startNode(`runner-${twin}`, 'handler-runner'),
      this.grid.startNode(`sink-${twin}`, 'db-sink'),
    ]);
    await this.stage.sim.sleep(200);
  }

  node(id: string): GridNode {
    return this.nodes.find(({ entry }) => entry.id === id)!;
  }

  killNodes(): void {
    for (const node of this.nodes) node.retire();
  }

  deploy() {
    return this.grid.deploy(this.stage.admin, ++this.release);
  }

  /** Gives what puts these parts back as they are now. */
  backUp(...parts: Part[]): () => Promise<void> {
    const { stores, database, sim } = this.stage;
    const copies = stores.map(({ cells }) => new Map(cells));
    const restoreDatabase = database.backUp();
    return async () => {
      this.stage.dismissCheckers();
      if (parts.includes('database')) restoreDatabase();
      const cells = parts.flatMap((part) => this.logsOf(part)).map(({ id }) => `log/${id}`);
      for (const [index, store] of stores.entries()) {
        for (const cell of cells) {
          const copy = copies[index]!.get(cell);
          if (copy) store.cells.set(cell, copy);
          else store.cells.delete(cell);
        }
        store.reconnect();
      }
      await sim.sleep(100);
    };
  }

  recover(name: string, confirm = true) {
    return recover(this.stage.admin, { name, confirm, preview: !confirm, requestId: '' }, this.ask);
  }

  status() {
    return gatherStatus(this.stage.admin, this.ask);
  }

  /** What blocks its replicas, once every check has had its turn. */
  async halts(name: string) {
    await this.stage.sim.sleep(22_000);
    const { shards } = (await this.status()).deployments.find((one) => one.name === name)!;
    return shards.flatMap(({ replicas }) => replicas.flatMap(({ blocked }) => blocked ?? []));
  }

  readonly ask = async ({ id }: NodeEntry) => {
    return { node: id, replicas: [], problems: [], workers: [], ...(await this.node(id)?.agent?.report()) };
  };

  private logsOf(part: Part): readonly { id: string }[] {
    const { catalog } = this.stage.admin;
    if (part === 'catalog' || part === 'database') return [{ id: part }];
    const queue = catalog.get('queue', part);
    return queue ? partitionLogs(queue) : stateLogs(catalog.get('deployment', part)!);
  }
}
