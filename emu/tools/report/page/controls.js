// What the pointer and the keys do. Choosing an instruction anywhere shows it everywhere.

function choose(index) {
  listing.chosen = index;
  view.focus = null;
  view.marks = new Map(view.rows.filter((row) => row.wave).flatMap((row) => row.lanes).map((lane) => [
    lane, lane.starts.filter((_, at) => index >= 0 && lane.instructions[at] === index && (!palette[lane.paints[at]].stall || lane.paints[at + 1] === NOTHING)),
  ]));
  const line = report.listing[index], marked = [...view.marks.values()].some((marks) => marks.length);
  for (const id of ["previous", "next", "worst"]) byId(id).disabled = !marked;
  byId("selection").textContent = line ? `${hex(line.pc)}: ${whole(line.hits)} hits${line.hits ? `, ${(line.cycles / line.hits).toFixed(1)} cycles each` : ""}` : "";
  if (line) scrollToLine(index); else drawListing();
  redraw();
}

function* markedIssues() {
  for (const { lane, top } of lanesWithPlaces()) {
    if (lane.track === tracks[0]) for (const time of view.marks.get(lane) ?? []) yield { lane, time, top };
  }
}

/** Centre the view on the marked issue with the lowest cost. */
function goToIssue(cost, lengthFor) {
  let best = null, lowest = Infinity;
  for (const issue of markedIssues()) if (cost(issue) < lowest) [best, lowest] = [issue, cost(issue)];
  if (!best) return;
  view.focus = best;
  lanesScroll.scrollTop = best.top - lanesScroll.clientHeight / 2;
  showSpan(best.time - lengthFor(best) / 2, best.time + lengthFor(best) / 2);
}

function stepToIssue(direction) {
  const from = view.focus?.time ?? (direction > 0 ? view.from - 1 : view.to);
  goToIssue(({ time }) => (direction * (time - from) > 0 ? direction * (time - from) : Infinity), () => Math.min(view.to - view.from, 200));
}

function goToLongestStall() {
  const stallOf = ({ lane, time }) => time - lane.stallStart(time);
  goToIssue((issue) => -stallOf(issue), (issue) => Math.max(3 * stallOf(issue), 60));
}

function underPointer(event) {
  const place = [...lanesWithPlaces()].find(({ top, height }) => event.offsetY >= top - 0.5 && event.offsetY < top + height + 1);
  if (!place || event.offsetX < GUTTER || event.offsetX > GUTTER + plotWidth()) return null;
  const time = timeAt(event.offsetX);
  return { ...place, time, segment: place.lane.segmentAt(time) };
}

const paintLine = (paint, text) => element("div", "", swatch(paint.colour), text);

function describeAccess(line) {
  if (!line?.access) return "";
  const { unit, work, fewest } = line.access, what = unit === "LDS" ? "Passes over the LDS banks" : "Cache lines";
  return element("div", "", `${what} per access: ${+work.toFixed(1)}${work > fewest ? `, where ${+fewest.toFixed(1)} would do` : ""}`);
}

function describeIssue({ lane, segment }) {
  const [first, last] = lane.issueAround(segment), line = report.listing[lane.instructions[segment]];
  const parts = [element("div", "code", line ? `${hex(line.pc)}  ${line.text}` : "unknown instruction"), describeAccess(line)];
  for (let at = first; at <= last; at++) {
    const paint = palette[lane.paints[at]], cycles = lane.lengthOf(at);
    parts.push(paintLine(paint, paint.stall
      ? `${cyclesText(cycles)}: ${paint.label}${lane.track.inferred ? " (inferred)" : ""}`
      : `issues at cycle ${whole(lane.starts[at])}`));
  }
  return [...parts, element("div", "quiet", palette[lane.paints[segment]].description)];
}

function describeColumn({ lane, row, time, segment }) {
  const reach = (view.to - view.from) / plotWidth() / 2, mix = new Float64Array(palette.length);
  lane.mixBetween(time - reach, time + reach, mix);
  const shares = palette.map((paint, at) => [mix[at] / (2 * reach), paint]).slice(1).filter(([share]) => share > 0.005);
  if (!row.wave && reach < 1) return [element("div", "", lane.paints[segment] === NOTHING ? "idle" : "busy")];
  if (!row.wave) return [element("div", "", `busy for ${percent(shares[0]?.[0] ?? 0)} of this pixel's ${cyclesText(2 * reach)}`)];
  if (reach < 4 || shares.length < 2) return [];
  const lines = shares.sort((a, b) => b[0] - a[0]).slice(0, 4).map(([share, paint]) => paintLine(paint, `${percent(share)} ${paint.label}`));
  return [element("b", "", `The ${whole(2 * reach)} cycles of this pixel`), ...lines];
}

function describe(found) {
  const { row, lane, time, segment } = found;
  if (row.wave && lane.paints[segment] === NOTHING) return [];
  const who = row.wave ? `wave ${lane.strips.findLast((strip) => strip.start <= time).wave}, ${row.label}` : row.label;
  const heading = element("div", "quiet", `${data.second ? `${"AB"[tracks.indexOf(lane.track)]}: ` : ""}${who}, cycle ${whole(Math.floor(time))}`);
  return [heading, ...(row.wave ? describeIssue(found) : []), ...describeColumn(found)];
}

