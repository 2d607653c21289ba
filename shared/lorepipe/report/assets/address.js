// The view is in the fragment, `#RECORD?filter=value`, so any can be linked and Back works.
// The reader's place in it is in the history entry's state.

const FILTERS = ["q", "path", "from", "to", ...Object.keys(FACETS)];
const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, ""]));
const PARAMETERS = [...FILTERS, "view"];

const isDay = (text) => new Date(text).toJSON()?.slice(0, 10) === text;

function readAddress() {
  const [record, ...query] = location.hash.slice(1).split("?");
  // Unlike decodeURIComponent, this accepts a damaged escape.
  const parameters = new URLSearchParams(`record=${record}&${query.join("?")}`);
  const state = Object.fromEntries(["record", ...PARAMETERS].map((name) => [name, parameters.get(name) ?? ""]));
  state.path = state.path.split("/").filter((name) => name && name !== ".").join("/");
  state.key = KEYS.find((key) => key.toLowerCase() === state.key.toLowerCase()) ?? state.key;
  // A month or a year stands for all of its days.
  if (/^\d{4}(-\d\d)?$/.test(state.from)) state.from = `${state.from}-01-01`.slice(0, 10);
  if (/^\d{4}$/.test(state.to)) state.to += "-12";
  if (/^\d{4}-\d\d$/.test(state.to)) state.to = daysOfMonth(state.to).to;
  for (const name of ["from", "to"]) if (!isDay(state[name])) state[name] = "";
  return state;
}

function addressOf(state) {
  const set = PARAMETERS.filter((name) => state[name]).map((name) => [name, state[name]]);
  const record = encodeURIComponent(state.record ?? "").replaceAll("%40", "@");
  return `#${record}${set.length ? `?${new URLSearchParams(set)}` : ""}`;
}

function rememberPlace() {
  const listed = byId("list").querySelectorAll(":scope > article").length;
  history.replaceState({ listed, scroll: scrollY }, "");
}

let typingIn = null;

/** Show another view. One run of typing in a `field` is one step for Back. */
function go(changes, field = null) {
  const address = addressOf({ ...readAddress(), ...changes });
  const isSameStep = (field && field === typingIn) || address === (location.hash || "#");
  typingIn = field;
  rememberPlace();
  history[isSameStep ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event("hashchange"));
}

/** Copied, the link names `changes` alone; followed here, it keeps the other filters. */
function link(className, changes, ...children) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ record: "", ...changes });
  };
  return h("a", { className, href: addressOf(changes), onclick }, children);
}

const recordLink = (record, className, ...children) => link(className, { record }, children);

history.scrollRestoration = "manual";
addEventListener("popstate", () => (typingIn = null));
addEventListener("scrollend", rememberPlace);
