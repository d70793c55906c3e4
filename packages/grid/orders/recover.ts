import type { DeploymentEntry } from '../../client/catalog-entries.js';
import type { Cluster } from '../../client/cluster.js';
import { confirmationNeeded, describeFinding } from '../../client/order-text.js';
import type { RecoverRequest, RecoverResponse } from '../../protocol/generated/deadheat/v1/grid.js';
import type { Twin } from '../progress.js';
import { type Diagnosis, diagnose } from '../recovery/diagnosis.js';
import { findingsOf } from '../recovery/findings.js';
import { mend, mendedCursors, replaceMissing } from '../recovery/mending.js';
import { type Ask, giveOrder, type Plan } from './order.js';

/** A refusal travels in a header. */
const FINDINGS_IN_REFUSAL = 5;
/** The answer waits in the catalog for a retry. */
const FINDINGS_KEPT = 50;

/** Has a deployment go on from stores that no longer fit together, and says what that loses or repeats. */
export async function recover(cluster: Cluster, request: RecoverRequest, ask: Ask): Promise<RecoverResponse> {
  let all: RecoverResponse['findings'] | undefined;
  const plan = async (
    deployment: DeploymentEntry,
    twins: readonly Twin[][],
  ): Promise<Plan<Pick<RecoverResponse, 'findings'>>> => {
    const diagnoses: Diagnosis[] = [];
    for (const [shard, own] of twins.entries()) diagnoses.push(await diagnose(cluster, deployment, shard, own));
    const findings = diagnoses.flatMap((diagnosis) => findingsOf(deployment, diagnosis));
    all = findings;
    if (findings.length === 0 || request.preview) return { directives: [], answer: { findings } };
    if (!request.confirm) {
      const more = findings.length - FINDINGS_IN_REFUSAL;
      const rest = more > 0 ? [`A preview lists these and ${more} more.`] : [];
      throw confirmationNeeded([...findings.slice(0, FINDINGS_IN_REFUSAL).map(describeFinding), ...rest]);
    }

    await replaceMissing(cluster, deployment);
    const ailing = diagnoses.filter(({ shard }) => findings.some((finding) => finding.shard === shard));
    for (const diagnosis of ailing) await mend(cluster, deployment, diagnosis);
    // Only a sink's replicas can move its position. For the others, the directive just shows that they run again.
    const cursors = deployment.kind === 'sink' ? Object.assign({}, ...ailing.map(mendedCursors)) : {};
    const offsets = Object.fromEntries(Object.keys(cursors).map((log) => [log, cursors[log].offset]));
    const inputLost = findings.some(({ kind }) => kind === 'input-lost');
    return {
      directives: [{ kind: 'reset', offsets, cursors, clearState: false }],
      changes: deployment.kind === 'effect' && inputLost ? { timestampInKeys: true } : {},
      restartAbove: Math.max(...diagnoses.flatMap(({ step }) => [step.generation, step.directive ?? 0])),
      answer: { findings: findings.slice(0, FINDINGS_KEPT) },
    };
  };
  const { findings, applied } = await giveOrder(cluster, ask, { verb: 'recover', request, plan });
  return { findings: all ?? findings, applied: applied && !(request.preview && findings.length > 0) };
}
