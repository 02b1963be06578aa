// Brings a part of the page up to date in place, so that focus, scrolling and open folds stay as they are.

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute('id') : null;
}

/**
 * @param {Node} shown
 * @param {Node} fresh Its children may be moved into `shown`.
 */
export function morph(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
  } else if (!shown.contains(document.activeElement) || !(shown instanceof HTMLFormElement)) {
    morphAttributes(shown, fresh);
    morphChildren(shown, fresh);
  }
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function morphAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

/**
 * Children are paired by id, and those without one in their order.
 * @param {Element} shown
 * @param {Element} fresh
 */
function morphChildren(shown, fresh) {
  const wanted = [...fresh.childNodes];
  const wantedKeys = new Set(wanted.map(keyOf));
  const keyed = new Map();
  for (const child of [...shown.childNodes].filter(keyOf)) {
    if (wantedKeys.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  let place = shown.firstChild;
  for (const child of wanted) {
    const fits = place?.nodeName === child.nodeName && !keyOf(place);
    const twin = keyOf(child) ? keyed.get(keyOf(child)) : fits ? place : undefined;
    if (twin) morph(twin, child);
    if (twin === place) place = twin.nextSibling;
    else shown.insertBefore(twin ?? child, place);
  }
  while (place) {
    const next = place.nextSibling;
    place.remove();
    place = next;
  }
}
