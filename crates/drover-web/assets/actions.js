// Carries out what a button describes: asks if it must, calls the API, and says how it went.

import { checkJson, post } from './api.js';
import { find, messageOf, on, tickedJobs, toast } from './dom.js';
import { clearSelection } from './forms.js';
import { refresh, showState } from './live.js';

/**
 * As `action.rs` writes them.
 * @typedef {{ name: string | null, label: string, input: string, value: string, required: boolean }} Field
 * @typedef {object} Action
 * @property {string} label
 * @property {string} path
 * @property {object | null} body
 * @property {string} done
 * @property {string | null} question
 * @property {string} detail
 * @property {Field | null} field
 * @property {boolean} danger
 * @property {'once' | 'selection' | 'sweep'} scope
 * @property {string | null} onward
 */

function dialogParts() {
  return {
    dialog: find('dialog', HTMLDialogElement),
    form: find('dialog form', HTMLFormElement),
    text: find('#dialog-text', HTMLElement),
    input: find('dialog input', HTMLInputElement),
    progress: find('dialog progress', HTMLProgressElement),
    refusal: find('dialog .refusal', HTMLElement),
    close: find('#dialog-close', HTMLButtonElement),
    confirm: find('#dialog-confirm', HTMLButtonElement),
  };
}

/** @param {number} count */
function jobs(count) {
  return `${count.toLocaleString('en')} ${count === 1 ? 'job' : 'jobs'}`;
}

/**
 * @param {Action} action
 * @param {object} [more] Further fields.
 */
function bodyOf({ body, field }, more = {}) {
  const { input } = dialogParts();
  if (field && !field.name) return checkJson(input.value, 'The message');
  const value = input.type === 'checkbox' ? input.checked : input.value.trim() || null;
  return JSON.stringify({ ...body, ...(field?.name && { [field.name]: value }), ...more });
}

/** @param {Action} action */
async function once(action) {
  const answer = await post(action.path, bodyOf(action));
  /** @type {{ index: number, result: unknown, error: string | null }[]} */
  const replies = answer.replies ?? [];
  const notes = replies.map(({ index, result, error }) => `#${index}: ${error ?? JSON.stringify(result)}`);
  if (answer.needs_restart?.length) notes.push(`These need a restart: ${answer.needs_restart.join(', ')}`);
  if (replies.length === 0 && answer.created === false) return 'Its last run has not finished, so no other was started.';
  return [action.done, ...notes].join('\n');
}

/** @param {Action} action */
async function eachSelected(action) {
  const ticked = tickedJobs();
  const refusals = [];
  for (const box of ticked) {
    try {
      await post(action.path, bodyOf(action, JSON.parse(box.value)));
    } catch (error) {
      refusals.push(messageOf(error));
    }
  }
  if (refusals.length > 0 && refusals.length === ticked.length) throw new Error(refusals[0]);
  const done = `${action.done} ${jobs(ticked.length - refusals.length)}`;
  return refusals.length > 0 ? `${done}, but not ${jobs(refusals.length)}: ${refusals[0]}` : done;
}

/**
 * @param {Action} action
 * @param {AbortSignal} signal Stops it between steps.
 */
async function sweep(action, signal) {
  const { text, progress, close } = dialogParts();
  let [changed, cursor] = [0, null];
  do {
    const step = await post(action.path, bodyOf(action, { step: true, cursor }));
    if (step.total !== null) Object.assign(progress, { max: step.total || 1, value: 0, hidden: false });
    progress.value += step.scanned;
    changed += step.changed;
    cursor = step.cursor;
    text.textContent = `${action.done} ${jobs(changed)} so far.`;
    close.textContent = 'Stop';
  } while (cursor && !signal.aborted);
  return `${action.done} ${jobs(changed)}${cursor ? ', and stopped' : ''}`;
}

/**
 * How many jobs it would touch, from one step of a dry run.
 * @param {Action} action
 */
async function reach({ scope, path, body, field }) {
  if (scope === 'selection') return `This is for ${jobs(tickedJobs().length)}.`;
  // A move's dry run needs a queue, which has not been named yet. The same jobs could be deleted.
  const counted = field?.name === 'to' ? 'v1/jobs/delete' : path;
  const { matched, cursor } = await post(counted, JSON.stringify({ ...body, dry_run: true, step: true }));
  return `This is for ${cursor ? 'at least ' : ''}${jobs(matched)}.`;
}

/**
 * @param {Action} action
 * @param {AbortSignal} signal
 */
async function perform(action, signal) {
  const { dialog, input } = dialogParts();
  const outcome = await { once, selection: eachSelected, sweep }[action.scope](action, signal);
  if (action.onward) {
    const onward = new URL(action.onward, location.href);
    if (action.field?.name === 'to') onward.searchParams.set('queue', input.value.trim());
    return location.replace(onward);
  }
  if (!signal.aborted) dialog.close();
  clearSelection();
  toast(outcome);
  await refresh();
}

/**
 * @param {Action} action
 * @param {string} detail
 */
function ask(action, detail) {
  const { dialog, form, text, input, progress, refusal, close, confirm } = dialogParts();
  const { field } = action;
  form.reset();
  find('#dialog-title', HTMLElement).textContent = action.question;
  find('#dialog-field', HTMLElement).hidden = !field;
  find('#dialog-field span', HTMLElement).textContent = field?.label ?? '';
  Object.assign(input, { type: field?.input ?? 'text', value: field?.value ?? '', required: field?.required });
  Object.assign(confirm, { textContent: action.label, className: action.danger ? 'primary danger' : 'primary' });
  [text.textContent, refusal.textContent, close.textContent] = [detail, '', 'Go back'];
  [progress.hidden, confirm.disabled] = [true, false];

  const closed = new AbortController();
  dialog.onclose = () => dialog.open || closed.abort();
  close.onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    [confirm.disabled, refusal.textContent] = [true, ''];
    await perform(action, closed.signal).catch((error) => {
      if (closed.signal.aborted) toast(messageOf(error), true);
      else [confirm.disabled, refusal.textContent] = [false, messageOf(error)];
    });
  };
  dialog.showModal();
  showState();
}

export function enableActions() {
  let isBusy = false;
  on('click', 'button[data-action]', async (button) => {
    if (isBusy) return;
    isBusy = true;
    /** @type {Action} */
    const action = JSON.parse(button.dataset.action ?? '');
    try {
      if (!action.question) await perform(action, new AbortController().signal);
      else ask(action, action.scope === 'once' ? action.detail : `${await reach(action)} ${action.detail}`);
    } catch (error) {
      toast(messageOf(error), true);
    }
    isBusy = false;
  });
}
