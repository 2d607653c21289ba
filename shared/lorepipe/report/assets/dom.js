// The only way that this page makes elements. Strings become text nodes, never markup.

const byId = (id) => document.getElementById(id);
const figure = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, children);
  return element;
}

/** Replace an element's children. Arrays are flattened, and empty values left out. */
function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
}

const span = (className, ...children) => h("span", { className }, children);

function button(className, onclick, ...children) {
  return h("button", { type: "button", className, onclick }, children);
}

/** `text` with whatever `pattern` captures highlighted. */
function marked(text, pattern) {
  if (!pattern) return text;
  return text.split(pattern).map((part, index) => (index % 2 ? h("mark", {}, part) : part));
}

/** The `first` items, and a button for `size` more: the page stays small whatever the history. */
function paged(items, size, draw, start = 0, first = size) {
  const shown = items.slice(start, start + first).map(draw);
  const left = items.length - start - first;
  if (left <= 0) return shown;
  const next = () => {
    const added = paged(items, size, draw, start + first);
    more.replaceWith(...added);
    added[0].querySelector("a")?.focus({ preventScroll: true });
  };
  const more = button("more", next, `Show more (${figure(left)} left)`);
  return [...shown, more];
}

/** How many of `items` have each of the names that `namesOf` gives, the commonest first. */
function tally(items, namesOf) {
  const counts = new Map();
  for (const item of items) {
    for (const name of namesOf(item)) counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return new Map([...counts].sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1)));
}
