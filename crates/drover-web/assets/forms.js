// Selecting rows, filtering, and pushing a job.

import { checkJson, post } from './api.js';
import { find, messageOf, on, tickedJobs } from './dom.js';
import { showState } from './live.js';

/** @param {boolean} checked */
function tickAll(checked) {
  for (const box of document.querySelectorAll('.listing input')) {
    if (box instanceof HTMLInputElement) box.checked = checked;
  }
  showSelection();
}

export function clearSelection() {
  tickAll(false);
}

function showSelection() {
  document.querySelector('#selected')?.replaceChildren(`${tickedJobs().length} selected`);
  showState();
}

/**
 * The fields that are filled in.
 * @param {HTMLElement} form
 */
function filled(form) {
  const entries = form instanceof HTMLFormElement ? [...new FormData(form)] : [];
  return Object.fromEntries(entries.map(([name, value]) => [name, String(value).trim()]).filter(([, value]) => value));
}

/** @param {HTMLElement} form */
async function push(form) {
  const { payload = 'null', priority, ...fields } = filled(form);
  const job = JSON.stringify({ ...fields, priority: /^-?\d+$/.test(priority) ? Number(priority) : priority, payload: 0 });
  // The payload is spliced in as it was typed, since parsing it would round its big numbers.
  const { id, queue, created } = await post('v1/jobs', `${job.slice(0, -2)}${checkJson(payload, 'The payload')}}`);
  if (!created) throw new Error(`Nothing was pushed: the job ${id} has that id or unique key.`);
  location.assign(`job?${new URLSearchParams({ id, queue })}`);
}

export function enableForms() {
  on('change', '#select-all', (box) => tickAll(box.matches(':checked')));
  on('change', '#rows input', showSelection);
  on('change', '.filters select', (select) => select.closest('form')?.requestSubmit());
  // Addresses get shared, so blank fields stay out of them.
  document.addEventListener('formdata', (event) => {
    const { formData } = /** @type {FormDataEvent} */ (event);
    for (const [name] of [...formData].filter(([, value]) => value === '')) formData.delete(name);
  });
  on('submit', '#push', async (form, event) => {
    event.preventDefault();
    const button = find('button', HTMLButtonElement, form);
    button.disabled = true;
    await push(form).catch((error) => (find('.refusal', HTMLElement, form).textContent = messageOf(error)));
    button.disabled = false;
  });
  on('keydown', 'body', (_, event) => {
    const isTyping = document.activeElement?.matches('input:not([type=checkbox]), textarea, select');
    if (isTyping || event.ctrlKey || event.metaKey || document.querySelector('dialog[open]')) return;
    if (event.key === 'Escape') clearSelection();
    if (event.key !== '/') return;
    event.preventDefault();
    const search = document.querySelector('input[name=search]');
    if (search instanceof HTMLInputElement) search.focus();
    else location.assign('jobs#search');
  });
}
