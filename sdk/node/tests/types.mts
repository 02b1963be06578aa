// Checked by tsc, never run: the source has all that index.d.mts declares, and the types refuse what they should.

import * as declared from 'drover';

import * as client from '../src/client.mjs';
import * as errors from '../src/errors.mjs';
import * as job from '../src/job.mjs';
import * as json from '../src/json.mjs';
import * as process from '../src/process.mjs';
import * as worker from '../src/worker.mjs';

export const source: typeof declared = { ...client, ...errors, ...job, ...json, ...process, ...worker };

const mailer = new declared.Worker({ concurrency: 8 }).handle<{ to: string }>('email', async (payload, job) => {
  job.progress(50, payload.to);
  // @ts-expect-error The payload has no such field.
  return payload.from;
});

const sync = declared.Client.sync(mailer);
const sent = await sync.wait<{ sent: boolean }>(await sync.push('email', { to: 'a' }, { runAt: new Date() }));
export const wasSent: boolean | undefined = sent.result?.sent;

// @ts-expect-error There is no such option.
await sync.push('email', null, { retries: 3 });
