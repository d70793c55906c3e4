import type { QueueFormat } from '../../../packages/client/queue-format.js';
import type { Definition } from '../../../packages/grid/manifest.js';
import { defineHandler } from '../../../packages/sdk/handler.js';
import { type AnyQueue, defineQueue } from '../../../packages/sdk/queue.js';
import { defineSink } from '../../../packages/sdk/sink.js';
import { sql } from '../../../packages/sdk/sql.js';
import { type Footprint, Trail } from '../checkers/trail.js';
import type { Process } from '../world/process.js';
import type { Site } from '../world/site.js';
import { sometimesLater } from './racers.js';
import { pickCleaning, pickPlacement } from './workload.js';
import { Writers } from './writers.js';

interface Stage {
  readonly name: string;
  readonly inputs: readonly AnyQueue[];
  readonly trail: AnyQueue;
  /** A second output, whose partitions every shard writes to. */
  readonly copies?: AnyQueue;
}

/** Sources, one or two handlers that are as far from deterministic as they can be, and often a sink. */
export class Chain {
  readonly partitions: number;
  readonly stages: Stage[];
  readonly sinkInput: AnyQueue | undefined;
  readonly copies: AnyQueue | undefined;
  readonly trails = new Map<string, Trail[]>();
  private readonly sources: AnyQueue[];
  private readonly formats = new Map<AnyQueue, QueueFormat>();
  private readonly rowCounts: number[];
  private readonly hedge: number | 'auto';
  private readonly asyncShare: number;

  constructor(
    private readonly site: Site,
    cleanedShare: number,
  ) {
    const { random } = site.sim;
    this.partitions = random.pick([1, 1, 2]);
    const queue = (name: string) =>
      defineQueue(name, {
        ...pickPlacement(site, this.partitions),
        ...(random.chance(cleanedShare) ? pickCleaning(site) : {}),
      });
    this.sources = random.chance(0.35) ? [queue('left'), queue('right')] : [queue('left')];
    this.copies = random.chance(0.3) ? defineQueue('copies', pickPlacement(site, 2)) : undefined;
    this.stages = [{ name: 'first', inputs: this.sources, trail: queue('middle'), copies: this.copies }];
    if (random.chance(0.25))
      this.stages.push({ name: 'second', inputs: [this.stages[0]!.trail], trail: queue('last') });
    this.sinkInput = random.chance(0.4) ? this.stages.at(-1)!.trail : undefined;
    this.rowCounts = Array(this.partitions).fill(0);
    this.hedge = random.pick([0, 0, 5, 'auto'] as const);
    this.asyncShare = random.pick([0, 0.3]);
  }

  /** Makes every queue but `copies`, and starts to check them. */
  async create(): Promise<void> {
    const { sim, database } = this.site;
    const queues = [...this.sources, ...this.stages.map(({ trail }) => trail)];
    for (const [index, format] of (await this.site.createQueues(queues)).entries()) {
      this.formats.set(queues[index]!, format);
    }
    for (const { name, inputs, trail } of this.stages) {
      const inputsOf = (shard: number) => inputs.map((input) => this.historiesOf(input)[shard]!);
      this.trails.set(
        name,
        this.historiesOf(trail).map((output, shard) => new Trail(sim, inputsOf(shard), output)),
      );
    }
    database.refuses = () => sim.random.chance(sim.faults.handlerThrows);
    database.onRow = (row) => {
      const partition = Number.parseInt(row, 10);
      const due = this.historiesOf(this.sinkInput!)[partition]!.records[this.rowCounts[partition]!++];
      const expected = due && `${partition} ${JSON.parse(due.value!).nonce}`;
      sim.check(row === expected, () => `The sink wrote the row "${row}" where "${expected}" was due.`);
    };
  }

  feed(ready?: () => boolean) {
    const turns = this.sources.length > 1 ? 3 : 5;
    return this.sources.map((source) =>
      new Writers(this.site, this.formats.get(source)!).plain(`${source.name}-producer`, turns, ready),
    );
  }

  /** The user's module, as one process loads it. */
  definitions(release: number, process: Process): Definition[] {
    const handlers = this.stages.map((stage) => this.handler(stage, release, process));
    if (!this.sinkInput) return handlers;
    const sink = defineSink<Footprint>({
      name: 'sink',
      input: this.sinkInput,
      write: ({ partition, value }) => sql`insert into footprints values (${`${partition} ${value.nonce}`})`,
    });
    return [...handlers, sink as Definition];
  }

  async drained(): Promise<void> {
    const { sim } = this.site;
    const sunk = () =>
      !this.sinkInput ||
      this.historiesOf(this.sinkInput).every(({ records }, partition) => records.length === this.rowCounts[partition]);
    const handled = () => [...this.trails.values()].flat().every(({ complete }) => complete);
    await sim.until('every record is handled', handled);
    await sim.until('every record is in the sink or handled', () => handled() && sunk());
  }

  /** `idOf` gives a handler's deployment id. */
  async verify(idOf: (name: string) => string): Promise<void> {
    const { sim, ledger, admin } = this.site;
    await this.drained();
    for (const [name, trails] of this.trails) {
      for (const [shard, trail] of trails.entries()) trail.checkState(ledger.of(`${idOf(name)}.${shard}`));
    }
    if (!this.copies) return;
    const nonces = this.trails.get('first')!.flatMap((trail) => trail.nonces);
    const histories = this.site.historiesOf({ entry: await admin.queue(this.copies.name) });
    const copied = () => histories.flatMap(({ records }) => records.map(({ key }) => key));
    await sim.until('the second output is complete', () => copied().length >= nonces.length);
    sim.check(copied().sort().join() === nonces.sort().join(), () => 'Two outputs of one handler disagree.');
  }

  historiesOf(queue: AnyQueue) {
    return this.site.historiesOf(this.formats.get(queue)!);
  }

  private handler({ name, inputs, trail, copies }: Stage, release: number, process: Process): Definition {
    const { sim } = this.site;
    const { random } = sim;
    return defineHandler({
      name,
      inputs,
      outputs: copies ? [trail, copies] : [trail],
      hedge: this.hedge,
      timeout: '200ms',
      state: () => ({ nonce: '' }),
      handle: (record, ctx) => {
        const [previous, nonce, cleared] = [ctx.state.nonce, random.id(), record.value === null || random.chance(0.1)];
        const input = inputs.findIndex((queue) => queue.name === record.queue);
        ctx.state.nonce = nonce;
        ctx.emit(trail, { input, offset: record.offset, previous, nonce, cleared, now: ctx.now, release });
        const finish = () => {
          if (random.chance(sim.faults.handlerThrows)) throw new Error('The handler fails halfway.');
          if (copies) ctx.emit(copies, 0, { key: nonce });
          if (cleared) ctx.clear();
        };
        return sometimesLater(this.site, process, this.asyncShare, finish);
      },
    }) as Definition;
  }
}
