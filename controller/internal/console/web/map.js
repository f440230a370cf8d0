// The map of nodes and GPUs.

import {fill, h} from './dom.js';
import {amounts, bytes, percent, plural, tflops} from './format.js';
import {chip, empty, holderName, hueOf, meters, modeOf, pager, table} from './widgets.js';

const namedHolders = 3;

// An oversold card's shares are drawn to the scale of their sum.
function stack(gpu, field, format) {
  const whole = Math.max(gpu.size[field], gpu.reserved[field]);
  return [
    h('span.bar', (gpu.shares ?? []).filter(share => share.reserved[field] > 0).map(share => h(share.namespace ? 'span.held' : 'span.other', {
      '--part': share.reserved[field] / whole,
      '--hue': share.namespace ? hueOf(share.namespace) : 0,
      title: `${share.namespace ? `${share.namespace}/${holderName(share)}` : 'Another namespace'}: ${format(share.reserved[field])}`,
    }))),
    h('small.muted', percent(gpu.reserved[field], gpu.size[field])),
  ];
}

function holders({shares = []}) {
  const own = shares.filter(share => share.namespace);
  const rest = shares.length - Math.min(own.length, namedHolders);
  return [
    own.slice(0, namedHolders).map(share => chip(share.namespace, holderName(share))),
    rest > 0 && h('span.muted', own.length ? `+${rest}` : `${plural(rest, 'share')} of other namespaces`),
  ];
}

function showDetails(node, gpu) {
  const dialog = document.getElementById('details');
  fill(dialog,
    h('div.heading', h('h2', gpu.index < 0 ? node.name : `${node.name} · GPU ${gpu.index}`), h('button', {id: 'close', onclick: () => dialog.close()}, 'Close')),
    h('p.muted', [gpu.model, gpu.uuid].filter(Boolean).join(' · ')),
    gpu.trouble && h('p.bad', gpu.trouble),
    h('div.pair', meters(gpu)),
    gpu.shares ? table(gpu.shares,
      ['Namespace', share => share.namespace ? chip(share.namespace) : h('span.muted', 'another')],
      ['Pods', share => share.namespace && (share.pods?.join(', ') ?? holderName(share)), 'name'],
      ['Mode', modeOf],
      ['Reserved', share => amounts(share.reserved), 'figure'],
      ['Limit', share => share.limits && amounts(share.limits), 'figure'],
    ) : empty('Nobody holds this GPU'),
  ).showModal();
}

function gpuRow(node, gpu) {
  return h('button.gpu', {id: `gpu-${node.name}-${gpu.index}`, onclick: () => showDetails(node, gpu)},
    h(gpu.trouble ? 'span.index.troubled' : 'span.index', gpu.index < 0 ? '?' : gpu.index),
    h('span.stacks', stack(gpu, 'tflops', tflops), stack(gpu, 'vramBytes', bytes)),
    h('span.holders', gpu.trouble && h('span.bad', gpu.trouble), holders(gpu), !gpu.shares && !gpu.trouble && h('span.muted', 'idle')));
}

function nodeCard(node) {
  const models = [...new Set(node.gpus.map(gpu => gpu.model).filter(Boolean))];
  return h('section.card.node',
    h('div.heading', h('h2', {title: node.pool ? `Pool ${node.pool}` : 'In no pool'}, node.name), h('span.muted', models.join(', '))),
    node.trouble && h('p.warn', node.trouble),
    node.gpus.map(gpu => gpuRow(node, gpu)));
}

// The search box is the keyboard's way to a node: a thousand tab stops would not be one.
function glance(nodes, go) {
  return h('div.card.glance', nodes.map(node => h(node.troubled ? 'button.troubled' : 'button', {
    '--part': Math.min(node.percent / 100, 1), tabIndex: -1, onclick: () => go({q: node.name}),
    title: `${node.name}: ${node.percent}% reserved${node.troubled ? ', in trouble' : ''}`,
  })));
}

export function map(data, {overview, filtered, go}) {
  if (data.total === 0) {
    if (filtered) return empty('No node matches');
    return overview.seesNodes ? empty('No node offers a GPU', 'kubectl tensorfusion doctor tells why.')
      : empty('No pod that you may see holds a GPU', 'The right to list pods shows a namespace’s shares, and the right to list ResourceSlices shows every GPU.');
  }
  const shares = data.items.flatMap(node => node.gpus).flatMap(gpu => gpu.shares ?? []);
  const namespaces = [...new Set(shares.map(share => share.namespace).filter(Boolean))].sort();
  return [
    data.pages > 1 && glance(data.glance, go),
    h('div.legend', namespaces.length <= 12 && namespaces.map(namespace => chip(namespace)),
      h('span.muted', 'Upper bar: compute. Lower bar: VRAM.', !overview.seesNodes && ' Only your own shares are shown.')),
    h('div.cards', data.items.map(nodeCard)),
    pager(data, 'node', go),
  ];
}
