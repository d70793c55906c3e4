import type { Patch } from './bundle.js';
import { MOVE_MUTATIONS } from './move-mutations.js';
import type { WorkloadName } from './run-seed.js';

/** A rule taken out of the shipped code. */
export interface Mutation {
  readonly name: string;
  readonly patches: readonly Patch[];
  /** Parts of the names of the stories in `test/traps` that must fail without the rule. */
  readonly stories: readonly string[];
  /** Set where the simulator's faults and workloads don't reach the rule. */
  readonly storiesOnly?: true;
  /** Set where only one workload reaches the rule, to save running the others. */
  readonly workload?: WorkloadName;
}

export const MUTATIONS: readonly Mutation[] = [
  ...MOVE_MUTATIONS,
  {
    name: 'A write is recognised by its value',
    patches: [['log/push.ts', 'isWrite(frame, token, checksumOf(batch.bytes))', 'frame.batch.equals(batch.bytes)']],
    stories: ['push equal records'],
  },
  {
    name: 'A retried swap reads as lost',
    patches: [['log/push.ts', 'return own ?', 'return false ?']],
    stories: ['retried after a lost reply'],
  },
  {
    name: 'A duplicate is acknowledged before its original commits',
    patches: [
      [
        'log/log.ts',
        'const answer = change.apply(draft);',
        `const before = draft.stored; const answer = change.apply(draft);
         if (draft.changed && draft.stored === before) resolve(answer);`,
      ],
    ],
    stories: ['a duplicate is not acknowledged'],
  },
  {
    name: 'A write is acknowledged before it is durable',
    patches: [['log/log.ts', '// Every answer rests', 'if (draft.changed) for (const answer of answers) answer(); //']],
    stories: ['loses no acknowledged record', 'fails in the store'],
  },
  {
    name: 'A commit that lost its race counts as done',
    patches: [['log/log.ts', 'draft.toCommit(version)))) return false;', 'draft.toCommit(version)))) return true;']],
    stories: ['reverse of the order'],
  },
  {
    name: "A log does not remember its writers' sequences",
    patches: [
      [
        'log/append.ts',
        'writers: writers.filter((one) => one !== evicted),',
        'writers: writers.filter((one) => one.permanent),',
      ],
    ],
    stories: ['1,000 appends'],
  },
  {
    name: 'A sequence with other bytes counts as a duplicate',
    patches: [['log/append.ts', ' && writer.checksum === checksum', '']],
    stories: ['comes again with other bytes'],
    storiesOnly: true,
  },
  {
    name: 'A producer that gave up keeps its writer id',
    patches: [
      ['client/partition-writer.ts', 'this.token = this.newWriter();\n        this.endSeenAt', 'this.endSeenAt'],
    ],
    stories: ['goes on as a new writer'],
  },
  {
    name: 'A forgotten writer looks new',
    patches: [['log/append.ts', 'after < head.writerFloor', 'false']],
    stories: ["a forgotten writer's retry"],
  },
  {
    name: 'A shard is forgotten like any writer',
    patches: [['log/append.ts', 'writers.filter(({ permanent }) => !permanent)', 'writers']],
    stories: ['a shard is never forgotten'],
    storiesOnly: true,
  },
  {
    name: 'A retry picks its own partition and timestamps',
    patches: [
      [
        'client/idempotency.ts',
        'new Spread(format.entry, records, pin)',
        'new Spread(format.entry, records, defaults)',
      ],
    ],
    stories: ['a retry with an idempotency key'],
  },
  {
    name: 'A cache answers for gaps and conflicts',
    patches: [['log/log.ts', 'await this.swapIn(draft) : checked', 'await this.swapIn(draft) : true']],
    stories: ['missed every hint'],
  },
  {
    name: 'A cache answers for the end of the log',
    patches: [['log/log-server.ts', '(await log.load()).head', 'log.head ?? (await log.load()).head']],
    stories: ['missed every hint'],
  },
  {
    name: 'A late request takes a released hold again',
    patches: [['log/holds.ts', 'epoch !== draft.head.holdEpoch || ', '']],
    stories: ['delivered again much later'],
  },
  {
    name: 'A cursor is not checked against the history',
    patches: [
      ['log/read.ts', 'if (link === undefined) return true;', 'return true;'],
      ['log/read.ts', 'offset > head.end || !linksUp', '!linksUp'],
      ['log/push.ts', 'offset > end || (request.link ?? link) !== link', 'false'],
    ],
    stories: ['its input has lost commits', 'its state has lost commits'],
    storiesOnly: true,
  },
  {
    name: "A gap in a shard's sequence is accepted",
    patches: [['log/append.ts', 'token.sequence !== last + 1', 'false']],
    stories: ['its output has lost commits'],
    storiesOnly: true,
  },
  {
    name: 'Stored checksums are not checked',
    patches: [['log/envelope.ts', ' || bytes.readUInt32LE(1) !== crc32(body)', '']],
    stories: ['a flipped bit'],
    storiesOnly: true,
  },
  {
    name: "Retention forgets a log's writers",
    patches: [
      [
        'log/cleaner/retention.ts',
        'start: Math.max(current.start, offset),',
        'start: Math.max(current.start, offset), writers: [],',
      ],
    ],
    stories: ['a late replica cannot write again'],
  },
  {
    name: 'A log that has wholly expired starts again at 0',
    patches: [
      [
        'log/cleaner/retention.ts',
        'compactedBytes: Math.max(0,',
        `...(Math.min(start, chunk.through) === current.end && { start: 0, end: 0, active: { ...current.active, start: 0 } }),
         compactedBytes: Math.max(0,`,
      ],
    ],
    stories: ['offsets continue'],
  },
  {
    name: 'Cached batches outlive a cleaning',
    patches: [['log/log.ts', 'head?.cleanings !== this.head?.cleanings || ', '']],
    stories: ["a service's cache does not serve"],
  },
  {
    name: 'The head is read apart from the blobs',
    patches: [
      [
        'log/read.ts',
        'await log.load({ after: cursor?.offset ?? 0, bytesMax })',
        '{ ...(await log.load({ after: cursor?.offset ?? 0, bytesMax })), head: (await log.load()).head }',
      ],
    ],
    stories: ['come from one instant'],
  },
  {
    name: 'The cleaner goes on past a failed commit, so a tombstone can go before its value',
    patches: [
      [
        'log/cleaner/sweep.ts',
        'await commit(pass, plan, chunk, after, cleanings)',
        "await commit(pass, plan, chunk, after, cleanings).catch(() => 'done')",
      ],
    ],
    stories: ['deleted keys stay deleted'],
  },
  {
    name: 'A reader that missed a tombstone is not told',
    patches: [['log/read.ts', 'head.tombstoneHorizon > Math.max(offset, cursor.compactedSeen ?? Infinity)', 'false']],
    stories: ['longer than tombstones live'],
  },
  {
    name: 'A half-read compacted log counts as a state',
    patches: [['log/read.ts', 'wholeFrom: head.wholeFrom', 'wholeFrom: 0']],
    stories: ['compacted while it loads'],
  },
  {
    name: 'The cleaner checks holds only before its pass',
    patches: [['log/cleaner/sweep.ts', 'cleanableBelow(head) < plan.below || ', '']],
    stories: ["between the cleaner's check and its delete"],
  },
  {
    name: "Two cleaners overwrite each other's work",
    patches: [['log/cleaner/sweep.ts', 'head.cleanings !== cleanings', 'false']],
    stories: [],
  },
  {
    name: "The cleaner's failures are swallowed",
    patches: [['log/cleaner/cleaner.ts', "hasCode(error, 'LOG_DELETED', 'CANCELLED')", 'true']],
    stories: ['a pass of the cleaner that fails'],
    storiesOnly: true,
  },
  {
    name: 'Registers are not compacted',
    patches: [['protocol/policy.ts', 'compact: true', 'compact: false']],
    stories: ["loads the state's size"],
    storiesOnly: true,
  },
  {
    name: 'A step that is too large is not halved',
    patches: [
      ['engine/shard.ts', 'error.index ?? dispatcher.taken >>> 1', 'error.index ?? 0'],
      ['engine/shard.ts', 'this.recordsMax = Math.max(1, fewer)', 'void 0'],
    ],
    stories: ['too large is halved'],
    storiesOnly: true,
  },
  {
    name: "A step whose parent lost is committed on the winner's",
    patches: [['engine/attempt.ts', 'if (dispatcher.overtaken) return false;\n      this.sentAt', 'this.sentAt']],
    stories: ['computed on one version'],
  },
  {
    name: 'A step replaces an outbox that is not yet published',
    patches: [['engine/attempt.ts', 'await target.settled();', '']],
    stories: [],
  },
  {
    name: 'A step waits for every input',
    patches: [['engine/intakes.ts', 'return this.all.some(', 'return this.all.every(']],
    stories: ['an idle input'],
  },
  {
    name: 'An outbox is published only by the next step',
    patches: [['engine/publication.ts', 'void this.finish().catch(publisher.onFailure)', 'undefined']],
    stories: ['feeds its own input', 'a month later'],
  },
  {
    name: "A step takes its replica's time",
    patches: [['engine/handler-target.ts', 'Math.max(this.world.now(), this.step.time)', 'this.world.now()']],
    stories: ['time does not go back'],
  },
  {
    name: 'A replica that throws does not back off',
    patches: [['engine/failure/retries.ts', 'backoffMs(world, open.tries, policy.backoff, policy.maxBackoff)', '1']],
    stories: ['a broken replica backs off'],
    storiesOnly: true,
  },
  {
    name: 'A record that throws is skipped',
    patches: [['engine/dispatcher.ts', 'if (this.lanes.fault) throw this.lanes.fault;', '']],
    stories: ['being retried at shutdown'],
  },
  {
    name: 'emit encodes its value when the handler returns',
    patches: [
      [
        'engine/record-context.ts',
        "this.#open().outbox.add(nameOf(queue, 'ctx.emit'), value, options, this.#origin, this.#eventTime);",
        '{ (this.emitted ??= []).push([queue.name, value, options]); };',
      ],
      [
        'engine/record-context.ts',
        'this.#closed = true;',
        'for (const one of this.emitted ?? []) this.#work.outbox.add(...one, this.#origin);',
      ],
    ],
    stories: ['emit captures'],
    storiesOnly: true,
  },
  {
    name: 'Unchecked values are decoded as one array',
    patches: [['client/decode-records.ts', '!(batch.flags & ALL_JSON) || ', '']],
    stories: ['malformed values'],
    storiesOnly: true,
  },
  {
    name: "A queue's logs are named after the queue",
    patches: [
      ['client/queue-admin.ts', 'planQueue(cluster, declared, world.randomId())', 'planQueue(cluster, declared, name)'],
    ],
    stories: ['deleted and made again'],
    storiesOnly: true,
  },
  {
    name: 'Undeploy releases holds without sealing',
    patches: [['grid/retirement.ts', 'await seal(cluster, log, generation);', ';']],
    stories: ['undeploy publishes the last outbox'],
  },
  {
    name: 'Old code goes on after newer code',
    patches: [['engine/shard.ts', 'if (committed.generation > deployment.generation) return;', '']],
    stories: ['fences old code off'],
  },
  {
    name: 'New code commits no empty step',
    patches: [
      ['engine/shard.ts', 'if (committed.generation < deployment.generation) return this.takeOver(committed);', ''],
    ],
    stories: ['fences old code off'],
  },
  {
    name: 'A rollout goes ahead though a node failed to load it',
    patches: [['grid/rollout.ts', 'errors.length > 0 ?', 'false ?']],
    stories: ['runs on if it has not'],
    storiesOnly: true,
  },
  {
    name: 'A runner keeps the shards that it first had',
    patches: [['grid/agent.ts', 'shards.join() === running', "running !== ''"]],
    stories: ['runners come and go'],
    storiesOnly: true,
  },
  {
    name: "A sink that fails does not look for its twin's progress",
    patches: [['engine/shard.ts', 'target.doubt?.();', '']],
    stories: ['a sink that thaws'],
    storiesOnly: true,
  },
  {
    name: 'A call waits for its first service to fail',
    patches: [
      [
        'client/hedged-call.ts',
        'if (address !== undefined && isLongRunning(this.request)) return;',
        'if (address !== undefined) return;',
      ],
    ],
    stories: ['the first twin of every kind', 'the first queue-service', 'the first state-service'],
    storiesOnly: true,
  },
  {
    name: 'A swap on an old version is accepted',
    patches: [
      ['log/push.ts', "offset < end ? 'filled' : undefined", 'undefined'],
      [
        'log/push.ts',
        "if (offset < end) return 'filled';",
        'if (offset < end) return written(Outcome.STORED, end, draft.add(token, batch).link);',
      ],
    ],
    stories: ['thaws after a minute'],
  },
  {
    name: 'Each step asks the root register',
    patches: [
      [
        'engine/handler-target.ts',
        'const committed = await super.committed();',
        'await this.plan.cluster.catalog.catchUp(); const committed = await super.committed();',
      ],
    ],
    stories: ['outage of the root register'],
    storiesOnly: true,
  },
  {
    name: 'Every instance has the same epoch',
    patches: [['grid/instance-claims.ts', 'epoch: edit.version', 'epoch: generation']],
    stories: ['briefly runs twice'],
    workload: 'services',
  },
  {
    name: 'An instance stays listed beside its successor',
    patches: [
      ['grid/instance-claims.ts', '...displacedInstances(catalog), ', ''],
      ['grid/membership.ts', 'instance.node === node.id', 'false'],
    ],
    stories: ['briefly runs twice'],
    workload: 'services',
  },
  {
    name: 'A claim leaves a displaced instance for the supervisors',
    patches: [['grid/instance-claims.ts', '...displacedInstances(catalog), ', '']],
    stories: [],
    workload: 'services',
  },
  {
    name: 'A pending singleton keeps an epoch that has been overtaken',
    patches: [['grid/instance-claims.ts', ', ...overtaken]', ']']],
    stories: ['while its upgrade is pending'],
    workload: 'services',
  },
  {
    name: 'An instance lives on when it is no longer listed',
    patches: [['grid/service-host.ts', ' || !isListed(cluster.catalog, instance.entry)', '']],
    stories: ['while its upgrade is pending'],
    workload: 'services',
  },
  {
    name: 'An instance runs before it is current',
    patches: [['grid/service-host.ts', 'else if (this.current)', 'else']],
    stories: ['while its upgrade is pending'],
    workload: 'services',
  },
  {
    name: "A pending upgrade's instances attract the current ones",
    patches: [['grid/assignment.ts', 'one.generation === generation', 'true']],
    stories: ['leaves a singleton where it was'],
    storiesOnly: true,
  },
  {
    name: 'Unused bundles are kept',
    patches: [['grid/leftovers.ts', '!used.has(name)', 'false']],
    stories: [],
    workload: 'services',
  },
  {
    name: 'A rollout that no node can run goes ahead',
    patches: [['grid/rollout.ts', 'nodes.length === 0', 'false']],
    stories: ['whose only node dies'],
    storiesOnly: true,
  },
  {
    name: 'A failure detector that was cut off acts on the silence',
    patches: [['grid/failure-detector.ts', 'if (this.overdue) await', 'await']],
    stories: ['takes no healthy runner for dead'],
    storiesOnly: true,
  },
  {
    name: 'A lost step keeps the timers that it took',
    patches: [['engine/state/state-index.ts', 'agenda.undoChanges();', 'agenda.keepChanges();']],
    stories: [],
    workload: 'keeping',
  },
  {
    name: "A twin's timers are not heard of",
    patches: [['engine/state/state-index.ts', 'else if (text !== null) this.hint(entryKey, text);', '']],
    stories: [],
    workload: 'keeping',
  },
  {
    name: "A lost step's changes stay in a map's order",
    patches: [['engine/handler-work.ts', 'this.close(false);', 'this.footing.index.settle(false);']],
    stories: [],
    workload: 'keeping',
  },
  {
    name: 'A map is cleared entry by entry',
    patches: [['engine/state/open-map.ts', 'keys.size <= CLEARS_BY_ENTRY_MAX', 'true']],
    stories: ['clearing a map is one entry'],
    storiesOnly: true,
  },
  {
    name: 'A key is migrated at every step',
    patches: [['engine/handler-work.ts', 'version < this.plan.stateVersion &&', '0 < this.plan.stateVersion &&']],
    stories: ['migration is lazy'],
    workload: 'keeping',
  },
  {
    name: 'Older code runs on newer state',
    patches: [['engine/handler-target.ts', 'plan.checkState(this.step);', '']],
    stories: ['migration is lazy'],
    storiesOnly: true,
  },
  {
    name: "A timer fires while its key's record runs",
    patches: [
      ['engine/dispatcher.ts', '!this.lanes.isFree(timer.key)', 'false'],
      ['engine/lanes.ts', 'const lane = this.lanes.get(key)!;', 'const lane = this.lanes.get(key) ?? [];'],
    ],
    stories: [],
    workload: 'keeping',
  },
  {
    name: "A shard that has not been heard from doesn't hold the watermark",
    patches: [['engine/time/timeline.ts', "role !== 'feedback' && !known.has(writer)", 'false']],
    stories: ['runs far ahead'],
    workload: 'event-time',
  },
  {
    name: "Lateness is judged by the shard's watermark",
    patches: [
      [
        'engine/time/timeline.ts',
        'return Math.max(this.watermark, mark - this.plan.graceMs);',
        'return this.watermark;',
      ],
    ],
    stories: ['late at its source'],
    workload: 'event-time',
  },
  {
    name: 'Lateness is not carried downstream',
    patches: [['engine/outbox.ts', 'eventTime > timestamp ? eventTime - timestamp : 0', '0']],
    stories: ['late at its source'],
    workload: 'event-time',
  },
  {
    name: 'A watermark overtakes a timer that has yet to fire',
    patches: [['engine/time/announcement.ts', 'firstTimerAt - 1', 'Infinity']],
    stories: [],
    workload: 'event-time',
  },
  {
    name: 'A watermark travels only with records',
    patches: [['engine/time/announcement.ts', 'this.topology.announcesTo.length > 0', 'false']],
    stories: ['runs far ahead'],
    workload: 'event-time',
  },
  {
    name: "An input that can't be read counts as idle",
    patches: [['engine/time/timeline.ts', 'offsets.has(log) && reached(log, offsets.get(log)!)', 'true']],
    stories: ['merely cannot read'],
    storiesOnly: true,
  },
  {
    name: 'A dead letter comes with no wait',
    patches: [['engine/failure/retries.ts', 'return waitMs + this.hedgeMs;', 'return 0;']],
    stories: ['a broken replica makes no dead letter'],
    storiesOnly: true,
  },
  {
    name: 'An outage makes a dead letter',
    patches: [['engine/failure/retries.ts', '!isOutage(error.cause)', 'true']],
    stories: ['an outage blocks'],
    workload: 'failures',
  },
  {
    name: "A sink forgets its dead letters' sequences",
    patches: [['engine/sink-target.ts', ': this.own.sequences,', ': undefined,']],
    stories: [],
    workload: 'failures',
  },
  {
    name: 'A redrive starts from the first letter again',
    patches: [['engine/obey.ts', '(cursors[log]?.offset ?? -1) < range.from', 'true']],
    stories: ['a redrive handles each letter once'],
    workload: 'failures',
  },
  {
    name: 'Timers always go before a failing record',
    patches: [['engine/shard.ts', 'committed.version % 2 === 1', 'false']],
    stories: ['a stream of timers'],
    storiesOnly: true,
  },
];
