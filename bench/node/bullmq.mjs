import process from 'node:process';
import { Queue, Worker } from 'bullmq';
import { handle, isWorker, port, produce, reportOnSigterm } from './driver.mjs';

const connection = { host: '127.0.0.1', port: port() };
if (isWorker) {
  const options = { connection, concurrency: Number(process.env.CONCURRENCY), removeOnComplete: { count: 0 } };
  await new Worker('q', async (job) => handle(job.data), options).waitUntilReady();
  reportOnSigterm();
} else {
  const queue = new Queue('q', { connection });
  await queue.waitUntilReady();
  await produce(
    (data) => queue.add('count', data),
    (all) => queue.addBulk(all.map((data) => ({ name: 'count', data }))),
  );
  await queue.close();
}
