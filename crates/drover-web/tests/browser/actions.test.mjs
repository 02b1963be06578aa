// Every button, pressed in a browser and checked through the API.

import assert from 'node:assert/strict';
import test from 'node:test';
import { POOL, PROCESS, start, until } from './rig.mjs';

const failing = (id, say) => ({ type: 'mail', id, max_retries: 0, payload: { say, needs: 'mended' } });

test('a job is pushed, followed, retried, moved and deleted from its page', async (t) => {
  const { page, api, signIn, press, confirm, sees, write } = await start(t, POOL);
  await signIn('/push');
  await page.getByLabel('Type').fill('report');
  await page.getByLabel('Payload').fill('{not json');
  await press('Push');
  await sees('The payload is not JSON');
  await page.getByLabel('Payload').fill('{"n": 12345678901234567890123, "say": "half", "until": "go", "needs": "mended"}');
  await page.getByText('More options').click();
  for (const [label, value] of [['Id', 'r1'], ['Most retries', '0'], ['Priority', '-3']]) {
    await page.getByLabel(label, { exact: true }).fill(value);
  }
  await press('Push');

  await sees('40% half', '#progress');
  await sees('"n": 12345678901234567890123', '#payload');
  assert.equal((await api('jobs/r1')).priority, -3);
  await write('go');
  await sees('RuntimeException half', '#timeline');
  await write('mended');
  await press('Retry');
  await sees('"half": "half"', '#result');

  await press('Move');
  await page.getByLabel('To the queue').fill('not a name');
  await confirm();
  await sees('is not a valid name', 'dialog');
  await page.getByLabel('To the queue').fill('archive');
  await confirm();
  await sees('archive', '#details');

  await page.getByRole('link', { name: 'Push a copy' }).click();
  assert.match(await page.getByLabel('Payload').inputValue(), /12345678901234567890123/);
  await page.goBack();
  await press('Delete');
  await confirm();
  await sees('No jobs match');
  assert.equal((await api('jobs/r1')).error.code, 'not_found');
});

test('a selection outlasts refreshes, and only it is acted on', async (t) => {
  const { page, api, push, signIn, press, confirm, sees, count } = await start(t);
  // A browser would drop such an id from a path, and the call would then be for every job.
  await push(['.', '..', 'a/b', 'kept'].map((id) => ({ type: 'mail', id })));
  await signIn('/jobs');
  const tick = (id) => page.getByLabel(`Select ${id}`, { exact: true }).check();
  await tick('.');
  await push([{ type: 'mail', id: 'late' }]);
  await sees('Held', '#live');
  await press('Cancel');
  await sees('This is for 1 job.', 'dialog');
  assert.equal(await page.locator('#rows tr').count(), 4);
  await confirm();
  await sees('Cancelled 1 job', '#toast');
  await sees('late');
  assert.equal(await count('default', 'ready'), 4);

  await tick('.');
  await tick('kept');
  await press('Retry');
  await sees('Retried 1 job, but not 1 job', '#toast');

  await tick('..');
  await tick('a/b');
  await press('Move');
  await page.getByLabel('To the queue').fill('slow');
  await confirm();
  await sees('Moved 2 jobs', '#toast');
  assert.deepEqual((await api('jobs?queue=slow')).jobs.map((job) => job.id).sort(), ['..', 'a/b']);

  await page.getByLabel('Queue', { exact: true }).selectOption('default');
  await page.waitForURL('**/jobs?queue=default');
  await page.getByLabel('Select every job shown').check();
  await press('Delete');
  await confirm();
  await sees('No jobs match');
  assert.equal((await api('jobs')).jobs.length, 2);
});

test('every match of a search is cancelled, retried, moved and deleted', async (t) => {
  const { page, push, signIn, press, confirm, sees, count } = await start(t);
  const jobs = Array.from({ length: 9000 }, (_, n) => ({ type: 'mail', payload: { to: n % 1000 === 999 ? 'Zoe' : 'Bob' } }));
  await push(jobs);
  await signIn('/jobs');
  await page.keyboard.press('/');
  await page.keyboard.type('zoe\n');
  await page.waitForURL('**/jobs?search=zoe');
  await until('the search to end', async () => (await page.locator('#rows tr').count()) === 9);
  for (const [verb, done, queue, state, left] of [
    ['Cancel', 'Cancelled', 'default', 'cancelled', 9],
    ['Retry', 'Retried', 'default', 'ready', 9000],
    ['Move', 'Moved', 'slow', 'ready', 9],
    ['Delete', 'Deleted', 'slow', 'ready', 0],
  ]) {
    await press(`${verb} all`);
    if (verb === 'Move') await page.getByLabel('To the queue').fill('slow');
    await confirm();
    await sees(`${done} 9 jobs`, '#toast');
    assert.equal(await count(queue, state), left);
  }
  assert.equal(await count('default', 'ready'), 8991);
});

