// Records joined by Supersedes and Follows, oldest first.

const STEPS_SHOWN = 12;
const absentSubjects = new Map(data.absent);

/** Each ref's chain through these keys. A record that is only named is in it too. */
function findChains(keys) {
  const steps = new Map();
  const stepOf = (ref, rankIfAbsent) => {
    if (!steps.has(ref)) {
      const record = findRecord(ref);
      steps.set(ref, { ref, record, rank: record?.rank ?? rankIfAbsent, after: new Map(), near: [] });
    }
    return steps.get(ref);
  };
  const join = (laterRef, verb, earlierRef) => {
    if (laterRef === earlierRef) return;
    const [later, earlier] = [stepOf(laterRef, -1), stepOf(earlierRef, records.length)];
    later.after.set(earlierRef, verb);
    later.near.push(earlier);
    earlier.near.push(later);
  };
  for (const record of records) {
    for (const key of keys) {
      for (const ref of valuesOf(record, key)) join(record.ref, key.toLowerCase(), ref);
    }
  }
  for (const { ref, successor } of records) if (successor) join(successor, "supersedes", ref);

  const chains = new Map();
  for (const first of steps.values()) {
    if (chains.has(first.ref)) continue;
    const members = new Set([first]);
    for (const step of members) step.near.forEach((other) => members.add(other));
    const chain = [...members].sort((a, b) => b.rank - a.rank);
    for (const { ref } of chain) chains.set(ref, chain);
  }
  return chains;
}

const chainOf = findChains(["Follows", "Supersedes"]);
/** Changes of mind have a view of their own, since a long Follows chain would bury them. */
const CHAIN_VIEWS = new Map([
  ["supersessions", findChains(["Supersedes"])],
  ["chains", chainOf],
]);

const chainsWith = (found, chains) => [...new Set(found.map(({ ref }) => chains.get(ref)))].filter(Boolean);

function drawStep({ ref, record, after }, current) {
  const relations = [...after].map(([other, verb]) => span(verb, `${verb} `, recordLink(other, "ref", other)));
  const title = record
    ? recordLink(ref, "title", titleOf(record))
    : span("quiet", absentSubjects.get(ref), " (not in this report)");
  const className = `step ${record ? classOf(record) : "absent"}`;
  const facts = [span("ref", ref), record?.day && span("", record.day), record && badges(record), relations];
  return h("div", { className, ariaCurrent: ref === current }, title, h("div", { className: "facts" }, facts));
}

/** A long chain starts a little before the `current` record. */
function drawChain(chain, current) {
  const draw = (step) => drawStep(step, current);
  const start = Math.max(0, chain.findIndex((step) => step.ref === current) - STEPS_SHOWN / 2);
  const fromFirst = () => fill(element, paged(chain, STEPS_SHOWN, draw));
  const earlier = start && button("more", fromFirst, `Start from the first (${figure(start)} earlier)`);
  const element = h("div", { className: "chain" }, earlier, paged(chain, STEPS_SHOWN, draw, start));
  return element;
}
