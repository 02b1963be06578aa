/**
 * @typedef {object} JobFrame
 * @property {number} ref
 * @property {string} id
 * @property {string} type
 * @property {string} queue
 * @property {number} attempt
 * @property {number} [start_by]
 *
 * @typedef {object} Link A run's line to whoever started it.
 * @property {(frame: Record<string, unknown>) => void} tell
 * @property {() => void} poll
 */

/** The SDK's side of a Job: what came from the node, and whether it is cancelled or over. */
export class Run {
  answered = false;
  #cancelled = false;
  /** @type {AbortController | undefined} Made on demand, since one costs more than a whole trivial job. */
  #aborter;
  #link;

  /**
   * @param {JobFrame} frame
   * @param {string} rawPayload
   * @param {string | undefined} rawPrevious
   * @param {Link} link
   */
  constructor(frame, rawPayload, rawPrevious, link) {
    this.frame = frame;
    this.rawPayload = rawPayload;
    this.rawPrevious = rawPrevious;
    this.#link = link;
  }

  get signal() {
    this.#aborter ??= new AbortController();
    if (this.#cancelled) this.cancel();
    return this.#aborter.signal;
  }

  cancel() {
    this.#cancelled = true;
    this.#aborter?.abort(new DOMException('the job was cancelled', 'AbortError'));
  }

  isCancelled() {
    // A handler that computes without awaiting gives the event loop no turn to read the cancel.
    if (!this.#cancelled && !this.answered) this.#link.poll();
    return this.#cancelled;
  }

  /**
   * @param {string} op
   * @param {Record<string, unknown>} fields
   */
  tell(op, fields) {
    if (!this.answered) this.#link.tell({ op, ref: this.frame.ref, ...fields });
  }
}
