import { LONGEST_TIMEOUT_MS, now } from './runtime.mjs';

/**
 * @typedef {object} Timer
 * @property {string} name
 * @property {number} due
 * @property {number | null} every
 * @property {() => unknown} callback
 * @property {NodeJS.Timeout} [timeout]
 */

/** A Process's timers. They are set going by begin(). */
export class Timers {
  /** @type {Map<string, Timer>} */
  #timers = new Map();
  #added = 0;
  /** @type {((name: string, tick: () => Promise<void>) => void) | undefined} */
  #onDue;

  get size() {
    return this.#timers.size;
  }

  /** @param {(name: string, tick: () => Promise<void>) => void} onDue Runs `tick` when its turn comes. */
  begin(onDue) {
    this.#onDue = onDue;
    for (const timer of this.#timers.values()) this.#arm(timer);
  }

  end() {
    this.#onDue = undefined;
    for (const name of this.#timers.keys()) this.cancel(name);
  }

  /**
   * @param {string | undefined} given The name, if any.
   * @param {number} delay
   * @param {number | null} every
   * @param {() => unknown} callback
   */
  add(given, delay, every, callback) {
    const name = given ?? `#${++this.#added}`;
    const timer = { name, due: now() + delay, every, callback };
    this.cancel(name);
    this.#timers.set(name, timer);
    this.#arm(timer);
    return name;
  }

  /** @param {string} name */
  cancel(name) {
    clearTimeout(this.#timers.get(name)?.timeout);
    return this.#timers.delete(name);
  }

  /** @param {Timer} timer */
  #arm(timer) {
    if (!this.#onDue || this.#timers.get(timer.name) !== timer) return;
    const ring = () => (now() < timer.due ? this.#arm(timer) : this.#onDue?.(timer.name, () => this.#tick(timer)));
    timer.timeout = setTimeout(ring, Math.max(0, Math.min((timer.due - now()) * 1000, LONGEST_TIMEOUT_MS)));
  }

  /** @param {Timer} timer */
  async #tick(timer) {
    // While it waited for its turn, another callback may have cancelled or replaced it.
    if (this.#timers.get(timer.name) !== timer) return;
    if (timer.every === null) this.#timers.delete(timer.name);
    try {
      await timer.callback();
    } finally {
      if (timer.every !== null) {
        // Ticks stay on their first grid, and those that passed during a slow run are dropped.
        timer.due += (Math.floor((now() - timer.due) / timer.every) + 1) * timer.every;
        this.#arm(timer);
      }
    }
  }
}
