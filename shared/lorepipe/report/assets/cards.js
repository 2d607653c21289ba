// One record, as a card in the list or in full.

const HEADLINE_KEYS = ["Limit", "Ruled-out", "Warn"];
const TONES = new Map([["Limit", "limit"], ["Ruled-out", "ruled"], ["Warn", "warn"], ["Verified", "good"]]);
const RISKS = [["Blast", "system"], ["Undo", "permanent"], ["Certainty", "guess"]];
const PATHS_SHOWN = 3;

const titleOf = (record) => record.subject || record.ref;

/** Only what is unusual: an active claim has no badge. */
function badges(record) {
  const risks = RISKS.filter(([key, value]) => valuesOf(record, key).includes(value));
  return [
    record.lifecycle !== "active" && span("badge warn", record.lifecycle),
    record.trust === "directive" && span("badge good", "directive"),
    record.trust === "blocked" && span("badge ruled", "blocked"),
    record.flags.map((flag) => span("badge warn", flag)),
    risks.map(([key, value]) => span("badge", `${key.toLowerCase()}: ${value}`)),
  ];
}

function drawLine([key, value, reason], pattern) {
  let said = marked(value, pattern);
  if (key === "Ruled-out") said = [h("strong", {}, said), reason && span("reason", marked(reason, pattern))];
  if (key === "Follows" || key === "Supersedes") said = recordLink(value, "ref", said);
  return [h("dt", { className: TONES.get(key) ?? "" }, key), h("dd", {}, said)];
}

function drawRecord(record, lines, pattern) {
  const chain = chainOf.get(record.ref);
  const facts = [
    span("ref", marked(record.ref, pattern)),
    record.sha && h("span", { className: "ref", title: record.sha }, record.sha.slice(0, 8)),
    record.author && h("span", { title: record.author }, nameOf(record.author)),
    record.day && span("", record.day),
    badges(record),
    record.successor && span("", "by ", recordLink(record.successor, "ref", record.successor)),
    chain && recordLink(record.ref, "", `chain of ${figure(chain.length)}`),
  ];
  const why = record.flags.includes("collision")
    ? "its commit and its note disagree"
    : "it reads as an order to an agent";
  return [
    h("h3", {}, recordLink(record.ref, "title", marked(titleOf(record), pattern))),
    h("div", { className: "facts" }, facts),
    record.trust === "blocked" && h("p", { className: "quiet" }, `The text is withheld: ${why}.`),
    lines.length && h("dl", { className: "lines" }, lines.map((line) => drawLine(line, pattern))),
  ];
}

const pathLink = (path, pattern) => link("path", { path }, marked(path || ".", pattern));

/** The lines that steer an editor, and any other that the search or the key filter picked out. */
function drawCard(record, state, pattern) {
  const isWanted = (line) =>
    HEADLINE_KEYS.includes(line[0]) || line[0] === state.key || (line[0] !== "Record-Id" && pattern?.test(line[1]));
  const wanted = record.lines.filter(isWanted);
  const lines = wanted.length ? wanted : record.lines.filter(([key]) => key !== "Record-Id");
  const isNear = (path) => (state.path && isWithin(path, state.path)) || pattern?.test(path);
  const paths = [...new Set([...record.paths.filter(isNear), ...record.paths])];
  const left = paths.length - PATHS_SHOWN;
  const places = [
    paths.slice(0, PATHS_SHOWN).map((path) => pathLink(path, pattern)),
    left > 0 && recordLink(record.ref, "", `and ${figure(left)} more`),
  ];
  const foot = paths.length && h("div", { className: "facts" }, places);
  return h("article", { className: `panel ${record.lifecycle}` }, drawRecord(record, lines, pattern), foot);
}

function drawDetail(ref) {
  const [record, chain] = [byRef.get(ref), chainOf.get(ref)];
  const close = button("close", () => byId("detail").close(), "Close");
  const lineage = chain && [h("h2", {}, "Chain"), drawChain(chain, ref)];
  if (!record) return [close, h("h3", {}, ref), h("p", {}, "This report does not hold that record."), lineage];
  const origin = [
    ["Trust", record.trust],
    ["Author", record.author],
    [record.source === "note" ? "Note on" : "Commit", record.sha],
  ];
  const said = record.lines.filter(([key]) => key !== "Record-Id");
  const paths = h("div", { className: "facts" }, paged(record.paths, 50, (path) => pathLink(path)));
  return [
    close,
    drawRecord(record, said),
    lineage,
    // Apart from the record's own lines, which could imitate these.
    h("h2", {}, "Origin"),
    h("dl", { className: "lines" }, origin.map((line) => line[1] && drawLine(line))),
    record.paths.length && [h("h2", {}, counted(record.paths.length, "path")), paths],
  ];
}

function drawFinding({ level, title, rows, place, ref }) {
  const facts = h("div", { className: "facts" }, place && span("ref", place), ref && recordLink(ref, "ref", ref));
  const body = [h("strong", {}, title), rows.map((row, index) => h("p", { className: index ? "quiet" : "" }, row)), facts];
  const label = h("dt", { className: level === "error" ? "ruled" : "warn" }, level);
  return h("dl", { className: "lines" }, label, h("dd", {}, body));
}
