// Signing in, and what pages show: as text, in place, under a prefix and on a phone.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import test from 'node:test';
import { POOL, PROCESS, start } from './rig.mjs';

const MENU = ['./', 'jobs', 'failures', 'types', 'batches', 'schedules', 'sources', 'nodes', 'logs', 'queue?name=default'];

/** Serves on a free port until the test ends, and returns the address. */
async function serve(t, handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test('a shared link leads through the sign-in to its page, until signing out', async (t) => {
  const { page, url, cli, signIn, press, sees } = await start(t);
  await page.goto(url);
  for (const token of ['wrong', await cli('token', '--push')]) {
    await page.getByLabel('Token').fill(token);
    await Promise.all([page.waitForEvent('load'), press('Sign in')]);
    await sees('neither this node');
  }
  await signIn('/jobs?state=dead&search=a+%26+b');
  assert.equal(await page.getByLabel('Search payloads').inputValue(), 'a & b');
  assert.equal(await page.evaluate(() => document.cookie), '');

  const chat = await serve(t, (_, answer) => answer.setHeader('Content-Type', 'text/html').end(`<a href="${url}/types">look</a>`));
  await page.goto(chat.replace('127.0.0.1', 'localhost'));
  await page.getByText('look').click();
  await sees('Job types', 'h1');

  await press('Sign out');
  await page.getByLabel('Token').waitFor();
  await page.goto(`${url}/jobs`);
  await sees('Sign in to shop', 'h1');
});

test('the read token sees every page and changes nothing', async (t) => {
  const { page, url, cli, api, push, signIn, sees } = await start(t, POOL + PROCESS);
  await push([{ type: 'mail', id: 'one', delay: '1h' }]);
  await signIn('/', await cli('token', '--read'));
  for (const address of [...MENU, 'job?id=one']) {
    assert.equal((await page.goto(`${url}/${address}`)).status(), 200, address);
    assert.equal(await page.locator('[data-action], [type=checkbox]').count(), 0, address);
  }
  await sees('read only', '.top');
  const refusal = await page.evaluate(async () => {
    const { post } = await import('./assets/api.js');
    return post('v1/queues/default/pause').catch((error) => error.message);
  });
  assert.match(refusal, /needs the admin token/);
  assert.equal((await api('queues/default')).paused, false);
});

test('markup in every field of a job stays text', async (t) => {
  const { page, url, api, push, signIn, press, confirm, sees, counts } = await start(t, POOL);
  const marked = (field) => `${field}"'></textarea></title><b class=leak>&amp;<img src=x onerror=alert(1)>`;
  const [id, type, say] = ['id', 'type', 'say'].map(marked);
  const [unique, lane, then] = [marked('unique'), marked('lane'), [{ type: marked('step') }]];
  await push([
    { id, type, unique, lane, then, max_retries: 0, payload: { say, needs: 'mended', [marked('key')]: 1 } },
    { id: 'fine', type, payload: { say } },
  ]);
  await api('batches', { id: marked('batch'), jobs: [{ type, payload: { say } }] });
  await counts('default', 'dead', 1);
  await counts('default', 'done', 2);
  await push([{ id: marked('held'), type, payload: { say, until: 'never' } }]);
  await signIn();

  const query = (params) => new URLSearchParams(params);
  for (const [address, ...texts] of [
    [`job?${query({ id })}`, id, type, say, unique, lane, marked('step'), 'key\\"\'></textarea>'],
    ['job?id=fine', say],
    [`job?${query({ id: marked('held') })}`, `40% ${say}`],
    [`job?${query({ id: marked('missing') })}`, '<b class=leak>'],
    ['jobs', id, type, say],
    [`jobs?${query({ type, error: say, search: id })}`, id],
    ['failures', say],
    ['types', type],
    ['batches', marked('batch')],
    [`batch?${query({ id: marked('batch') })}`, marked('batch')],
    ['nodes', marked('held')],
    ['logs', say],
    [`push?${query({ id })}`, '</textarea>'],
  ]) {
    await page.goto(`${url}/${address}`);
    for (const text of texts) await sees(text);
    assert.equal(await page.locator('.leak, main img').count(), 0, address);
  }

  await page.goto(`${url}/jobs?state=dead`);
  await page.getByRole('link', { name: type }).click();
  await press('Delete');
  await confirm();
  await counts('default', 'dead', 0);
});

test('a refresh changes the page in place, and keeps focus and what is being typed', async (t) => {
  const { page, push, signIn, sees } = await start(t, POOL);
  await push([{ type: 'first', delay: '1h' }]);
  await signIn('/jobs');
  const row = await page.locator('#rows tr').elementHandle();
  await page.getByLabel('Search payloads').pressSequentially('half a wor');
  await push([{ type: 'second', delay: '1m' }]);
  await sees('second', '#rows');
  await page.keyboard.type('d');
  assert.equal(await page.getByLabel('Search payloads').inputValue(), 'half a word');
  assert.ok(await row.evaluate((element) => element.isConnected));

  await page.getByRole('link', { name: 'Overview' }).click();
  await page.waitForLoadState();
  await push([{ type: 'third' }]);
  await sees('1/min', '#throughput strong');
  await page.locator('#throughput .plot').press('ArrowLeft');
  await sees(' at ', '#backlog .reading');
});

test('it works under a path prefix, and loads nothing from outside it', async (t) => {
  const { page, url, api, signIn, press, sees } = await start(t, POOL);
  const [prefix, strays] = ['/ops/drover', []];
  const proxy = await serve(t, (asked, answer) => {
    const options = { method: asked.method, headers: asked.headers };
    const relay = (got) => got.pipe(answer.writeHead(got.statusCode, got.headers));
    asked.pipe(request(url + asked.url.replace(prefix, ''), options, relay).on('error', () => answer.destroy()));
  });
  page.on('request', (sent) => sent.url().startsWith(`${proxy}${prefix}/`) || strays.push(sent.url()));
  await signIn(`${proxy}${prefix}/`);
  await press('Pause');
  await sees('Work is paused', 'h1');
  assert.equal((await api('queues/default')).paused, true);
  for (const address of MENU) {
    await page.goto(`${proxy}${prefix}/${address}`);
    const links = await page.locator('a').evaluateAll((all) => all.map((link) => link.href));
    strays.push(...links.filter((link) => !link.startsWith(`${proxy}${prefix}/`)));
  }
  assert.deepEqual(strays, []);
  assert.deepEqual((await page.context().cookies()).map((cookie) => cookie.path), [prefix]);
});

test('every page fits a phone, in the dark', async (t) => {
  const phone = { viewport: { width: 375, height: 700 }, colorScheme: 'dark' };
  const { page, url, push, signIn, counts } = await start(t, POOL + PROCESS, phone);
  const long = 'x'.repeat(250);
  await push([{ type: long, id: long, max_retries: 0, payload: { say: long, needs: 'mended' } }]);
  await counts('default', 'dead', 1);
  await signIn();
  for (const address of [...MENU, `job?id=${long}`, 'push']) {
    await page.goto(`${url}/${address}`);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375, address);
  }
  const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.ok(background.match(/\d+/g).every((channel) => channel < 50), background);
});
