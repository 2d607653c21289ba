// The records, newest first, and the filters over them.

const data = JSON.parse(byId("data").textContent);
const records = data.records.map((record, rank) => ({
  ...record,
  rank,
  paths: record.paths.map((index) => data.paths[index]),
  keys: [...new Set(record.lines.map(([key]) => key))],
}));
const byRef = new Map(records.toReversed().map((record) => [record.ref, record]));

const valuesOf = (record, key) => record.lines.filter(([k]) => k === key).map((line) => line[1]);
const nameOf = (author) => author.replace(/ <[^<]*$/, "") || author;
const isWithin = (path, folder) => folder === "" || path === folder || path.startsWith(`${folder}/`);

/** The drop-down filters, and a record's values for each. */
const FACETS = {
  key: (record) => record.keys,
  lifecycle: (record) => [record.lifecycle],
  trust: (record) => [record.trust],
  flag: (record) => record.flags,
  author: (record) => (record.author ? [record.author] : []),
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
  const { ref, sha, subject, author, lines, paths } = record;
  return (record.text ??= [ref, sha, subject, author]
    .concat(lines.map(([key, value, reason]) => `${key}: ${value}${reason ? ` | ${reason}` : ""}`))
    .concat(paths)
    .join("\n")
    .toLowerCase()
    .normalize());
}

function testsOf({ q, path, from, to, ...chosen }) {
  const tests = [];
  const terms = termsOf(q);
  if (terms.length) tests.push(["q", (r) => terms.every((term) => searchable(r).includes(term))]);
  // A record on a folder is in force for all that is in it.
  if (path) tests.push(["path", (r) => r.paths.some((p) => isWithin(p, path) || isWithin(path, p))]);
  if (from || to) tests.push(["period", (r) => r.day && r.day >= from && (!to || r.day <= to)]);
  for (const [name, namesOf] of Object.entries(FACETS)) {
    if (chosen[name]) tests.push([name, (r) => namesOf(r).includes(chosen[name])]);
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
