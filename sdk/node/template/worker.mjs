// Drover starts this script and keeps it running. After changing it, run `drover reload`.

import { Worker } from './drover-sdk/src/index.mjs';

// new Worker({ concurrency: 20 }) runs that many jobs at once.
const worker = new Worker();

// What a handler returns is the job's result. If it throws or returns false, the job is retried later.
worker.handle('hello', async (payload, job) => {
  const name = payload?.name ?? 'world';
  job.log(`greeting ${name}`);
  return { greeting: `Hello, ${name}!` };
});

await worker.run();
