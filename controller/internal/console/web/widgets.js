// The parts that several pages have.

import {h} from './dom.js';
import {age, bytes, number, outOf, plural, tflops} from './format.js';

const palette = [265, 170, 55, 330, 225, 135, 85, 300];
const hues = new Map();

// hueOf gives namespaces the palette's hues in turn, and keeps them for as long as the page is open.
export function hueOf(namespace) {
  if (!hues.has(namespace)) hues.set(namespace, palette[hues.size % palette.length] + 13 * Math.floor(hues.size / palette.length));
  return hues.get(namespace);
}

export const chip = (namespace, text = namespace) => h('span.chip', {'--hue': hueOf(namespace), title: `Namespace ${namespace}`}, h('bdi', text));
export const badge = (text, tone) => h(`span.badge.${tone}`, text);
export const empty = (title, hint) => h('div.card.empty', h('strong', title), hint && h('p.muted', hint));
export const holderName = share => share.pods ? share.pods[0] + (share.pods.length > 1 ? ` +${share.pods.length - 1}` : '') : '(a claim without a pod)';
export const modeOf = share => [share.mode, share.form].filter(Boolean).join(' · ');

export function since(time) {
  return h('time', {dateTime: time, title: new Date(time).toLocaleString()}, age(time));
}

export function bar(part, whole, {tone = 'plain', hue} = {}) {
  const fraction = whole ? Math.min(part / whole, 1) : Number(part > 0);
  return h('span.bar', h(hue === undefined ? `span.${tone}` : 'span.held', {'--part': fraction, '--hue': hue ?? 0}));
}

export function meter(label, part, whole, format, tone) {
  return h('div.meter', h('span.muted', label), h('span', outOf(part, whole, format)), bar(part, whole, {tone}));
}

export const meters = ({reserved, size}) => [
  meter('Compute', reserved.tflops, size.tflops, tflops), meter('VRAM', reserved.vramBytes, size.vramBytes, bytes),
];

export function census({nodes, gpus, idle, unavailable}) {
  return [plural(nodes, 'node'), plural(gpus, 'GPU'), `${number(idle)} idle`, unavailable && `${number(unavailable)} unavailable`].filter(Boolean).join(' · ');
}

// table takes columns of [heading, function from a row to its cell, class].
export function table(rows, ...columns) {
  const cell = (tag, kind, content) => h(kind ? `${tag}.${kind}` : tag, content);
  return h('div.card.scroll', h('table',
    h('thead', h('tr', columns.map(([heading, , kind]) => cell('th', kind, heading)))),
    h('tbody', rows.map(row => h('tr', columns.map(([, content, kind]) => cell('td', kind, content(row))))))));
}

export function pager({page, pages, total}, noun, go) {
  const step = (id, text, to) => h('button', {id, disabled: to < 0 || to >= pages, onclick: () => go({page: to})}, text);
  return h('div.pager', h('span.muted', plural(total, noun)),
    pages > 1 && [step('previous', 'Previous', page - 1), h('span', `${page + 1} of ${pages}`), step('next', 'Next', page + 1)]);
}