test('failures are grouped by error, and a group is retried or deleted', async (t) => {
  const { page, push, signIn, press, confirm, sees, counts, count, write } = await start(t, POOL);
  await push([failing('a', 'no route'), failing('b', 'no route'), failing('c', 'bad address')]);
  await counts('default', 'dead', 3);
  await signIn();
  await sees('default has 3 dead jobs', '#verdict');
  await page.getByRole('link', { name: 'See why' }).click();
  await write('mended');
  await press('Retry dead', page.getByRole('row', { name: 'no route' }));
  await sees('This is for 2 jobs.', 'dialog');
  await confirm();
  await counts('default', 'done', 2);
  assert.equal(await count('default', 'dead'), 1);
  await press('Delete dead', page.getByRole('row', { name: 'bad address' }));
  await confirm();
  await sees('No failures');
  await page.getByRole('link', { name: 'Overview' }).click();
  await sees('All clear', 'h1');
});

test('a queue is paused, purged and resumed, and a batch is cancelled', async (t) => {
  const { page, api, push, signIn, press, confirm, sees, counts } = await start(t, POOL);
  await signIn();
  await press('Pause');
  await sees('Work is paused', 'h1');
  await push([{ type: 'mail' }, { type: 'mail' }]);
  await page.getByRole('link', { name: 'See the queue' }).click();
  await press('Purge');
  await sees('This is for 2 jobs.', 'dialog');
  await confirm();
  await counts('default', 'ready', 0);

  await api('batches', { id: 'nightly', jobs: [{ type: 'mail' }, { type: 'mail', queue: 'unserved' }] });
  await press('Resume');
  await counts('default', 'done', 1);
  await page.getByRole('link', { name: 'Batches' }).click();
  await sees('1 / 2');
  await page.getByRole('link', { name: 'nightly' }).click();
  await press('Cancel');
  await confirm();
  await sees('cancelled', '.badge');
  assert.equal((await api('batches/nightly')).cancelled, 1);
});

test('a schedule is run, paused and resumed', async (t) => {
  const { api, signIn, press, sees } = await start(t, `${POOL}[schedule.report]\nevery = "1000d"\ntype = "report"`);
  await signIn('/schedules');
  await sees('never');
  await press('Run now');
  await sees('done', '.badge');
  await press('Pause');
  await sees('paused', '.badge');
  await press('Resume');
  await sees('Resumed report', '#toast');
  assert.equal((await api('schedules/report')).paused, false);
});

test('children are scaled, messaged and replaced, and the node is reloaded and stopped', async (t) => {
  const { page, api, push, signIn, press, confirm, sees } = await start(t, POOL + PROCESS);
  const pids = async (name) => (await api('processes')).processes.filter((it) => it.name === name).map((it) => it.pid);
  const [first] = await pids('php');
  await push([{ type: 'slow', id: 'held-job', payload: { until: 'never' } }]);
  await signIn('/nodes');
  await press('Replace', page.getByRole('row', { name: 'held-job' }));
  await page.getByLabel('Kill it now').check();
  await confirm();
  await sees(`Replacing ${first}`, '#toast');
  assert.ok(!(await pids('php')).includes(first));
  await api('jobs/held-job/cancel', {});

  await press('Scale', page.getByRole('row', { name: 'pool.php' }));
  await page.getByLabel('How many').fill('3');
  await confirm();
  await sees('3 of 3 ready');

  await press('Send');
  await page.getByLabel('The message').fill('"hello"');
  await confirm();
  await sees('#0: {"heard":"hello"}', '#toast');

  await press('Reload');
  await confirm();
  await sees('1 of 1 ready');
  await press('Stop');
  await confirm();
  await sees('Offline', '#live');
});
