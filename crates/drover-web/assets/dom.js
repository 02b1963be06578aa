// Small helpers that the other modules share.

/**
 * An element that the page is known to have.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [within]
 * @returns {T}
 */
export function find(selector, type, within = document) {
  const element = within.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * Listens on the document, so that it also hears elements that a refresh brings.
 * @template {keyof DocumentEventMap} K
 * @param {K} name
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[K]) => unknown} handle
 */
export function on(name, selector, handle) {
  document.addEventListener(name, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element instanceof HTMLElement) handle(element, event);
  });
}

/** @returns {HTMLInputElement[]} */
export function tickedJobs() {
  return [...document.querySelectorAll('input')].filter((box) => box.name === 'job' && box.checked);
}

let toastTimer = 0;

/**
 * @param {string} text
 * @param {boolean} [isTrouble]
 */
export function toast(text, isTrouble = false) {
  const output = find('#toast', HTMLOutputElement);
  output.value = text;
  output.classList.toggle('trouble', isTrouble);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (output.value = ''), 4000 + 60 * text.length);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

const LOCAL_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

/**
 * Puts times in the visitor's own zone.
 * @param {ParentNode} root
 */
export function localise(root) {
  for (const time of root.querySelectorAll('time')) {
    const text = LOCAL_TIME.format(new Date(time.dateTime));
    if (time.classList.contains('clock')) time.textContent = text;
    else time.title = text;
  }
}
