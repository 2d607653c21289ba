// What comes above the records: the totals, what could not be read, and the findings.

const FINDINGS_SHOWN = 5;

/** The totals of the records that pass the filters. */
function drawTotals(found) {
  const lines = tally(found, (record) => record.lines.map(([key]) => key));
  const statuses = tally(found, (record) => [isActive(record) ? record.status : "retired"]);
  const totals = [
    ["in force", statuses.get("in force"), "good"],
    ["reverted", statuses.get("reverted"), ""],
    ["retired", statuses.get("retired"), ""],
    ["withheld", found.filter((record) => record.trust === "blocked").length, ""],
    ["limits", lines.get("Limit"), "limit"],
    ["ruled out", lines.get("Ruled-out"), "ruled"],
    ["warnings", lines.get("Warn"), "warn"],
  ];
  const total = ([name, count, className]) => {
    const label = h("dt", {}, count === 1 ? name.replace(/s$/, "") : name);
    return h("div", {}, label, h("dd", { className }, figure(count)));
  };
  const all = total(["decisions", found.length, ""]);
  fill(byId("totals"), all, totals.filter(([, count]) => count).map(total));
}

/** The range that was checked, and the dates and authors of the records that pass the filters. */
function drawExtent(found) {
  const days = found.map((record) => record.day).filter(Boolean);
  const period = days.length && periodText({ from: days.at(-1), to: days[0] });
  const authors = tally(found, FACETS.author).size;
  fill(byId("extent"), [data.extent, period, authors && counted(authors, "author")].filter(Boolean).join(" · "));
}

function drawFinding({ level, title, rows, advice, place, ref }) {
  const facts = h("div", { className: "facts" }, place && span("ref", place), ref && recordLink(ref, "ref", ref));
  const heading = title && h("strong", { className: level === "error" ? "ruled" : "warn" }, title);
  const body = rows.map((row, index) => h("p", { className: index ? "quiet" : "" }, row));
  const ways = advice.map(([sentence, paste]) => h("p", { className: "quiet" }, sentence, h("code", {}, paste)));
  return h("div", { className: "finding" }, heading, body, ways, facts);
}

/** Each kind has a list of its own, so that a flood of one cannot bury another. */
function drawGroup({ title, findings, is_whole: isWhole }) {
  const heading = h("h2", {}, `${title} (${figure(findings.length)})`);
  return [heading, paged(findings, 20, drawFinding, 0, isWhole ? findings.length : FINDINGS_SHOWN)];
}

function drawOwnRecords() {
  const counts = tally(records, FACETS.change);
  const drawLink = ([change, words]) =>
    counts.has(change) && link("", { ...NO_FILTERS, view: "", change }, `${counted(counts.get(change), "decision")} ${words}`);
  const links = counts.size ? [...CHANGES].map(drawLink) : "This change records no decision.";
  return h("p", { className: "facts" }, links);
}

function drawSummary() {
  drawExtent(records);
  byId("gaps").append(...paged(data.gaps, 20, (gap) => h("p", {}, gap)));
  fill(byId("notices"), paged(data.notices, 5, (notice) => h("p", {}, notice)));
  const verdict = h("p", { id: "verdict" }, data.verdict);
  fill(byId("findings"), verdict, data.extent && drawOwnRecords(), data.groups.map(drawGroup));
  byId("gaps").hidden = !data.gaps.length;
  byId("findings").hidden = !data.verdict;
  byId("empty").hidden = records.length > 0;
  byId("browser").hidden = !records.length;
}
