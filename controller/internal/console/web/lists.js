// The pages of pods, waiting pods, quotas and cost.

import {h} from './dom.js';
import {amounts, bytes, money, number, tflops} from './format.js';
import {badge, bar, chip, empty, holderName, hueOf, meter, modeOf, pager, since, table} from './widgets.js';

const namespaceColumn = ['Namespace', row => chip(row.namespace)];
const hoursPerMonth = 730;

export function pods(data, {filtered, go}) {
  if (data.total === 0) return empty(filtered ? 'No pod matches' : 'No pod that you may see holds a GPU');
  return [
    table(data.items, namespaceColumn,
      ['Pod', holderName, 'name'],
      ['Node', share => share.node],
      ['GPU', share => share.index < 0 ? h('span.bad', 'not published') : `${share.index} · ${share.model}`],
      ['Mode', modeOf],
      ['QoS', share => share.qos],
      ['Reserved', share => amounts(share.reserved), 'figure'],
      ['Limit', share => share.limits && amounts(share.limits), 'figure']),
    pager(data, 'share', go),
  ];
}

function asks({ask}) {
  if (!ask) return h('span.muted', 'by its claims');
  const size = [
    ask.computePercent ? `${number(ask.computePercent)}% compute` : ask.requests.tflops && tflops(ask.requests.tflops),
    ask.vramPercent ? `${number(ask.vramPercent)}% VRAM` : ask.requests.vramBytes && bytes(ask.requests.vramBytes),
  ];
  return `${ask.count} × ${ask.mode === 'shared' ? 'whole GPU' : [ask.mode, ...size].filter(Boolean).join(' · ')}`;
}

export function waiting(data, {filtered, go}) {
  if (data.total === 0) return empty(filtered ? 'No waiting pod matches' : 'No pod that you may see waits for a GPU');
  return [
    table(data.items, namespaceColumn,
      ['Pod', pod => pod.name, 'name'],
      ['Age', pod => since(pod.since), 'figure'],
      ['Asks for', asks],
      ['Held by', pod => badge(pod.queued ? 'queue' : 'scheduler', pod.queued ? 'plain' : 'warn')],
      ['Why', pod => h('p', pod.reason), 'prose']),
    pager(data, 'pod', go),
  ];
}

export function quotas(data, {filtered, go}) {
  if (data.total === 0) return empty(filtered ? 'No quota matches' : 'There is no GPUResourceQuota that you may see');
  const formats = {tflops, bytes, pods: number};
  return [
    h('div.cards', data.items.map(quota => h('section.card',
      h('div.heading', h('h2', quota.name), chip(quota.namespace)),
      quota.trouble && h('p.warn', quota.trouble),
      quota.caps.map(cap => meter(cap.name, cap.used, cap.most, formats[cap.unit], cap.used >= cap.most ? 'full' : 'plain')),
      quota.caps.length === 0 && h('p.muted', 'It caps no total.')))),
    pager(data, 'quota', go),
  ];
}

export function cost(data, {filtered, go}) {
  if (data.total === 0) return filtered ? empty('No workload matches') : empty('Nothing that you may see has a cost', 'Prices are set in a pool’s qosConfig.pricing.');
  return [
    h('div.card.ranking', data.namespaces.map(({namespace, hourly}) => [
      chip(namespace), bar(hourly, data.namespaces[0].hourly, {hue: hueOf(namespace)}), h('span.figure', `${money(hourly)}/h`),
    ])),
    table(data.items, namespaceColumn,
      ['Workload', charge => charge.workload, 'name'],
      ['Pool', charge => charge.pool],
      ['QoS', charge => charge.qos],
      ['Per hour', charge => money(charge.hourly), 'figure'],
      ['Per month, at this rate', charge => money(charge.hourly * hoursPerMonth), 'figure']),
    pager(data, 'workload', go),
  ];
}
