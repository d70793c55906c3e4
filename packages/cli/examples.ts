import type { Command } from 'commander';

/** By command. A test checks that each command has some, and that each is right usage. */
export const EXAMPLES: Record<string, readonly string[]> = {
  init: ['deadheat init my-job'],
  up: [
    'deadheat up --watch job.ts',
    'deadheat up --store default=postgres://localhost/streams --database default=postgres://localhost/app',
  ],
  demo: ['deadheat demo --live', 'deadheat demo --store fast=etcd://localhost:2379'],
  serve: [
    'deadheat serve state-service --port 7400 --store default=postgres://db/streams',
    'deadheat serve handler-runner --root state-1:7400,state-2:7400 --label zone=a',
  ],
  status: ['deadheat status', 'deadheat status --json | jq .nodes'],
  move: ['deadheat move queue clicks --partition 0 --to fast', 'deadheat move state count --shard 2 --to default'],
  'backend list': ['deadheat backend list'],
  'backend retire': ['deadheat backend retire fast'],
  'backend reopen': ['deadheat backend reopen fast'],
  'token create': [
    'deadheat token create shop --role write --prefix shop.',
    'deadheat token create ci --role admin --expires 90d',
  ],
  'token list': ['deadheat token list'],
  'token rotate': ['deadheat token rotate shop', 'deadheat token rotate shop --overlap 10m'],
  'token revoke': ['deadheat token revoke shop', 'deadheat token revoke shop --old'],
  console: ['deadheat console'],
  deploy: ['deadheat deploy job.ts'],
  undeploy: ['deadheat undeploy count', 'deadheat undeploy count --purge'],
  history: ['deadheat history count'],
  rollback: ['deadheat rollback count', 'deadheat rollback count 3'],
  rename: ['deadheat rename count count-clicks'],
  pause: ['deadheat pause count', 'deadheat pause --all'],
  resume: ['deadheat resume count', 'deadheat resume --all'],
  skip: ['deadheat skip count', 'deadheat skip count --shard 2'],
  redrive: ['deadheat redrive count', 'deadheat redrive count --yes'],
  recover: ['deadheat recover count', 'deadheat recover count --yes'],
  reset: [
    'deadheat reset count --to earliest --clear-state',
    'deadheat reset count --to 2027-01-31T09:00:00Z --keep-state --yes',
  ],
  call: [`deadheat call greeter hello '"Ada"'`],
  'queue create': [
    'deadheat queue create clicks --partitions 4 --retention 30d',
    'deadheat queue create users --cleanup compact',
  ],
  'queue alter': ['deadheat queue alter clicks --retention 7d --yes'],
  'queue describe': ['deadheat queue describe clicks'],
  'queue list': ['deadheat queue list'],
  'queue clean': ['deadheat queue clean users'],
  'queue delete': ['deadheat queue delete clicks --yes'],
  'group list': ['deadheat group list', 'deadheat group list clicks'],
  'group seek': ['deadheat group seek audit earliest'],
  'group delete': ['deadheat group delete audit'],
  produce: [
    `echo '{"page": "/home"}' | deadheat produce clicks --key page`,
    'deadheat produce readings readings.csv --key sensor --timestamp time --dry-run',
    'gunzip -c clicks.jsonl.gz | deadheat produce clicks --key user.id --resume',
  ],
  consume: [
    'deadheat consume clicks --from latest --follow',
    'deadheat consume clicks --limit 10',
    'deadheat consume clicks --group audit',
    'deadheat consume old | deadheat produce new --records',
  ],
  table: ['deadheat table users'],
  state: ['deadheat state count /home', 'deadheat state count --prefix /docs/'],
};

export function addExamples(parent: Command, path = ''): void {
  for (const command of parent.commands) {
    const name = path + command.name();
    const lines = EXAMPLES[name] ?? command.commands.map((child) => EXAMPLES[`${name} ${child.name()}`]![0]);
    command.addHelpText('after', `\nExamples:\n  ${lines.join('\n  ')}`);
    addExamples(command, `${name} `);
  }
}
