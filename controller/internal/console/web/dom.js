// Builds elements. A string becomes a text node, never markup.

// h('span.chip', {title: 'x', onclick: f, '--hue': 20}, children...). The properties may be left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith('--')) element.style.setProperty(name, value);
      else element[name] = value;
    }
  }
  return fill(element, children);
}

// fill replaces an element's children. It leaves out those that a false condition gave.
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(child => child || child === 0));
  return element;
}
