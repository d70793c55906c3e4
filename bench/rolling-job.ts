import { defineService } from 'deadheat';

export { average } from './job.js';
export { save } from './sink-job.js';

const start = () => ({ echo: (value: number) => value });

export const single = defineService({ name: 'single', placement: { total: 1 }, start });
export const everywhere = defineService({ name: 'everywhere', placement: { perNode: 1 }, start });
