// All state is in the fragment, `#RECORD?filter=value`, so any view can be linked and Back works.

const NO_FILTERS = { q: "", key: "", lifecycle: "", trust: "", flag: "", author: "", path: "", from: "", to: "" };
const PARAMETERS = [...Object.keys(NO_FILTERS), "view"];

function readAddress() {
  const [record, ...query] = location.hash.slice(1).split("?");
  // Unlike decodeURIComponent, this accepts a damaged escape.
  const parameters = new URLSearchParams(`record=${record}&${query.join("?")}`);
  return Object.fromEntries(["record", ...PARAMETERS].map((name) => [name, parameters.get(name) ?? ""]));
}

function addressOf(state) {
  const set = PARAMETERS.filter((name) => state[name]).map((name) => [name, state[name]]);
  return `#${encodeURIComponent(state.record ?? "")}${set.length ? `?${new URLSearchParams(set)}` : ""}`;
}

function go(changes, { replace = false } = {}) {
  const address = addressOf({ ...readAddress(), ...changes });
  history[replace || address === location.hash ? "replaceState" : "pushState"](null, "", address);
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
