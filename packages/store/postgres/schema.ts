import { READ_BLOBS_MAX } from '../driver.js';

/**
 * Sent as one simple Query, which the server runs to its end without the client, so a frozen process keeps no lock.
 * Once the schema is there it takes no lock at all, and needs no right to create anything.
 */
export const SET_UP = `
do $set_up$ begin
  if to_regclass('deadheat.cells') is not null then return; end if;
  perform pg_advisory_xact_lock(hashtext('deadheat.set_up'));
  -- A query, unlike the cached look-up above, sees what the lock's last holder made.
  if exists (select from pg_tables where schemaname = 'deadheat' and tablename = 'cells') then return; end if;
  if not exists (select from pg_namespace where nspname = 'deadheat') then create schema deadheat; end if;

  -- Truncation by vacuum would lock out commits. Spare room keeps a head's updates on its page.
  create table deadheat.cells (
    namespace text collate "C",
    cell text collate "C",
    version bigint not null,
    head bytea not null,
    primary key (namespace, cell)
  ) with (fillfactor = 50, vacuum_truncate = false);
  create table deadheat.blobs (
    namespace text collate "C",
    cell text collate "C",
    number bigint,
    bytes bytea not null,
    primary key (namespace, cell, number)
  ) with (vacuum_truncate = false);
  -- Compression would triple the time of a large commit.
  alter table deadheat.cells alter head set storage external;
  alter table deadheat.blobs alter bytes set storage external;

  -- Stronger settings, such as remote_apply, stay as the operator chose them.
  create procedure deadheat.require_sync() language plpgsql as $$ begin
    if current_setting('synchronous_commit') = 'off' then set local synchronous_commit = on; end if;
  end $$;

  -- These commit inside. A plain statement would keep its row locked until the client's Sync arrived.
  create procedure deadheat.commit_cell(
    in_namespace text, in_cell text, expected_version bigint, new_version bigint, new_head bytea,
    put_numbers bigint[], put_bytes bytea[], delete_afters bigint[], delete_throughs bigint[],
    hint_channel text, hint text, inout committed boolean
  ) language plpgsql as $$ begin
    if expected_version = 0 then
      insert into deadheat.cells values (in_namespace, in_cell, new_version, new_head) on conflict do nothing;
    else
      update deadheat.cells set version = new_version, head = new_head
        where namespace = in_namespace and cell = in_cell and version = expected_version;
    end if;
    committed := found;
    if committed then
      for i in 1..cardinality(delete_afters) loop
        delete from deadheat.blobs where namespace = in_namespace and cell = in_cell
          and number > delete_afters[i] and number <= delete_throughs[i];
      end loop;
      for i in 1..cardinality(put_numbers) loop
        insert into deadheat.blobs values (in_namespace, in_cell, put_numbers[i], put_bytes[i])
          on conflict (namespace, cell, number) do update set bytes = excluded.bytes;
      end loop;
      call deadheat.require_sync();
      commit;
      -- Notifying transactions commit one at a time. On its own, the hint has no disk to wait for.
      perform pg_notify(hint_channel, hint);
    end if;
    -- A loser commits too: having waited for the winner, it holds the row's lock.
    commit;
  end $$;

  create procedure deadheat.remove_cell(in_namespace text, in_cell text, expected_version bigint)
  language plpgsql as $$ begin
    delete from deadheat.cells where namespace = in_namespace and cell = in_cell and version = expected_version;
    call deadheat.require_sync();
    commit;
  end $$;
end $set_up$`;

export const STATEMENTS = {
  commit: 'call deadheat.commit_cell($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, null)',
  remove: 'call deadheat.remove_cell($1, $2, $3)',
  readHead: 'select version as number, head as bytes from deadheat.cells where namespace = $1 and cell = $2',
  /** The head's row, then the blobs. Measuring a blob doesn't fetch it. */
  readBlobs: `
    select number, bytes from (
      select false as is_blob, version as number, head as bytes from deadheat.cells where namespace = $1 and cell = $2
      union all
      select true, number, bytes from (
        select number, bytes, sum(octet_length(bytes))
          over (order by number rows between unbounded preceding and 1 preceding) as bytes_before
        from deadheat.blobs where namespace = $1 and cell = $2 and number > $3
        order by number limit ${READ_BLOBS_MAX}
      ) as measured where bytes_before is null or bytes_before < $4::float8
    ) as snapshot order by is_blob, number`,
  list: `
    select cell, version, head from deadheat.cells
    where namespace = $1 and cell >= $2 and cell < $3 and cell > $4 order by cell limit $5`,
} as const;
