// Numbers as people read them.

export const number = (value, digits = value < 10 ? 2 : value < 100 ? 1 : 0) => value.toLocaleString('en', {maximumFractionDigits: digits});
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
export const tflops = value => `${number(value)} TFLOPS`;
export const percent = (part, whole) => `${whole ? Math.round(100 * part / whole) : 0}%`;
export const money = value => `$${value.toLocaleString('en', {minimumFractionDigits: 2, maximumFractionDigits: value < 0.1 ? 4 : 2})}`;
export const amounts = a => `${tflops(a.tflops)} · ${bytes(a.vramBytes)}`;

export function bytes(value) {
  if (value >= 10 * 2 ** 40) return `${number(value / 2 ** 40)} TiB`;
  return value === 0 || value >= 2 ** 30 ? `${number(value / 2 ** 30)} GiB` : `${number(value / 2 ** 20)} MiB`;
}

// outOf names a unit once if both have the same: "3 / 8 GiB".
export function outOf(part, whole, format) {
  const [first, second] = [format(part), format(whole)];
  const [figure, unit] = first.split(' ');
  return `${second.endsWith(unit) ? figure : first} / ${second}`;
}

export function age(time) {
  const seconds = Math.max(Math.floor((Date.now() - Date.parse(time)) / 1000), 0);
  const [size, unit] = [[86400, 'd'], [3600, 'h'], [60, 'min']].find(([size]) => seconds >= 2 * size) ?? [1, 's'];
  return `${Math.floor(seconds / size)} ${unit}`;
}
