// Keeps the page in step with its address and with the cluster.

import {clusters} from './clusters.js';
import {fill, h} from './dom.js';
import {age} from './format.js';
import {cost, pods, quotas, waiting} from './lists.js';
import {map} from './map.js';
import {summary} from './overview.js';
import * as session from './session.js';
import {hueOf} from './widgets.js';

const refreshInterval = 5000;
const typingPause = 200;
const tabs = new Map([
  ['nodes', {label: 'GPUs', title: 'Nodes and GPUs', render: map}],
  ['pods', {label: 'Pods', title: 'Pods that hold GPUs', render: pods}],
  ['waiting', {label: 'Waiting', title: 'Pods that wait', render: waiting}],
  ['quotas', {label: 'Quotas', title: 'Quotas', render: quotas}],
  ['cost', {label: 'Cost', title: 'Cost', render: cost}],
  ['clusters', {label: 'Clusters', title: 'Clusters', render: clusters}],
]);

const byId = id => document.getElementById(id);
const filters = {namespace: byId('namespace'), q: byId('search')};
const drawn = new Map();
let request, timer, updated;

// The state is in the fragment, so that a link shows the same to a colleague.
function readState() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const [tab, namespace, pool, q, page] = ['tab', 'namespace', 'pool', 'q', 'page'].map(name => fragment.get(name) ?? '');
  if (tab === 'clusters') return {tab};
  return {tab: tabs.has(tab) ? tab : 'nodes', namespace, pool, q, page: Number.parseInt(page) || ''};
}

const addressOf = state => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

function go(change) {
  location.hash = addressOf({...readState(), page: '', ...change});
}

// A token in the fragment must stay in neither the address nor the tab's history.
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('token');
  if (token === null) return;
  history.replaceState(null, '', addressOf(readState()));
  forget();
  session.signIn(token);
}

// draw leaves alone what has not changed, and so the viewer's selection in it.
function draw(id, inputs, render) {
  const key = JSON.stringify(inputs);
  if (drawn.get(id) === key) return;
  drawn.set(id, key);
  const focused = document.activeElement?.id;
  fill(byId(id), render());
  if (focused) byId(focused)?.focus({preventScroll: true});
}

function forget() {
  for (const id of drawn.keys()) fill(byId(id));
  drawn.clear();
  updated = undefined;
  fill(byId('details')).close();
}

function showSignIn(shown) {
  byId('sign-in').hidden = !shown;
  for (const id of ['main', 'tabs', 'account']) byId(id).hidden = shown;
}

function askForToken(reason = '') {
  session.signOut();
  forget();
  showSignIn(true);
  byId('refusal').textContent = isSecureContext ? reason : 'This page came over plain HTTP. Open it with HTTPS or through a port-forward to sign in.';
  byId('token').disabled = byId('enter').disabled = !isSecureContext;
  byId('token').focus();
}

function show(state, overview, data) {
  const tab = tabs.get(state.tab);
  const filtered = Boolean(state.namespace || state.pool || state.q);
  overview.namespaces.forEach(namespace => hueOf(namespace));
  document.title = `${tab.label} · TensorFusion`;
  byId('title').textContent = tab.title;
  draw('user', overview.user, () => h('span', {title: overview.user}, overview.user.replace(/^system:serviceaccount:(.*):/, '$1/')));
  draw('tabs', [state, overview.waiting, overview.seesClusters], () => [...tabs].map(([name, {label}]) => (name !== 'clusters' || overview.seesClusters) &&
    h('a', {id: `tab-${name}`, href: addressOf({tab: name, namespace: state.namespace}), ariaCurrent: name === state.tab ? 'page' : null},
      label, name === 'waiting' && overview.waiting > 0 && h('span.count', overview.waiting))));
  draw('namespaces', overview.namespaces, () => overview.namespaces.map(value => h('option', {value})));
  draw('summary', [state, overview], () => state.tab !== 'clusters' && summary(overview, state, go));
  draw('content', [state, data, overview.seesNodes, state.tab === 'clusters' && overview], () => tab.render(data, {overview, filtered, go}));
  for (const [name, input] of Object.entries(filters)) {
    input.hidden = state.tab === 'clusters';
    if (input !== document.activeElement) input.value = state[name] ?? '';
  }
  for (const time of document.querySelectorAll('time')) time.textContent = age(time.dateTime);
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  takeToken();
  if (!session.signedIn()) return askForToken(byId('refusal').textContent);
  const {signal} = request = new AbortController();
  const state = readState();
  const {tab, ...query} = state;
  try {
    const answers = await Promise.all([session.get('overview', query, signal), session.get(tab, query, signal)]);
    if (signal.aborted) return;
    show(state, ...answers);
    updated = new Date();
    byId('problem').hidden = true;
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof session.Refused) return askForToken(`Not signed in: ${error.message}.`);
    byId('problem').hidden = false;
    byId('problem').textContent = `No answer (${error.message}). Trying again.${updated ? ` What you see is from ${updated.toLocaleTimeString()}.` : ''}`;
  }
  byId('refusal').textContent = '';
  showSignIn(false);
  // A tab that nobody sees costs the operator nothing.
  timer = setTimeout(() => document.hidden || refresh(), refreshInterval);
}

for (const [name, input] of Object.entries(filters)) {
  let pause;
  input.addEventListener('input', () => {
    clearTimeout(pause);
    pause = setTimeout(() => {
      history.replaceState(null, '', addressOf({...readState(), page: '', [name]: input.value.trim()}));
      refresh();
    }, typingPause);
  });
}
byId('sign-in').addEventListener('submit', event => {
  event.preventDefault();
  session.signIn(byId('token').value);
  byId('token').value = '';
  refresh();
});
byId('sign-out').addEventListener('click', () => {
  session.signOut();
  refresh();
});
addEventListener('hashchange', refresh);
document.addEventListener('visibilitychange', () => document.hidden || refresh());
refresh();
