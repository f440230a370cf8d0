// This cluster beside those that report to it.

import {h} from './dom.js';
import {money, number, percent, plural} from './format.js';
import {badge, census, meters, since} from './widgets.js';

function figures(totals) {
  return [
    h('span.muted', census(totals)),
    h('div.pair', meters(totals)),
    h('span', `${plural(totals.waiting, 'pod')} waiting · ${money(totals.hourlyCost)}/h`),
    totals.pools?.length > 0 && h('ul.pools', totals.pools.map(pool => h('li', h('bdi', pool.name),
      h('span.muted', `${plural(pool.gpus, 'GPU')} · ${number(pool.idle)} idle · ${percent(pool.reserved.vramBytes, pool.size.vramBytes)} of VRAM`)))),
  ];
}

function status({problem, summary, quiet}) {
  if (problem) return badge('Unreadable', 'bad');
  if (!summary) return badge('Never reported', 'warn');
  return quiet ? badge('Quiet', 'bad') : badge('Reporting', 'good');
}

function reportCard(report) {
  return h(report.quiet ? 'section.card.cluster.quiet' : 'section.card.cluster',
    h('div.heading', h('h2', report.name), status(report)),
    report.problem && h('p.bad', report.problem),
    report.summary ? [figures(report.summary), h(report.quiet ? 'small.bad' : 'small.muted', 'Last heard ', since(report.received), ' ago')]
      : !report.problem && h('p.muted', 'Set clusterAgent in that cluster’s chart. Its operator’s log tells what keeps it from reporting.'));
}

export function clusters(reports, {overview}) {
  const {fleet, waiting, pools} = overview;
  return h('div.cards',
    fleet && h('section.card.cluster', h('div.heading', h('h2', 'This cluster'), badge('Live', 'good')), figures({...fleet, waiting, pools})),
    reports.map(reportCard));
}
