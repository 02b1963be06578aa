// Talking to the node.

import { find, localise } from './dom.js';

/**
 * Calls the HTTP API with the session's cookie, and the proof that the call comes from this page.
 * @param {string} path
 * @param {string} [body] JSON. It is text, so that a payload's numbers are sent as they were typed.
 * @returns {Promise<any>}
 */
export async function post(path, body) {
  const headers = { 'Drover-Proof': find('meta[name=drover-proof]', HTMLMetaElement).content };
  const response = await fetch(path, { method: 'POST', headers, body }).catch(() => {
    throw new Error('The node did not answer, so this may or may not have happened.');
  });
  if (response.status === 401) throw new Error('You are signed out. Reload the page to sign in.');
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new Error(answer?.error?.message ?? `The answer was HTTP ${response.status}.`);
  return answer;
}

/**
 * Another reading of a page. If the session is over, it goes to the sign-in form instead.
 * @param {string} address
 */
export async function fetchPage(address) {
  const response = await fetch(address);
  const page = new DOMParser().parseFromString(await response.text(), 'text/html');
  if (page.querySelector('#sign-in')) location.reload();
  // A proxy's error page has no such element, and so counts as no answer.
  const main = find('#main', HTMLElement, page);
  localise(main);
  return { title: page.title, main };
}

/**
 * @param {string} text
 * @param {string} what
 */
export function checkJson(text, what) {
  try {
    JSON.parse(text);
  } catch (cause) {
    throw new Error(`${what} is not JSON. Text goes in double quotes: {"to": "ada"}`, { cause });
  }
  return text;
}
