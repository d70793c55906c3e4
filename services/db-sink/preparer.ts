import { type SinkOutcome, type Statement, textOf } from '../../packages/engine/sink-database.js';
import { filled } from '../../packages/sdk/sql.js';

/** Fewer statements of a shape don't repay preparing it. */
const REPEATS_MIN = 50;
const UNFIT_SHAPES_MAX = 1_000;
/** A second statement would run outside the PREPARE, and a `$1` of the template's own would take one of its values. */
const NOT_ONE_PLAIN_STATEMENT = /;\s*\S|\$\d/;

const OURS = "pg_prepared_statements where name like 'deadheat_step_%'";
/** Each step prepares afresh, so it rests neither on its session, which a pooler may change, nor on a column's old type. */
const FORGET_PREPARED = `do $$ declare one text; begin
  for one in select name from ${OURS} loop execute format('deallocate %I', one); end loop;
end $$`;
/** The one type whose literals read otherwise than its parameters: for an `interval day`, '1' is a day or a second. */
const REFUSE_INTERVALS = `do $$ begin
  if exists (select from pg_type, ${OURS} and pg_type.oid = any(parameter_types::oid[]) and typcategory = 'T') then
    raise 'an interval is never a parameter';
  end if;
end $$`;

interface Script {
  readonly texts: string[];
  /** For each text, the shape that it prepares or executes. */
  readonly shapes: (string | undefined)[];
}

/** Has PostgreSQL parse and plan once for all of a step's statements that differ only in their values. */
export class Preparer {
  /** Those that work only as they were written, such as DDL, or a value whose type nothing fixes. */
  private readonly unfit = new Set<string>();

  /** A step that is rejected runs again as it was written, so its outcome is always that of the plain statements. */
  async run(statements: readonly Statement[], run: (texts: string[]) => Promise<SinkOutcome>): Promise<SinkOutcome> {
    const repeated = this.repeatedShapes(statements);
    if (repeated.size === 0) return run(statements.map(textOf));
    const { texts, shapes } = scriptOf(statements, repeated);
    const prepared = await run(texts);
    if (prepared.outcome !== 'rejected') return prepared;
    const plain = await run(statements.map(textOf));
    const culprit = shapes[prepared.statement ?? -1];
    if (plain.outcome === 'won' && culprit && this.unfit.size < UNFIT_SHAPES_MAX) this.unfit.add(culprit);
    return plain;
  }

  private repeatedShapes(statements: readonly Statement[]): Set<string> {
    const counts = new Map<string, number>();
    for (const one of statements)
      if (typeof one !== 'string' && one.literals.length > 0) counts.set(one.shape, (counts.get(one.shape) ?? 0) + 1);
    const isWorthIt = (shape: string): boolean =>
      counts.get(shape)! >= REPEATS_MIN && !this.unfit.has(shape) && !NOT_ONE_PLAIN_STATEMENT.test(shape);
    return new Set([...counts.keys()].filter(isWorthIt));
  }
}

/** The statements keep their order, and a shape is prepared where it first comes, after whatever it may rest on. */
function scriptOf(statements: readonly Statement[], repeated: ReadonlySet<string>): Script {
  const script: Script = { texts: [], shapes: [] };
  const add = (text: string, shape?: string): void => {
    script.texts.push(text);
    script.shapes.push(shape);
  };
  const names = new Map<string, string>();
  add(FORGET_PREPARED);
  for (const statement of statements) {
    if (typeof statement === 'string' || !repeated.has(statement.shape)) {
      add(textOf(statement));
      continue;
    }
    const { shape, literals } = statement;
    if (!names.has(shape)) {
      names.set(shape, `deadheat_step_${names.size}`);
      add(`prepare ${names.get(shape)} as ${filled(shape, (index) => `$${index + 1}`)}`, shape);
      add(REFUSE_INTERVALS, shape);
    }
    add(`execute ${names.get(shape)}(${literals.join()})`, shape);
  }
  return script;
}
