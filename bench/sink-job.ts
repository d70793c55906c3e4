import { defineQueue, defineSink, sql } from 'deadheat';
import type { Input } from './job.js';

export const save = defineSink({
  name: 'save',
  input: defineQueue<Input>('inputs'),
  setup: [sql`create table if not exists saved (id bigint not null, value integer not null)`],
  write: ({ value: { id, value } }) => sql`insert into saved values (${id}, ${value})`,
});
