// Reading a chart's points with the pointer or the arrow keys.

import { find, on } from './dom.js';

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });

/**
 * How far along the charts the visitor is pointing, from 0 to 1. All of them follow.
 * @type {number | null}
 */
let place = null;

/**
 * @param {HTMLElement} plot
 * @returns {[number, string][]}
 */
function readingsOf(plot) {
  return JSON.parse(plot.dataset.readings ?? '[]');
}

export function showReading() {
  for (const chart of document.querySelectorAll('.chart')) {
    chart.querySelector('.reading')?.remove();
    if (place === null) continue;
    const plot = find('.plot', HTMLElement, chart);
    const readings = readingsOf(plot);
    const index = Math.round(place * (readings.length - 1));
    const [time, value] = readings[index];
    const reading = Object.assign(document.createElement('div'), { className: 'reading' });
    reading.classList.toggle('late', place > 0.5);
    reading.style.left = `${(100 * index) / (readings.length - 1)}%`;
    reading.append(Object.assign(document.createElement('span'), { textContent: `${value} at ${TIME.format(time)}` }));
    plot.append(reading);
  }
}

/** @param {number | null} to */
function pointAt(to) {
  place = to === null ? null : Math.min(1, Math.max(0, to));
  showReading();
}

export function enableCharts() {
  on('pointermove', '.plot', (plot, event) => {
    const box = plot.getBoundingClientRect();
    pointAt((event.clientX - box.left) / box.width);
  });
  on('keydown', '.plot', (plot, { key }) => {
    const steps = Number(key === 'ArrowRight') - Number(key === 'ArrowLeft');
    if (steps) pointAt((place ?? 1) + steps / (readingsOf(plot).length - 1));
  });
  on('pointerout', '.plot', () => pointAt(null));
  on('focusout', '.plot', () => pointAt(null));
}
