// What the pointer finds in the timeline and in the listing.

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

function describeCycles({ lane, segment }) {
  const [first, last] = lane.issueAround(segment);
  return Array.from({ length: last - first + 1 }, (_, offset) => first + offset).map((at) => {
    const paint = palette[lane.paints[at]];
    return paintLine(paint, paint.stall
      ? `${cyclesText(lane.lengthOf(at))}: ${paint.label}${lane.track.inferred ? " (inferred)" : ""}`
      : `issues at cycle ${whole(lane.starts[at])}`);
  });
}

function describeIssue({ lane, segment }) {
  const line = report.listing[lane.instructions[segment]], other = data.second && sameIssueInOther({ lane, segment });
  return [
    element("div", "code", line ? `${hex(line.pc)}  ${line.text}` : "unknown instruction"),
    describeAccess(line),
    ...describeCycles({ lane, segment }),
    element("div", "quiet", palette[lane.paints[segment]].description),
    ...(other ? [element("b", "", `The same issue in ${letterOf(other.lane.track)}`), ...describeCycles(other)] : []),
  ];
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
  const who = row.wave ? `wave ${lane.waveOf(segment).number}, ${row.label}` : row.label;
  const heading = element("div", "quiet", `${data.second ? `${letterOf(lane.track)}: ` : ""}${who}, cycle ${whole(Math.floor(time))}`);
  return [heading, ...(row.wave ? describeIssue(found) : []), ...describeColumn(found)];
}

function describeCauses(index) {
  const { causes } = report.listing[index], theirs = data.second?.causes[index];
  if (!theirs) return Object.entries(causes).map(([label, cycles]) => paintLine(paintOf.get(label), `${cyclesText(cycles)}: ${label}`));
  const numbers = (...texts) => texts.map((text) => element("span", "number", text));
  const sides = (a = 0, b = 0) => numbers(whole(a), whole(b), signed(b - a));
  return [element(
    "div", "sides", element("span", ""), ...numbers("A", "B", "B \u2212 A"),
    ...Object.keys({ ...causes, ...theirs }).flatMap((label) => [paintLine(paintOf.get(label), label), ...sides(causes[label], theirs[label])]),
    element("b", "", "all cycles"), ...sides(report.listing[index].cycles, data.second.cycles[index]),
  )];
}

function describeLine(index) {
  const line = report.listing[index], awaited = report.listing[indexOfPc.get(line.waits_for)];
  return [
    element("div", "code", line.text),
    describeAccess(line),
    element("div", "quiet", [line.source, line.label].filter(Boolean).join(", ")),
    ...describeCauses(index),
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
