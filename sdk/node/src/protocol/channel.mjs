import { readSync, writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { StringDecoder } from 'node:string_decoder';

import { decode } from '../json.mjs';
import * as frames from './frames.mjs';
import { Run } from './run.mjs';

/** @import { Hello } from 'drover' */
/** @typedef {{ ref: number, text: string }} Message */

const INPUT = 3;
const OUTPUT = 4;

/** @param {unknown} error */
const codeOf = (error) => /** @type {NodeJS.ErrnoException} */ (error).code;

/** The two pipes to the node. Its lines become `inbox`, but a cancel acts at once, ahead of what waits there. */
export class Channel {
  /** @type {Hello} */
  hello;
  /** @type {(Run | Message)[]} */
  inbox = [];
  /** @type {Map<number, Run>} */
  unanswered = new Map();
  /** The node has said stop, or has gone: nothing more will come to the inbox. */
  stopping = false;
  gone = false;

  #buffer = Buffer.allocUnsafe(65536);
  #decoder = new StringDecoder();
  /** The start of a line whose end is yet to come. */
  #partial = '';
  /** @type {string[]} */
  #lines = [];
  /** @type {Socket | undefined} */
  #socket;
  #arrived = () => {};

  /** Null unless a node started this process. */
  static open() {
    if (process.env.DROVER_PROTOCOL === undefined) return null;
    // Programs that this one starts must not take the pipes for their own.
    delete process.env.DROVER_PROTOCOL;
    return new Channel();
  }

  constructor() {
    try {
      while (this.#lines.length === 0 && !this.gone) this.#split(readSync(INPUT, this.#buffer));
      const { app, name, index, args } = decode(this.#lines.shift() ?? '');
      this.hello = { app, name, index, args: args ?? {} };
    } catch (cause) {
      throw new Error('no node said hello on descriptor 3; a wrapper such as sudo must pass on 3 and 4', { cause });
    }
  }

  /** @param {() => void} arrived Called whenever more has been taken in. */
  listen(arrived) {
    this.#arrived = arrived;
    // With `onread` nothing waits in a stream's buffer, where poll() would overtake it.
    const onread = { buffer: this.#buffer, callback: (/** @type {number} */ length) => this.#take(length) };
    const options = { fd: INPUT, readable: true, writable: false, onread };
    this.#socket = new Socket(options).on('error', () => this.#take(0)).on('end', () => this.#take(0));
    this.#parse();
  }

  /** Lets the process end while the node is still there. */
  release() {
    this.#socket?.unref();
  }

  /** Takes in what has come, without waiting: the socket has made the descriptor non-blocking. */
  poll() {
    try {
      if (!this.gone) this.#take(readSync(INPUT, this.#buffer));
    } catch (error) {
      if (codeOf(error) !== 'EAGAIN') throw error;
    }
  }

  /**
   * Blocks, because the node must have `taking` before the job can bring the process down.
   *
   * @param {string} lines
   */
  write(lines) {
    try {
      let written = writeSync(OUTPUT, lines);
      if (written === Buffer.byteLength(lines)) return;
      const bytes = Buffer.from(lines);
      while (written < bytes.length) written += writeSync(OUTPUT, bytes, written);
    } catch (error) {
      if (codeOf(error) !== 'EPIPE') throw error;
      this.#loseNode();
    }
  }

  /** @param {Record<string, unknown>} frame */
  tell(frame) {
    this.write(frames.line(frame));
  }

  /** @param {number} length */
  #take(length) {
    this.#split(length);
    this.#parse();
    this.#arrived();
  }

  /** @param {number} length */
  #split(length) {
    if (length === 0) this.#loseNode();
    const lines = this.#decoder.write(this.#buffer.subarray(0, length)).split('\n');
    lines[0] = this.#partial + lines[0];
    this.#partial = lines.pop() ?? '';
    this.#lines = this.#lines.length === 0 ? lines : this.#lines.concat(lines);
  }

  #parse() {
    const lines = this.#lines;
    const cancels = [];
    let at = 0;
    while (at < lines.length) {
      const frame = JSON.parse(lines[at]);
      const length = frame.op === 'job' ? (frame.previous ? 3 : 2) : frame.op === 'message' ? 2 : 1;
      if (at + length > lines.length) break;
      if (frame.op === 'job') {
        const run = new Run(frame, lines[at + 1], frame.previous ? lines[at + 2] : undefined, this);
        this.unanswered.set(frame.ref, run);
        this.inbox.push(run);
      } else if (frame.op === 'message') this.inbox.push({ ref: frame.ref, text: lines[at + 1] });
      else if (frame.op === 'cancel') cancels.push(frame.ref);
      else if (frame.op === 'stop') this.stopping = true;
      at += length;
    }
    this.#lines = lines.slice(at);
    // Last, because a handler's abort listener may poll.
    for (const ref of cancels) this.unanswered.get(ref)?.cancel();
  }

  #loseNode() {
    this.gone = this.stopping = true;
    for (const run of this.unanswered.values()) run.cancel();
  }
}
