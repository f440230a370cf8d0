// The viewer's token, and the requests that carry it.

const key = 'tensor-fusion-token';
const timeout = 30_000;

// The token lasts as long as the tab, or until a reload where storage is turned off.
let token = storage(s => s.getItem(key)) ?? '';

function storage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

export class Refused extends Error {}

export const signedIn = () => token !== '';

export function signIn(text) {
  token = text.trim().replace(/^Bearer\s+/i, '').replace(/\s/g, '');
  storage(s => token ? s.setItem(key, token) : s.removeItem(key));
}

export const signOut = () => signIn('');

export async function get(path, query, signal) {
  if (!isSecureContext) throw new Refused('this page came over plain HTTP, so it sends no token; open it with HTTPS or through a port-forward');
  if (/[^!-~]/.test(token)) throw new Refused('that is not a token: it has characters outside ASCII');
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, {
    headers: {Authorization: `Bearer ${token}`}, signal: AbortSignal.any([signal, AbortSignal.timeout(timeout)]),
  });
  if (response.ok) return response.json();
  const reason = (await response.text()).trim().slice(0, 300) || `status ${response.status}`;
  throw response.status === 401 ? new Refused(reason) : new Error(reason);
}