function describeLine(line) {
  const awaited = report.listing[indexOfPc.get(line.waits_for)];
  const source = report.source_lines.find((each) => each.source === line.source);
  return [
    element("div", "code", line.text),
    describeAccess(line),
    source ? element("div", "quiet", `${source.source}  ${source.text ?? ""}`) : "",
    ...Object.entries(line.causes).map(([label, cycles]) => paintLine(paintOf.get(label), `${cyclesText(cycles)}: ${label}`)),
    awaited ? element("div", "quiet", `waits for ${hex(awaited.pc)}  ${awaited.text}`) : "",
  ];
}

function showTooltip(event, parts) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...parts);
  tooltip.hidden = !parts.length;
  const beside = (at, size, limit) => `${Math.max(at + 14 + size > limit ? at - 14 - size : at + 14, 0)}px`;
  tooltip.style.left = "0";
  Object.assign(tooltip.style, { left: beside(event.clientX, tooltip.offsetWidth, innerWidth), top: beside(event.clientY, tooltip.offsetHeight, innerHeight) });
}

const on = (target, type, handler) => target.addEventListener(type, handler, { passive: false });
const indexUnder = (event) => Number(event.target.closest("[data-index]")?.dataset.index ?? -1);
let drag = null;

on(lanesCanvas, "wheel", (event) => {
  if (event.offsetX < GUTTER) return; // over the labels, the wheel scrolls the rows
  event.preventDefault();
  const unit = event.deltaMode ? 30 : 1, shift = timeAt(GUTTER + event.deltaX * unit) - view.from;
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) showSpan(view.from + shift, view.to + shift);
  else zoom(Math.exp((event.deltaY * unit) / 300), timeAt(event.offsetX));
  showTooltip(event, []);
});
on(lanesCanvas, "pointerdown", (event) => {
  lanesCanvas.setPointerCapture(event.pointerId);
  drag = { x: event.clientX, y: event.clientY, from: view.from, scroll: lanesScroll.scrollTop, moved: false };
});
on(lanesCanvas, "pointermove", (event) => {
  const found = drag ? null : underPointer(event);
  showTooltip(event, found ? describe(found) : []);
  if (!drag || !(drag.moved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > 3)) return;
  const length = view.to - view.from, from = drag.from - ((event.clientX - drag.x) / plotWidth()) * length;
  lanesScroll.scrollTop = drag.scroll - (event.clientY - drag.y);
  showSpan(from, from + length);
});
on(lanesCanvas, "pointerup", (event) => {
  const found = drag && !drag.moved && underPointer(event);
  if (found) choose(found.lane.instructions[found.segment]);
  drag = null;
});
on(lanesCanvas, "pointercancel", () => { drag = null; });
for (const type of ["pointerdown", "pointermove"]) {
  on(overviewCanvas, type, (event) => {
    if (!event.buttons) return;
    overviewCanvas.setPointerCapture(event.pointerId);
    const middle = ((event.offsetX - GUTTER) / plotWidth()) * view.total, half = (view.to - view.from) / 2;
    showSpan(middle - half, middle + half);
  });
}
for (const target of [lanesCanvas, byId("listing")]) on(target, "pointerleave", (event) => showTooltip(event, []));
on(lanesScroll, "scroll", redraw);
on(byId("listing"), "scroll", drawListing);
on(byId("listing"), "pointermove", (event) => showTooltip(event, indexUnder(event) < 0 ? [] : describeLine(report.listing[indexUnder(event)])));
for (const id of ["listing", "summary"]) on(byId(id), "click", (event) => indexUnder(event) >= 0 && choose(indexUnder(event)));
for (const id of ["filter", "order"]) on(byId(id), "input", orderListing);
on(byId("align"), "input", () => { buildRows(); choose(listing.chosen); showSpan(view.from, view.to); });

const pan = (share) => showSpan(view.from + share * (view.to - view.from), view.to + share * (view.to - view.from));
const commands = [
  ["zoom-in", "+=", () => zoom(0.5)],
  ["zoom-out", "-", () => zoom(2)],
  ["zoom-fit", "0", () => showSpan(0, view.total)],
  ["previous", "p", () => stepToIssue(-1)],
  ["next", "n", () => stepToIssue(1)],
  ["worst", "w", goToLongestStall],
  [null, ["ArrowLeft"], () => pan(-0.2)],
  [null, ["ArrowRight"], () => pan(0.2)],
  [null, ["Escape"], () => choose(-1)],
];
for (const [id, , action] of commands) if (id) on(byId(id), "click", action);
on(document, "keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("#filter, select")) return;
  commands.find(([, keys]) => [...keys].includes(event.key))?.[2]();
});
on(darkScheme, "change", () => location.reload());
const resizes = new ResizeObserver(() => { redraw(); drawListing(); });
for (const target of [lanesScroll, byId("listing")]) resizes.observe(target);

byId("align-control").hidden = !data.second;
const enginesOf = (track) => String([...new Set(track.strips.map((strip) => strip.engine))]);
byId("align").checked = enginesOf(tracks[0]) !== enginesOf(tracks.at(-1));
buildRows();
orderListing();
showSpan(0, view.total);
requestAnimationFrame(() => requestAnimationFrame(() => {
  if (report.hottest_pc !== null) scrollToLine(indexOfPc.get(report.hottest_pc));
  document.body.dataset.ready = "yes";
}));
