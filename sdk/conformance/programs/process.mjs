// The process that the suite expects of every SDK. SHAPE chooses what it does.

import { appendFileSync } from 'node:fs';

import { Process } from '../../node/src/index.mjs';

const { SHAPE } = process.env;
const service = new Process();
const note = (event) => appendFileSync('events', `${event}\n`);

service.onStop(() => note('stop'));
service.onShutdown(() => note('shutdown'));
service.onError((error) => note(`error:${error.message}`));
if (SHAPE !== 'deaf') {
  service.onMessage(async (message) => {
    if (message === 'throw') throw new Error('bad-message');
    return { name: service.name, index: service.index, args: service.args, message };
  });
}

let ticks = 0;
async function tick() {
  note(`tick-${++ticks}`);
  if (ticks === 3) service.cancel('ticker');
  throw new Error('bad-tick');
}

if (SHAPE === 'timers') {
  service.every(0.01, () => note('replaced'), { name: 'ticker' });
  service.every(0.01, tick, { name: 'ticker' });
  service.cancel(service.after(0, () => note('cancelled')));
  service.after(0, () => note('once'));
} else if (SHAPE === 'exit') {
  service.after(0, () => process.exit(3));
}

if (SHAPE === 'sleep') {
  while (service.running()) {
    note('sleeping');
    note(`woke:${Number(await service.sleep(3600))}`);
  }
} else {
  await service.run();
}
