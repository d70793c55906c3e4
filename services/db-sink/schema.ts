/**
 * What a sink keeps in its database, in the first schema of its search path.
 *
 * A step is one call of the function, sent as one simple Query. The server runs that to its commit without hearing from
 * the client again, and returns one short row, so a client that is frozen at any instant holds no lock.
 */
export const INSTALL = `
do $install$ begin
  perform pg_advisory_xact_lock(hashtext('deadheat_positions'));
  if to_regclass('deadheat_positions') is null then
    create table deadheat_positions (
      cluster text not null,
      sink text not null,
      partition integer not null,
      position jsonb not null,
      primary key (cluster, sink, partition)
    );
  end if;
  if to_regproc('deadheat_commit_v1') is null then
    create function deadheat_commit_v1(step json) returns json language plpgsql as $function$
    declare
      own_cluster text := step ->> 'cluster';
      own_sink text := step ->> 'sink';
      own_partition integer := step ->> 'partition';
      expected jsonb := step -> 'expected';
      statement text;
      done integer;
    begin
      -- The guard comes first, and a loser runs nothing.
      if expected -> 'version' = '0' then
        insert into deadheat_positions values (own_cluster, own_sink, own_partition, step -> 'next') on conflict do nothing;
      else
        update deadheat_positions p set position = step -> 'next'
        where p.cluster = own_cluster and p.sink = own_sink and p.partition = own_partition and p.position = expected;
      end if;
      if not found then
        return json_build_object('outcome', 'lost', 'position', (
          select p.position from deadheat_positions p
          where p.cluster = own_cluster and p.sink = own_sink and p.partition = own_partition));
      end if;

      done := 0;
      for statement in select json_array_elements_text(step -> 'statements') loop
        execute statement;
        done := done + 1;
      end loop;
      if current_setting('synchronous_commit') = 'off' then
        perform set_config('synchronous_commit', 'on', true);
      end if;
      return json_build_object('outcome', 'won');
    exception when others then
      -- Either way the whole block is undone, the guard included. A clash with another transaction is no record's fault.
      if done is null or sqlstate in ('40001', '40P01') then raise; end if;
      return json_build_object('outcome', 'rejected', 'statement', done, 'message', left(sqlerrm, 500) || ' (' || sqlstate || ')');
    end $function$;
  end if;
end $install$`;
