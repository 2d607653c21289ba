// The records, newest first, and the filters over them.

const data = JSON.parse(byId("data").textContent);
const records = data.records.map((record, rank) => ({
  ...record,
  rank,
  paths: record.paths.map((index) => data.paths[index]),
  keys: [...new Set(record.lines.map(([key]) => key))],
  people: [...new Set([record.decided_by, ...record.earlier.map(([author]) => author), record.author])].filter(Boolean),
}));

// Records without an id share a ref if they say the same. Their commits tell them apart.
const namesakes = Map.groupBy(records, (record) => record.ref);
for (const record of records) {
  record.address = namesakes.get(record.ref).length > 1 ? `${record.ref}@${record.sha.slice(0, 12)}` : record.ref;
}
const byAddress = new Map(records.map((record) => [record.address, record]));
const findRecord = (address) => byAddress.get(address) ?? namesakes.get(address)?.[0];

const valuesOf = (record, key) => record.lines.filter(([k]) => k === key).map((line) => line[1]);
const nameOf = (author) => author.replace(/ <[^<]*$/, "") || author;
const isWithin = (path, folder) => folder === "" || path === folder || path.startsWith(`${folder}/`);

const isInForce = (record) => record.status === "in force";
/** What `cl-context` lists, and so what the page starts with. */
const isActive = (record) => isInForce(record) || record.status === "reverted";
const KEYS = [...new Set(records.flatMap((record) => record.keys))];

/** The drop-down filters, and a record's values for each. */
const FACETS = {
  // What a withheld record says is unknown, so it may have any key.
  key: (record) => (record.trust === "blocked" ? KEYS : record.keys),
  lifecycle: (record) => ["all", ...(isActive(record) ? ["active"] : []), record.status],
  origin: (record) => [record.origin || "written"],
  change: (record) => (record.change ? [record.change] : []),
  trust: (record) => [record.trust],
  flag: (record) => record.flags,
  author: (record) => record.people,
};

/** Words, or phrases in double quotes. A record must hold them all. */
function termsOf(query) {
  const found = query.toLowerCase().normalize().matchAll(/"([^"]+)"?|[^\s"]+/g);
  return [...found].map((match) => match[1] ?? match[0]);
}

function highlighter(query) {
  const literals = termsOf(query).map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return literals.length ? new RegExp(`(${literals.join("|")})`, "i") : null;
}

function searchable(record) {
  const { ref, sha, subject, people, lines, paths } = record;
  return (record.text ??= [ref, sha, subject, record.document, ...people]
    .concat(lines.map(([key, value, reason]) => `${key}: ${value}${reason ? ` | ${reason}` : ""}`))
    .concat(paths)
    .join("\n")
    .toLowerCase()
    .normalize());
}

/** Chains and a range's own changes are histories, so they start with retired records too. */
const defaultLifecycle = ({ view, change }) => (view || change ? "all" : "active");
const lifecycleOf = (state) => state.lifecycle || defaultLifecycle(state);

function testsOf({ q, path, from, to, ...chosen }) {
  const tests = [];
  const terms = termsOf(q);
  if (terms.length) tests.push(["q", (r) => terms.every((term) => searchable(r).includes(term))]);
  // A record on a folder is in force for all that is in it.
  if (path) tests.push(["path", (r) => r.paths.some((p) => isWithin(p, path) || isWithin(path, p))]);
  if (from || to) tests.push(["period", (r) => r.day && r.day >= from && (!to || r.day <= to)]);
  chosen.lifecycle = lifecycleOf(chosen);
  for (const [name, namesOf] of Object.entries(FACETS)) {
    const wanted = chosen[name].toLowerCase();
    const isWanted = (value) => value.toLowerCase() === wanted;
    const isUnknown = (r) => name === "key" && r.trust === "blocked";
    if (wanted) tests.push([name, (r) => isUnknown(r) || namesOf(r).some(isWanted)]);
  }
  return tests;
}

/** What passes every filter, and what would without one: a control counts what it could select. */
function select(state) {
  const tests = testsOf(state);
  const failures = records.map((r) => tests.filter(([, passes]) => !passes(r)).map(([name]) => name));
  const without = (name) => records.filter((_, i) => failures[i].every((failed) => failed === name));
  return { found: without(null), without };
}
