// Placement by label. It needs a runner that was started with `deadheat serve handler-runner --label zone=a`.
import { defineService } from 'deadheat';

export const local = defineService({
  name: 'local',
  placement: { where: { zone: 'a' } },
  start: ({ node }) => ({ where: () => node }),
});
