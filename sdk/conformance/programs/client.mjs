// Makes the calls that come on standard input, each as [name, arguments, options].

import { createInterface } from 'node:readline';

import { Client, DroverError, RawJson } from '../../node/src/index.mjs';
import { decode, encode } from '../../node/src/json.mjs';

const camel = (name) => name.replace(/_(.)/g, (_match, letter) => letter.toUpperCase());
let client;

async function call(name, values, given) {
  const options = Object.fromEntries(Object.entries(given).map(([key, value]) => [camel(key), value]));
  if (name === 'open' || name === 'fake') {
    client = name === 'open' ? new Client(values[0], options) : Client.fake();
    return null;
  }
  if (name === 'push_raw') return client.push(values[0], new RawJson(values[1]));
  if (name === 'push_nan') return client.push('echo', [NaN]);
  if (name === 'push') return client.push(values[0], values[1], options);
  if (name === 'pushed') return client.pushed(...values);
  if (name !== 'jobs') return client[camel(name)](...values, options);
  const jobs = [];
  for await (const job of client.jobs(options)) jobs.push(job);
  return jobs;
}

for await (const line of createInterface({ input: process.stdin })) {
  try {
    console.log(encode({ value: (await call(...decode(line))) ?? null }));
  } catch (error) {
    if (!(error instanceof DroverError)) throw error;
    console.log(encode({ error: error.name, message: error.message, pushed: error.pushed }));
  }
}
