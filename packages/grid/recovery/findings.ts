import type { DeploymentEntry } from '../../client/catalog-entries.js';
import { placeOf } from '../../client/decode-records.js';
import type { RecoverResponse_Finding } from '../../protocol/generated/deadheat/v1/grid.js';
import { plural } from '../../protocol/text.js';
import type { Diagnosis, Input, Output } from './diagnosis.js';

type Finding = Omit<RecoverResponse_Finding, 'shard'>;

/** What has become of the records that a deployment has handled. */
const HANDLED: Record<DeploymentEntry['kind'], string> = {
  handler: 'Its state has counted them, and counts them twice if they are sent or emitted again.',
  sink: 'Their rows stay, and are written twice if the records are sent or emitted again.',
  effect: 'It has run for them, and runs again if they are sent or emitted again.',
  service: '',
};

const NOW_LATE = 'Its watermark stays, though, so a window or join puts those behind it in its late queue instead.';

/** What a shard has lost, what may repeat, and what recovery does. None if all is well. */
export function findingsOf(deployment: DeploymentEntry, diagnosis: Diagnosis): RecoverResponse_Finding[] {
  const { shard, inputs, outputs, step, halted } = diagnosis;
  const findings = [
    ...inputs.flatMap((input) => ofInput(deployment, input) ?? []),
    ...outputs.filter(({ side }) => side === 'behind').map((output) => ofLostOutput(diagnosis, output)),
    ...inputs.flatMap((input) => ofReplay(deployment, diagnosis, input) ?? []),
    ...outputs
      .filter(({ side, published }) => side === 'ahead' && !published)
      .map((output) => ofRepeats(diagnosis, output)),
  ];
  if (step.generation > deployment.generation) {
    const cause = 'Its last step is from a deployment, pause or rename that the catalog has lost.';
    findings.push({ kind: 'restart', message: `${cause} It goes on with the code that the catalog has.` });
  }
  if (findings.length === 0 && (halted.length > 0 || outputs.length > 0)) {
    const message =
      "Its stores fit together, and it goes on from what they have. What they acknowledged after their backup is lost, and can't be counted.";
    findings.push({ kind: 'restart', message });
  }
  return findings.map((finding) => ({ shard, ...finding }));
}

function range(from: number, to: number): string {
  return to - from === 1 ? `offset ${from}` : `offsets ${from} to ${to - 1}`;
}

function batchesOf(count: number): string {
  return count === 1 ? '1 batch' : `${count} batches`;
}

function ofInput(
  { kind, eventTime }: DeploymentEntry,
  { queue, partition, cursor, misfit }: Input,
): Finding | undefined {
  if (!misfit) return undefined;
  const [read, resumeAt] = [cursor.offset, misfit.resumeAt.offset];
  const finding = (
    what: string,
    from: number | undefined,
    to: number | undefined,
    ...sentences: string[]
  ): Finding => ({
    ...{ kind: what, queue, partition, from, to },
    message: `${placeOf(queue, partition)} ${sentences.join(' ')}`,
  });
  if (misfit.kind === 'expired') {
    const gone = `no longer has ${range(read, resumeAt)}, which retention has removed.`;
    return finding('input-cleaned', read, resumeAt, gone, `It passes over those ${plural(resumeAt - read, 'record')}.`);
  }
  if (misfit.kind === 'compacted') {
    const thinned = `has been compacted beyond offset ${read}, where it goes on.`;
    return finding(
      'input-cleaned',
      read,
      undefined,
      thinned,
      "It gets each key's last record, and misses deletions that can't be counted.",
    );
  }
  const goesOn = `It goes on from offset ${resumeAt}, with ${plural(misfit.end - resumeAt, 'record')} waiting.`;
  const handled = eventTime ? `${HANDLED[kind]} ${NOW_LATE}` : HANDLED[kind];
  if (misfit.exact) {
    const lost = `has lost ${plural(read - resumeAt, 'record')} that it had read, at ${range(resumeAt, read)}, and any that came after.`;
    return finding('input-lost', resumeAt, read, lost, handled, goesOn);
  }
  const lost = `has lost records that it had read, below offset ${read}. Where they began can't be known, so some before them may repeat.`;
  return finding('input-lost', undefined, read, lost, handled, goesOn);
}

function ofLostOutput({ step }: Diagnosis, { queue, partition, log, last, publishes }: Output): Finding {
  const batches = (step.sequences[log.id] ?? 0) - last.sequence - Number(publishes);
  const lost = `${placeOf(queue, partition)} has lost ${batchesOf(batches)} of its output. How many records that was can't be known, and they are not emitted again.`;
  const pending = " Its last step's batch is written now, and a reader that had it before the restore gets it twice.";
  return { kind: 'output-lost', queue, partition, batches, message: lost + (publishes ? pending : '') };
}

/** The outputs know how far the lost steps had got, and the input's hold had followed them. */
function ofReplay({ kind }: DeploymentEntry, { outputs, halted }: Diagnosis, input: Input): Finding | undefined {
  const { queue, partition, cursor, misfit, held } = input;
  if (misfit?.kind === 'lost' || (halted.length === 0 && outputs.length === 0)) return undefined;
  const from = misfit?.resumeAt.offset ?? cursor.offset;
  const ahead = outputs.filter(({ side }) => side === 'ahead');
  const to = Math.max(from, held, ...ahead.map(({ published }) => published?.offsets[queue] ?? 0));
  if (to === from) return undefined;
  const again = `Its ${kind === 'handler' ? 'state' : 'position'} has gone back, so it handles ${range(from, to)} of queue ${queue} again (${plural(to - from, 'record')}).`;
  const outcome =
    kind === 'handler'
      ? ' The state counts each once, and what an output already has of them is not emitted again. What timers emit by the clock may repeat.'
      : '';
  return { kind: 'replay', queue, partition, from, to, message: again + outcome };
}

function ofRepeats({ step }: Diagnosis, { queue, partition, log, last }: Output): Finding {
  const batches = Math.max(1, last.sequence - (step.sequences[log.id] ?? 0));
  const has = `${placeOf(queue, partition)} has ${batchesOf(batches)} from steps that were lost.`;
  return {
    kind: 'replay',
    queue,
    partition,
    batches,
    message: `${has} Which records they came of can't be known, so what they hold may repeat.`,
  };
}
