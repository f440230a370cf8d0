// The figures above every page, and the pools above the map.

import {h} from './dom.js';
import {bytes, money, number, outOf, percent, plural, tflops} from './format.js';
import {badge, bar, census, meters} from './widgets.js';

const tile = (label, figure, ...details) => h('div.card.tile', h('span.muted', label), h('strong', figure), h('small.muted', details));
const fullness = (label, part, whole, format) => tile(label, percent(part, whole), outOf(part, whole, format), bar(part, whole));

function tiles(overview, state) {
  const {fleet, reserved} = overview;
  const whose = state.namespace ? `in ${state.namespace}` : overview.seesAllPods ? 'in all namespaces' : 'in your namespaces';
  return h('div.tiles',
    fleet && !state.namespace ? [
      tile('GPUs', number(fleet.gpus), `${number(fleet.idle)} idle`, fleet.unavailable > 0 && [' · ', h('span.bad', `${number(fleet.unavailable)} unavailable`)]),
      fullness('Compute reserved', fleet.reserved.tflops, fleet.size.tflops, tflops),
      fullness('VRAM reserved', fleet.reserved.vramBytes, fleet.size.vramBytes, bytes),
    ] : [
      tile('Shares', number(overview.shares), whose), tile('Compute reserved', tflops(reserved.tflops), whose), tile('VRAM reserved', bytes(reserved.vramBytes), whose),
    ],
    tile('Waiting', plural(overview.waiting, 'pod'), whose),
    tile('Cost per hour', money(overview.hourlyCost), whose));
}

function poolCard(pool, state, go) {
  const chosen = state.pool === pool.name;
  return h('button.card.pool', {id: `pool-${pool.name}`, ariaPressed: chosen, title: 'Show only this pool’s nodes', onclick: () => go({pool: chosen ? '' : pool.name})},
    h('div.heading', h('h2', pool.name), pool.phase && badge(pool.phase, pool.phase === 'Running' ? 'good' : 'warn')),
    h('span.muted', census(pool), pool.hourlyCost > 0 && ` · ${money(pool.hourlyCost)}/h`),
    pool.trouble && h('p.warn', pool.trouble),
    h('div.pair', meters(pool)));
}

export function summary(overview, state, go) {
  return [
    overview.partial && h('p.notice', 'This cluster has too many namespaces to check your rights in each. If one of yours is missing, type its name below.'),
    tiles(overview, state),
    state.tab === 'nodes' && overview.pools.length > 0 && h('div.cards', overview.pools.map(pool => poolCard(pool, state, go))),
  ];
}
