import { decode, encode } from '../json.mjs';
import { Run } from '../protocol/run.mjs';
import { WIRE_FIELDS, newId } from '../spec.mjs';
import { ENDED } from './transport.mjs';

/** @import { JobRecord, State } from 'drover' */
/** @import { Handlers } from '../protocol/handlers.mjs' */
/** @import { Prepared } from '../spec.mjs' */

const UNSET = [...WIRE_FIELDS, 'started_at', 'finished_at', 'progress', 'result', 'note', 'error'];

const timestamp = () => new Date().toISOString();

/** A job that lives in this process. It hears the same frames as a node would. */
export class InlineJob {
  /** @type {State} */
  state = 'ready';
  /** @type {{ id: string, type: string, queue: string, payload: unknown, unique?: string, max_retries?: unknown }} */
  fields;
  #rawPayload;
  #previous;
  #steps;
  /** @type {Record<string, any>} */
  #story = { attempts: 0, created_at: timestamp(), history: [], log: [] };
  /** @type {Run | undefined} */
  #run;

  /**
   * @param {Prepared} job
   * @param {string} [previous]
   * @param {Prepared[]} laterSteps What is left of the chain that this job is a step of.
   */
  constructor(job, previous, laterSteps = []) {
    this.fields = { id: newId(), queue: 'default', ...decode(job.json) };
    this.#rawPayload = job.rawPayload;
    this.#previous = previous;
    this.#steps = [...job.steps, ...laterSteps];
  }

  get ended() {
    return ENDED.includes(this.state);
  }

  /** @param {Handlers} handlers */
  async run(handlers) {
    const { id, type, queue } = this.fields;
    this.state = 'running';
    this.#story.started_at = timestamp();
    const frame = { ref: 0, id, type, queue, attempt: this.#story.attempts + 1 };
    this.#run = new Run(frame, this.#rawPayload, this.#previous, this);
    this.tell(decode(await handlers.answer(this.#run)));
  }

  cancel() {
    this.state = 'cancelled';
    this.#run?.cancel();
  }

  nextStep() {
    const [next, ...later] = this.#steps;
    return next && this.state === 'done' ? new InlineJob(next, encode(this.#story.result), later) : null;
  }

  view() {
    const unset = Object.fromEntries(UNSET.map((name) => [name, null]));
    const view = { ...unset, priority: 1, front: false, ...this.fields, ...this.#story, state: this.state };
    return /** @type {JobRecord} */ (/** @type {unknown} */ (view));
  }

  /** @param {Record<string, any>} frame */
  tell(frame) {
    if (frame.op === 'progress') this.#story.progress = { percent: frame.percent, message: frame.message };
    else if (frame.op === 'log') this.#story.log.push({ at: timestamp(), message: frame.message });
    else if (frame.op === 'snooze') this.state = 'scheduled';
    else this.#settle(frame);
  }

  /** A cancel reaches the run directly. */
  poll() {}

  /** @param {Record<string, any>} frame */
  #settle({ op, result = null, note = null, error = null, give_up: giveUp = false }) {
    const attempts = this.#story.attempts + 1;
    const allowed = this.fields.max_retries;
    const spent = giveUp || (typeof allowed === 'number' && attempts > allowed);
    if (this.state !== 'cancelled') this.state = op === 'done' ? 'done' : spent ? 'dead' : 'retrying';
    Object.assign(this.#story, { attempts, result, note, error, finished_at: this.ended ? timestamp() : null });
    if (error) console.error('drover: the job %s failed: %s', this.fields.type, error.trace ?? error.message);
  }
}
