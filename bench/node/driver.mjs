// What the JavaScript drivers share. bench/README.md describes the driver protocol.
import { Buffer } from 'node:buffer';
import { writeFileSync, writeSync } from 'node:fs';
import process from 'node:process';
import { setTimeout as sleep } from 'node:timers/promises';
import { URL } from 'node:url';

/** @typedef {{ i: number, t: number, to: string, subject: string }} Payload */

const BULK = 1000;
const PACE_MS = 5;
const role = process.argv[2];
const count = Number(process.argv[3]);
const micros = () => Number(process.hrtime.bigint() / 1000n);

export const isWorker = role === 'work';
export const port = () => Number(new URL(process.env.STORE ?? '').port);

/** @type {(i: number, t?: number) => Payload} */
const payload = (i, t = 0) => ({
  i, t, to: 'user@example.com', subject: 'Your order has shipped and is on its way to you now',
});

/**
 * Plays a producer's role.
 * @param {(payload: Payload) => unknown} one
 * @param {(payloads: Payload[]) => unknown} many
 */
export async function produce(one, many) {
  const start = micros();
  for (let i = 0; i < count; i += role === 'bulk' ? BULK : 1) {
    if (role === 'bulk') {
      await many(Array.from({ length: Math.min(BULK, count - i) }, (_, k) => payload(i + k)));
    } else if (role === 'paced') {
      await sleep(Math.max(0, (start - micros()) / 1000 + i * PACE_MS));
      await one(payload(i, micros()));
    } else {
      await one(payload(i));
    }
  }
  writeSync(1, `${micros() - start}\n`);
}

const tally = { handled: 0, first: 0, last: 0, waits: /** @type {number[]} */ ([]) };
const seen = Buffer.alloc(count);

/** @param {Payload} job */
export function handle(job) {
  tally.last = micros();
  if (tally.handled++ === 0) tally.first = tally.last;
  seen[job.i] = 1;
  if (job.t) tally.waits.push(tally.last - job.t);
  if (job.i === count - 1) writeFileSync('tail', '');
}

export function reportOnExit() {
  const report = () => Buffer.concat([Buffer.from(`${JSON.stringify(tally)}\n`), seen]);
  process.on('exit', () => writeFileSync(`${process.pid}.tally`, report()));
}

/** For a worker that the harness itself watches and stops. */
export function reportOnSigterm() {
  reportOnExit();
  process.on('SIGTERM', () => process.exit(0));
  writeFileSync('ready', '');
}
