// A real node in a folder of its own, and a real Chromium. Build the binary first, or name one in DROVER_BIN.

import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { after, before } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { chromium } from 'playwright-core';

const DEADLINE_MS = 90_000;
const BINARY = process.env.DROVER_BIN ?? join(import.meta.dirname, '../../../../target/debug/drover');
const WORKER = join(import.meta.dirname, 'worker.php');

export const POOL = `[pool.php]\nworker = ["php", "${WORKER}"]\n`;
export const PROCESS = `[process.ear]\ncommand = ["php", "${WORKER}", "process"]\n`;

let browser;

before(async () => {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, 'chromium')).find(existsSync);
  const executablePath = process.env.CHROMIUM ?? onPath;
  assert.ok(executablePath, 'install chromium, or name it in CHROMIUM');
  browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
});

after(() => browser?.close());

export async function until(what, look) {
  for (const began = Date.now(); !(await look()); await sleep(50)) {
    assert.ok(Date.now() - began < DEADLINE_MS, `gave up waiting for ${what}`);
  }
}

/** Starts a node, and opens a browser that fails the test at any script error or breach of the content policy. */
export async function start(test, config = '', browserOptions = {}) {
  const folder = await mkdtemp(join(tmpdir(), 'drover-'));
  const env = { PATH: process.env.PATH };
  const cli = async (...words) => (await promisify(execFile)(BINARY, words, { cwd: folder, env })).stdout.trim();
  const write = (name, text = '') => writeFile(join(folder, name), text);
  const context = await browser.newContext(browserOptions);
  const [page, faults] = [await context.newPage(), []];
  context.setDefaultTimeout(DEADLINE_MS);
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => message.text().includes('Content Security Policy') && faults.push(message.text()));
  test.after(async () => {
    // Closing can wait for ever on a page that is just then navigating. The browser's own end clears that up.
    await Promise.race([context.close(), sleep(5_000)]);
    await cli('stop', '--timeout', '0');
    await rm(folder, { recursive: true });
    assert.deepEqual(faults, []);
  });

  await write('drover.toml', `name = "shop"\ndata_dir = "data"\n${config}\n[http]\nlisten = "127.0.0.1:0"\n`);
  await cli('start');
  const { url, token } = JSON.parse(await cli('token', '--json'));
  const api = async (path, body) => {
    const request = { method: body ? 'POST' : 'GET', body: body && JSON.stringify(body) };
    return (await fetch(`${url}/v1/${path}`, { ...request, headers: { Authorization: `Bearer ${token}` } })).json();
  };
  const count = async (queue, state) => (await api(`queues/${queue}`)).counts[state];
  const press = (name, within = page) => within.getByRole('button', { name, exact: true }).click();
  return {
    page, url, token, cli, write, api, count, press,
    push: (jobs) => api('jobs/bulk', { jobs }),
    counts: (queue, state, jobs) => until(`${jobs} ${state} in ${queue}`, async () => (await count(queue, state)) === jobs),
    sees: (text, selector = 'main') => page.locator(selector).filter({ hasText: text }).first().waitFor(),
    confirm: () => page.locator('#dialog-confirm').click(),
    async signIn(address = `${url}/`, secret = token) {
      await page.goto(new URL(address, url).href);
      await page.getByLabel('Token').fill(secret);
      await press('Sign in');
      await page.locator('#main').waitFor();
      await page.waitForLoadState();
    },
  };
}
