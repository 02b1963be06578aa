import { inspect } from 'node:util';

import { Job } from '../job.mjs';
import { decode } from '../json.mjs';
import * as frames from './frames.mjs';

/** @import { Handler, Middleware } from 'drover' */
/** @import { Run } from './run.mjs' */

/** Runs a job through its middleware and handler and words the outcome, for a node and for Client.sync() alike. */
export class Handlers {
  /** @type {Map<string, Handler>} */
  byType = new Map();
  /** @type {Handler | undefined} */
  fallback;
  /** @type {Middleware[]} */
  middleware = [];
  /** @type {Record<string, any>} */
  args = {};
  #requireTruthy;

  /** @param {boolean} requireTruthy */
  constructor(requireTruthy) {
    this.#requireTruthy = requireTruthy;
  }

  /**
   * @param {Run} run
   * @returns {Promise<string>} The frame that answers it. Never rejects.
   */
  async answer(run) {
    const { ref, id, type, queue, attempt } = run.frame;
    const { rawPayload, rawPrevious } = run;
    try {
      const previous = rawPrevious === undefined ? null : decode(rawPrevious);
      const job = new Job({ id, type, queue, attempt, rawPayload, args: this.args, previous }, run);
      const result = await this.#call(0, decode(rawPayload), job);
      if (result !== false && (result || !this.#requireTruthy)) return frames.done(ref, result);
      const why = result === false ? '' : ', which is not truthy';
      return frames.failed(ref, `the handler returned ${inspect(result)}${why}`);
    } catch (thrown) {
      return frames.failed(ref, thrown);
    }
  }

  /**
   * @param {number} depth
   * @param {unknown} payload
   * @param {import('drover').Job} job
   * @returns {unknown}
   */
  #call(depth, payload, job) {
    if (depth < this.middleware.length) {
      return this.middleware[depth](payload, job, async (inner = payload, innerJob = job) =>
        this.#call(depth + 1, inner, innerJob),
      );
    }
    const handler = this.byType.get(job.type) ?? this.fallback;
    if (handler) return handler(payload, job);
    const known = [...this.byType.keys()].join(', ') || 'no types';
    throw new RangeError(`no handler for the type "${job.type}"; this worker knows ${known}`);
  }
}
