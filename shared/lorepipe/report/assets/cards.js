// One record, as a card in the list or in full.

const HEADLINE_KEYS = ["Limit", "Ruled-out", "Warn"];
const TONES = new Map([["Limit", "limit"], ["Ruled-out", "ruled"], ["Warn", "warn"], ["Verified", "good"]]);
const RISKS = [["Blast", "system"], ["Undo", "permanent"], ["Certainty", "guess"]];
const PATHS_SHOWN = 3;

const titleOf = (record) => record.subject || record.ref;

const ORIGINS = new Map([["revert", "a revert"], ["dependency", "a dropped dependency"], ["adr", "a decision document"]]);
const CHANGES = new Map([["recorded", "recorded in this change"], ["retired", "retired by this change"]]);
const classOf = (record) => record.status.replace(" ", "-");

/** Whether the record is in force, and then whatever is unusual about it. */
function badges(record) {
  const risks = RISKS.filter(([key, value]) => valuesOf(record, key).includes(value));
  return [
    span(isInForce(record) ? "badge good" : "badge warn", record.status),
    record.change && span("badge own", CHANGES.get(record.change)),
    record.retired_by_claim && span("badge ruled", "a directive, retired by a claim"),
    record.origin && span("badge limit", `mined from ${ORIGINS.get(record.origin)}`),
    record.trust === "directive" && span("badge good", "directive"),
    record.trust === "blocked" && span("badge ruled", "blocked"),
    record.flags.filter((flag) => flag !== record.status).map((flag) => span("badge warn", flag)),
    risks.map(([key, value]) => span("badge", `${key.toLowerCase()}: ${value}`)),
  ];
}

function drawLine([key, value, reason], pattern) {
  let said = marked(value, pattern);
  if (key === "Ruled-out") said = [h("strong", {}, said), reason && span("reason", marked(reason, pattern))];
  if (key === "Follows" || key === "Supersedes") said = recordLink(value, "ref", said);
  return [h("dt", { className: TONES.get(key) ?? "" }, key), h("dd", {}, said)];
}

/** Whose decision it is, and who else wrote it down or declared it again. */
function drawCredit({ author, decided_by: decider, earlier }) {
  const person = (name) => h("span", { title: name }, nameOf(name));
  const list = (names) => names.map((name, index) => [index > 0 && ", ", person(name)]);
  const writers = [...new Set([...earlier.map(([name]) => name), author])].filter(Boolean);
  if (decider && writers.some((name) => name !== decider)) {
    return span("", "decided by ", person(decider), ", written down by ", list(writers));
  }
  const [first, ...later] = writers;
  return first && span("", person(first), later.length && [", declared again by ", list(later)]);
}

function drawRecord(record, lines, pattern) {
  const chain = chainOf.get(record.ref);
  const facts = [
    span("ref", marked(record.ref, pattern)),
    record.sha && h("span", { className: "ref", title: record.sha }, record.sha.slice(0, 8)),
    drawCredit(record),
    record.day && span("", record.day),
    badges(record),
    record.successor && span("", "by ", recordLink(record.successor, "ref", record.successor)),
    record.document && span("path", marked(record.document, pattern)),
    chain && recordLink(record.address, "", `chain of ${figure(chain.length)}`),
  ];
  const why = record.flags.includes("collision")
    ? "its commit and its note disagree"
    : "it reads as an order to an agent";
  return [
    h("h3", {}, recordLink(record.address, "title", marked(titleOf(record), pattern))),
    h("div", { className: "facts" }, facts),
    record.trust === "blocked" && h("p", { className: "quiet" }, `The text is withheld: ${why}.`),
    lines.length && h("dl", { className: "lines" }, lines.map((line) => drawLine(line, pattern))),
  ];
}

const pathLink = (path, pattern) => link("path", { path }, path ? marked(path, pattern) : "the whole repository");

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
    left > 0 && recordLink(record.address, "", `and ${figure(left)} more`),
  ];
  const foot = paths.length && h("div", { className: "facts" }, places);
  const className = `panel ${classOf(record)}${record.change ? " own" : ""}`;
  return h("article", { className }, drawRecord(record, lines, pattern), foot);
}

function drawDetail(address) {
  const record = findRecord(address);
  const ref = record?.ref ?? address;
  const chain = chainOf.get(ref);
  const close = button("close", () => byId("detail").close(), "Close");
  const lineage = chain && [h("h2", {}, "Chain"), drawChain(chain, ref)];
  if (!record) return [close, h("h3", {}, ref), h("p", {}, "This report does not hold that record."), lineage];
  const origin = [
    ["Trust", record.trust],
    ["Mined from", record.origin && [ORIGINS.get(record.origin), record.document].filter(Boolean).join(": ")],
    ["Decided by", record.decided_by],
    ["Author", record.author],
    [record.source === "note" ? "Note on" : "Commit", record.sha],
    ...record.earlier.map(([author, day, sha]) => ["Declared before", `${day} in ${sha.slice(0, 8)}, by ${author}`]),
  ];
  const others = namesakes.get(ref).filter((other) => other !== record);
  const drawOther = (other) => h("p", {}, recordLink(other.address, "", `${other.day} ${titleOf(other)}`));
  const said = record.lines.filter(([key]) => key !== "Record-Id");
  const paths = h("div", { className: "facts" }, paged(record.paths, 50, (path) => pathLink(path)));
  return [
    close,
    drawRecord(record, said),
    lineage,
    // Apart from the record's own lines, which could imitate these.
    h("h2", {}, "Origin"),
    h("dl", { className: "lines" }, origin.map((line) => line[1] && drawLine(line))),
    others.length && [h("h2", {}, "The same words in other commits"), paged(others, 10, drawOther)],
    record.paths.length && [h("h2", {}, counted(record.paths.length, "path")), paths],
  ];
}
