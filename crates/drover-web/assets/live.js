// Keeps the page up to date, and holds it still while the visitor is working with what it shows.

import { fetchPage } from './api.js';
import { showReading } from './charts.js';
import { find, tickedJobs } from './dom.js';
import { morph } from './morph.js';

const SHORTEST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 15000;

/** An open page takes at most one part in this many of the node's time. */
const RESTRAINT = 40;

const LABELS = { live: 'Live', paused: 'Paused', held: 'Held', offline: 'Offline', searching: 'Stop searching' };

let isPaused = false;
let isOffline = false;
let isSearching = false;

/** Counts refreshes, so that an answer which a later one has overtaken is dropped. */
let turn = 0;

function isHeld() {
  return tickedJobs().length > 0 || find('dialog', HTMLDialogElement).open || getSelection()?.type === 'Range';
}

function isLive() {
  return find('#main', HTMLElement).hasAttribute('data-live');
}

export function showState() {
  const button = find('#live', HTMLButtonElement);
  const resting = isOffline ? 'offline' : isHeld() ? 'held' : 'live';
  const state = isSearching ? 'searching' : isPaused ? 'paused' : resting;
  button.hidden = !isLive() && !isSearching;
  button.dataset.state = state;
  if (button.textContent !== LABELS[state]) button.textContent = LABELS[state];
}

/** @param {() => boolean} isWanted Asked when the answer has come. */
export async function refresh(isWanted = () => true) {
  const mine = ++turn;
  try {
    const { title, main } = await fetchPage(location.href);
    isOffline = false;
    if (mine === turn && isWanted()) {
      document.title = title;
      morph(find('#main', HTMLElement), main);
      showReading();
      void searchOn();
    }
  } catch {
    isOffline = true;
  }
  showState();
}

/** A search answers after a moment with what it has. This asks for more until the page is full. */
async function searchOn() {
  const mine = turn;
  const further = () => document.querySelector('a[data-search-for]');
  const wanted = Number(further()?.getAttribute('data-search-for'));
  for (let link = further(); link && !isPaused; link = further()) {
    const rows = find('#rows', HTMLElement);
    if (rows.children.length >= wanted) break;
    isSearching = true;
    link.textContent = 'Searching…';
    showState();
    const began = performance.now();
    const page = await fetchPage(link.getAttribute('href') ?? '').catch(() => null);
    const found = page?.main.querySelector('#rows');
    if (!page || !found || mine !== turn) break;
    rows.append(...[...found.children].filter((row) => !document.getElementById(row.id)));
    find('#pager', HTMLElement).replaceWith(find('#pager', HTMLElement, page.main));
    await pause(performance.now() - began);
  }
  further()?.replaceChildren('Search further');
  isSearching = false;
  showState();
}

/** @param {number} milliseconds */
function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

export async function keepLive() {
  const isDue = () => isLive() && !isPaused && !isHeld() && !document.hidden;
  find('#live', HTMLButtonElement).addEventListener('click', () => {
    isPaused = !isPaused;
    showState();
  });
  document.addEventListener('selectionchange', showState);
  document.addEventListener('visibilitychange', () => isDue() && refresh(isDue));
  await searchOn();
  for (let took = 0; ; ) {
    await pause(Math.min(Math.max(SHORTEST_PAUSE_MS, took * RESTRAINT), LONGEST_PAUSE_MS));
    const began = performance.now();
    if (isDue()) await refresh(isDue);
    else showState();
    took = isOffline ? 0 : performance.now() - began;
  }
}
