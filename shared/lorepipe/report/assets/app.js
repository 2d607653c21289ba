// Draws the page from its address, and turns input into a new address.

const PAGE_SIZE = 40;
const THEME = "lorepipe-theme";
const narrow = matchMedia("(max-width: 52rem)");

function drawFilters(selection, state) {
  if (byId("q").value !== state.q) byId("q").value = state.q;
  for (const [name, namesOf] of Object.entries(FACETS)) {
    const counts = tally(selection.without(name), namesOf);
    const chosen = name === "lifecycle" ? lifecycleOf(state) : state[name];
    if (chosen && !counts.has(chosen)) counts.set(chosen, 0);
    const options = [...counts].map(([value, count]) => new Option(`${value} (${figure(count)})`, value));
    fill(byId(name), name !== "lifecycle" && new Option(`Any ${name}`, ""), options);
    byId(name).value = chosen;
    byId(name).classList.toggle("set", state[name] !== "");
  }
  const chip = (text, changes) => button("chip", () => go(changes), text, " ✕");
  fill(
    byId("chips"),
    // A phone folds the menus away, so what they chose is repeated here.
    ["path", ...Object.keys(FACETS)].map((name) => state[name] && chip(state[name], { [name]: "" })),
    (state.from || state.to) && chip(periodText(state), { from: "", to: "" }),
    FILTERS.some((name) => state[name]) && button("", () => go(NO_FILTERS), "Clear filters"),
  );
}

function drawResults({ found, without }, state, listed) {
  const chains = CHAIN_VIEWS.get(state.view);
  const pattern = highlighter(state.q);
  const items = chains ? chainsWith(found, chains) : found;
  const draw = chains
    ? (chain) => h("article", { className: "panel" }, drawChain(chain))
    : (record) => drawCard(record, state, pattern);
  const nothing = chains ? `No ${state.view} among these decisions.` : "No decision matches.";
  const drawn = paged(items, PAGE_SIZE, draw, 0, listed || PAGE_SIZE);
  fill(byId("list"), items.length ? drawn : h("p", { className: "panel empty quiet" }, nothing));
  fill(byId("count"), counted(items.length, chains ? "chain" : "decision"));
  const retired = state.lifecycle ? 0 : without("lifecycle").length - found.length;
  fill(byId("retired"), retired && link("", { lifecycle: "all" }, `show ${figure(retired)} retired too`));
  for (const tab of byId("tabs").children) tab.ariaPressed = tab.value === (chains ? state.view : "");
}

function drawCharts(selection, state) {
  const undated = selection.without("period");
  drawDates(undated, state);
  drawTimeline(undated, state);
  drawFolders(selection.found, state);
}

/** A phone starts with the menus and charts folded away, so that the results are in sight. */
function showControls(isShown) {
  byId("controls").hidden = !isShown;
  byId("fold").ariaExpanded = isShown;
  // The map is laid out for its size, and has none while it is hidden.
  if (isShown && drawnFor) drawCharts(select(readAddress()), readAddress());
}

let drawnFor = null;

function draw() {
  const state = readAddress();
  const dialog = byId("detail");
  if (!state.record) dialog.close();
  // Opening a record leaves the list as it is, so the reader keeps their place.
  const filters = addressOf({ ...state, record: "" });
  const place = history.state;
  if (filters !== drawnFor && records.length) {
    const selection = select(state);
    drawExtent(selection.found);
    drawTotals(selection.found);
    drawFilters(selection, state);
    drawCharts(selection, state);
    drawResults(selection, state, place?.listed);
    drawnFor = filters;
    // Someone far down the old list should land at the top of the new one.
    if (byId("list").getBoundingClientRect().top < 0) scrollTo(0, byId("browser").offsetTop);
  }
  if (place) scrollTo(0, place.scroll);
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
  withStorage((storage) => storage.setItem(THEME, dataset.theme));
}

/** A sandboxed frame or a strict browser refuses storage. The theme then lasts until a reload. */
function withStorage(use) {
  try {
    use(localStorage);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
  }
}

for (const [name, namesOf] of Object.entries(FACETS)) {
  byId(name).onchange = ({ target }) => go({ [name]: target.value });
  byId(name).hidden = !records.some((record) => namesOf(record).some((value) => value !== "written"));
}
byId("q").oninput = ({ target }) => go({ q: target.value }, "q");
byId("q").onchange = () => (typingIn = null);
byId("fold").onclick = () => showControls(byId("controls").hidden);
narrow.onchange = () => showControls(!narrow.matches);
for (const tab of byId("tabs").children) tab.onclick = () => go({ view: tab.value });
byId("theme").onclick = switchTheme;
byId("detail").onclick = ({ target }) => target === byId("detail") && target.close();
byId("detail").onclose = ({ target }) => !target.open && readAddress().record && go({ record: "" });
addEventListener("keydown", onKey);
addEventListener("hashchange", draw);
withStorage((storage) => (document.documentElement.dataset.theme = storage.getItem(THEME) ?? ""));
showControls(!narrow.matches);
drawSummary();
draw();
