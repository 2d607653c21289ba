// Draws the page from its address, and turns input into a new address.

const PAGE_SIZE = 40;

function drawSummary() {
  const { first, last } = calendar;
  const authors = tally(records, FACETS.author).size;
  const extent = [data.extent, first && periodText({ from: first, to: last }), authors && counted(authors, "author")];
  fill(byId("extent"), extent.filter(Boolean).join(" · "));
  const lines = tally(records, (record) => record.lines.map(([key]) => key));
  const totals = [
    ["decisions", records.length, ""],
    ["limits", lines.get("Limit"), "limit"],
    ["ruled out", lines.get("Ruled-out"), "ruled"],
    ["warnings", lines.get("Warn"), "warn"],
    ["retired", records.filter((record) => record.lifecycle !== "active").length, ""],
  ];
  const total = ([name, count, className]) => {
    const label = h("dt", {}, count === 1 ? name.replace(/s$/, "") : name);
    return count && h("div", {}, label, h("dd", { className }, figure(count)));
  };
  fill(byId("totals"), totals.map(total));
  byId("gaps").append(...paged(data.gaps, 20, (gap) => h("p", {}, gap)));
  fill(byId("notices"), paged(data.notices, 5, (notice) => h("p", {}, notice)));
  byId("findings").append(...paged(data.findings, 20, drawFinding));
  byId("gaps").hidden = !data.gaps.length;
  byId("findings").hidden = !data.findings.length;
  byId("empty").hidden = records.length > 0;
  byId("browser").hidden = !records.length;
  byId("flag").hidden = !records.some((record) => record.flags.length);
}

function drawFilters(selection, state) {
  if (byId("q").value !== state.q) byId("q").value = state.q;
  for (const [name, namesOf] of Object.entries(FACETS)) {
    const counts = tally(selection.without(name), namesOf);
    if (state[name] && !counts.has(state[name])) counts.set(state[name], 0);
    const options = [...counts].map(([value, count]) => new Option(`${value} (${figure(count)})`, value));
    fill(byId(name), new Option(`Any ${name}`, ""), options);
    byId(name).value = state[name];
    byId(name).classList.toggle("set", state[name] !== "");
  }
  const chip = (text, changes) => button("chip", () => go(changes), text, " ✕");
  fill(
    byId("chips"),
    state.path && chip(state.path, { path: "" }),
    (state.from || state.to) && chip(periodText(state), { from: "", to: "" }),
    Object.keys(NO_FILTERS).some((name) => state[name]) && button("", () => go(NO_FILTERS), "Clear filters"),
  );
}

function drawResults(found, state) {
  const chains = CHAIN_VIEWS.get(state.view);
  const pattern = highlighter(state.q);
  const items = chains ? chainsWith(found, chains) : found;
  const draw = chains
    ? (chain) => h("article", { className: "panel" }, drawChain(chain))
    : (record) => drawCard(record, state, pattern);
  const nothing = chains ? `No ${state.view} among these decisions.` : "No decision matches.";
  fill(byId("list"), items.length ? paged(items, PAGE_SIZE, draw) : h("p", { className: "panel empty quiet" }, nothing));
  const share = found.length < records.length ? `${figure(found.length)} of ` : "";
  fill(byId("count"), chains ? counted(items.length, "chain") : share + counted(records.length, "decision"));
  for (const tab of byId("tabs").children) tab.ariaPressed = tab.value === (chains ? state.view : "");
  // Someone far down the old list should land at the top of the new one.
  if (byId("list").getBoundingClientRect().top < 0) scrollTo(0, byId("browser").offsetTop);
}

let drawnFor = null;

function draw() {
  const state = readAddress();
  const dialog = byId("detail");
  if (!state.record) dialog.close();
  // Opening a record leaves the list as it is, so the reader keeps their place.
  const filters = addressOf({ ...state, record: "" });
  if (filters !== drawnFor && records.length) {
    const selection = select(state);
    drawFilters(selection, state);
    drawTimeline(selection.without("period"), state);
    drawFolders(selection.found, state);
    drawResults(selection.found, state);
    drawnFor = filters;
  }
  if (!state.record) return;
  fill(dialog, h("div", {}, drawDetail(state.record)));
  if (!dialog.open) dialog.showModal();
  dialog.querySelector(".close").focus();
}

function moveFocus(step) {
  const titles = [...byId("list").querySelectorAll("a.title, .more")];
  const current = document.activeElement.closest(".step, article")?.querySelector("a.title");
  const at = titles.indexOf(titles.includes(document.activeElement) ? document.activeElement : current);
  titles[at + step]?.focus();
  titles[at + step]?.scrollIntoView({ block: "center" });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("detail").open) return;
  const keys = event.target.matches("input, select")
    ? { Enter: event.target === byId("q") && (() => moveFocus(1)) }
    : { "/": () => byId("q").select(), j: () => moveFocus(1), k: () => moveFocus(-1) };
  if (!keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

for (const name of Object.keys(FACETS)) byId(name).onchange = ({ target }) => go({ [name]: target.value });
byId("q").oninput = ({ target }) => go({ q: target.value }, { replace: true });
for (const tab of byId("tabs").children) tab.onclick = () => go({ view: tab.value });
byId("theme").onclick = switchTheme;
byId("detail").onclick = ({ target }) => target === byId("detail") && target.close();
byId("detail").onclose = ({ target }) => !target.open && readAddress().record && go({ record: "" });
addEventListener("keydown", onKey);
addEventListener("hashchange", draw);
drawSummary();
draw();
