// Builds the lines that go to the node. Whatever it is given, the result is a valid frame.

import { inspect, types } from 'node:util';

import { GiveUp, Retry, Snooze } from '../job.mjs';
import { encode } from '../json.mjs';
import { messageOf } from '../runtime.mjs';

const PROTOCOL = 1;

// The most that any node keeps; each cuts further, to its own limits.
const MAX_RESULT = 16 * 1024 * 1024;
const MAX_TEXT = 256 * 1024;

/** @param {Record<string, unknown>} frame */
export const line = (frame) => `${JSON.stringify(frame, (_key, value) => cut(value))}\n`;

/** @param {{ ahead?: boolean, concurrency?: number }} abilities */
export const ready = (abilities) => line({ op: 'ready', protocol: PROTOCOL, ...abilities });

/**
 * The job's effects have happened, so a result that cannot be kept does not fail it.
 *
 * @param {number} ref
 * @param {unknown} result
 */
export function done(ref, result) {
  if (result === undefined) return `{"op":"done","ref":${ref}}\n`;
  try {
    return `{"op":"done","ref":${ref},"result":${encodeResult(result)}}\n`;
  } catch (error) {
    return line({ op: 'done', ref, note: `the result was left out: ${describe(error).message}` });
  }
}

/**
 * @param {number} ref
 * @param {unknown} thrown
 */
export function failed(ref, thrown) {
  if (thrown instanceof Snooze) return line({ op: 'snooze', ref, seconds: thrown.seconds });
  const fate =
    thrown instanceof GiveUp ? { give_up: true } : { retry_in: thrown instanceof Retry ? thrown.in : undefined };
  return line({ op: 'failed', ref, error: describe(thrown), ...fate });
}

/**
 * @param {number} ref
 * @param {unknown} result
 */
export const reply = (ref, result) => `{"op":"reply","ref":${ref},"result":${encodeResult(result)}}\n`;

/**
 * @param {number} ref
 * @param {unknown} thrown
 */
export const refusal = (ref, thrown) => line({ op: 'reply', ref, error: describe(thrown) });

/** @param {unknown} thrown */
export const fatal = (thrown) => line({ op: 'fatal', error: describe(thrown) });

/** @param {unknown} result */
function encodeResult(result) {
  const text = encode(result);
  if (text.length <= MAX_RESULT) return text;
  throw new RangeError(`it has ${text.length} characters, which is more than any max_payload`);
}

/**
 * @param {unknown} thrown
 * @returns {{ message: string, class?: string, trace?: string }}
 */
function describe(thrown) {
  try {
    const cause = thrown instanceof Retry || thrown instanceof GiveUp ? (thrown.cause ?? thrown) : thrown;
    if (!(cause instanceof Error || types.isNativeError(cause))) return { message: messageOf(thrown) };
    const name = String(cause.name === 'Error' ? cause.constructor.name : cause.name);
    return { message: messageOf(thrown) || name, class: name, trace: trace(cause) };
  } catch {
    return { message: 'the handler threw something that cannot be read' };
  }
}

/**
 * Stacks only: an error's other properties often hold a whole request, with its credentials.
 *
 * @param {Error} error
 */
function trace(error) {
  const stacks = [];
  for (let /** @type {any} */ cause = error; cause != null && stacks.length < 8; cause = cause.cause) {
    stacks.push(cause.stack ?? inspect(cause, { depth: -1 }));
  }
  return stacks.join('\nCaused by ');
}

/** @param {unknown} value */
function cut(value) {
  return typeof value === 'string' && value.length > MAX_TEXT ? `${value.slice(0, MAX_TEXT)}… [cut]` : value;
}
