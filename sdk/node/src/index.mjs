export { Client, FakeClient } from './client.mjs';
export { Conflict, DroverError, InvalidInput, NotFound, Unauthorized, Unavailable, Unsupported } from './errors.mjs';
export { GiveUp, Job, Retry, Snooze } from './job.mjs';
export { RawJson } from './json.mjs';
export { Process } from './process.mjs';
export { Worker } from './worker.mjs';
