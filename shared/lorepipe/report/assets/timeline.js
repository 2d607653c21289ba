// Decisions over time, as bars that filter by their period.

const MAX_BARS = 64;
const DAY = 86_400_000;
const dayOf = (time) => new Date(Math.min(time, Date.UTC(9999, 11, 31))).toISOString().slice(0, 10);

function monthly(name, months, labelLength) {
  const startOf = (index) => new Date(0).setUTCFullYear(0, index * months);
  const indexOf = (day) => Math.floor((day.slice(0, 4) * 12 + (day.slice(5, 7) - 1)) / months);
  return { name, labelLength, startOf, indexOf };
}

function daily(name, days) {
  const monday = Date.UTC(1970, 0, 5);
  const startOf = (index) => monday + index * days * DAY;
  const indexOf = (day) => Math.floor((Date.parse(day) - monday) / DAY / days);
  return { name, labelLength: 10, startOf, indexOf };
}

const UNITS = [
  daily("day", 1),
  daily("week", 7),
  monthly("month", 1, 7),
  monthly("quarter", 3, 7),
  monthly("year", 12, 4),
  monthly("decade", 120, 4),
  monthly("century", 1200, 4),
];

/** The whole history in the finest unit that fits. It does not move with the filters. */
function calendarOf(dated) {
  if (!dated.length) return { periods: [] };
  const [first, last] = [dated.at(-1).day, dated[0].day];
  const barsIn = (unit) => unit.indexOf(last) - unit.indexOf(first) + 1;
  const unit = UNITS.find((unit) => barsIn(unit) <= MAX_BARS) ?? UNITS.at(-1);
  const offset = unit.indexOf(first);
  for (const record of dated) record.period = unit.indexOf(record.day) - offset;
  const periods = Array.from({ length: barsIn(unit) }, (_, index) => {
    const from = dayOf(unit.startOf(offset + index));
    const to = dayOf(unit.startOf(offset + index + 1) - DAY);
    return { from, to, label: from.slice(0, unit.labelLength) };
  });
  return { unit: unit.name, periods };
}

function daysOfMonth(month) {
  const { startOf, indexOf } = monthly("month", 1, 7);
  return { from: `${month}-01`, to: dayOf(startOf(indexOf(month) + 1) - DAY) };
}

const calendar = calendarOf(records.filter((record) => record.day));
const periodText = ({ from, to }) => (from === to ? from : `${from || "…"} to ${to || "…"}`);

/** The date fields and the menu of months, which work at any width and for any unit of the bars. */
function drawDates(shown, { from, to }) {
  const counts = tally(shown, (record) => (record.day ? [record.day.slice(0, 7)] : []));
  const month = from.slice(0, 7);
  const isMonth = /^\d{4}-\d\d-01$/.test(from) && to === daysOfMonth(month).to;
  if (isMonth && !counts.has(month)) counts.set(month, 0);
  const months = [...counts.keys()].sort().reverse();
  fill(byId("month"), new Option("Any month", ""), months.map((m) => new Option(`${m} (${figure(counts.get(m))})`, m)));
  byId("month").value = isMonth ? month : "";
  byId("month").classList.toggle("set", isMonth);
  // Setting a field that is being typed in would drop the digits so far.
  for (const [name, day] of Object.entries({ from, to })) if (byId(name).value !== day) byId(name).value = day;
}

function drawTimeline(shown, state) {
  const { periods, unit } = calendar;
  if (!periods.length) return fill(byId("timeline"), span("quiet nothing", "No dates to show."));
  const all = tally(shown, (record) => (record.day ? [record.period] : []));
  const active = tally(shown, (record) => (isInForce(record) ? [record.period] : []));
  const peak = Math.max(0, ...all.values());
  const bars = periods.map((period, i) => bar(period, all.get(i) ?? 0, active.get(i) ?? 0, peak, state));
  // One tab stop for the chart; the arrow keys move within it.
  const focused = [...byId("timeline").children].indexOf(document.activeElement);
  bars.at(focused).tabIndex = 0;
  fill(byId("timeline"), bars);
  bars[focused]?.focus();
  fill(byId("unit"), `by ${unit}, peak ${figure(peak)}`);
  const areFew = periods.length <= 4;
  const ticks = areFew ? periods : [periods[0], periods[periods.length >> 1], periods.at(-1)];
  fill(byId("axis"), ticks.map((period) => span("", period.label)));
  byId("axis").classList.toggle("few", areFew);
}

function bar({ from, to }, total, active, peak, state) {
  const isChosen = state.from === from && state.to === to;
  const choose = (event) => {
    if (!event.shiftKey || !state.from || !state.to) return go(isChosen ? { from: "", to: "" } : { from, to });
    go({ from: from < state.from ? from : state.from, to: to > state.to ? to : state.to });
  };
  const part = (className, count) => {
    const element = span(className);
    element.style.height = `${(100 * count) / peak}%`;
    return count && element;
  };
  const isOutside = to < state.from || (state.to && from > state.to);
  const title = `${periodText({ from, to })}: ${counted(total, "decision")}`;
  const element = button(isOutside ? "bar outside" : "bar", choose, part("retired", total - active), part("active", active));
  return Object.assign(element, { title, ariaLabel: title, ariaPressed: isChosen, tabIndex: -1 });
}

byId("month").onchange = ({ target }) => go(target.value ? daysOfMonth(target.value) : { from: "", to: "" });
for (const name of ["from", "to"]) byId(name).onchange = ({ target }) => go({ [name]: target.value }, name);
byId("timeline").onkeydown = ({ key, target }) => {
  ({ ArrowLeft: target.previousSibling, ArrowRight: target.nextSibling })[key]?.focus();
};
