// The panel at the side, and the legend.

const ITEMS_SHOWN = 8;

function section(title, ...children) {
  const shown = children.filter(Boolean);
  if (shown.length) byId("summary").append(element("h2", "", title), ...shown);
}

const goToPc = (pc) => () => { showPane(byId("code"), true); choose(indexOfPc.get(pc)); };
const filterBy = (text) => () => filterListing(text);
const filterByUnit = (unit) => filterBy(`unit:${unit}`);

/** A line with a bar if it has a `share`. It is a link if it has an `action`, or the `pc` of an instruction. */
function item(label, value, { share, colour = "var(--quiet)", pc = null, action = pc === null ? null : goToPc(pc), title = label, code = false } = {}) {
  const style = share === undefined ? "item plain" : "item";
  const parts = [element("span", code ? "code" : "", label), share === undefined ? null : bar([[share, colour]]), element("span", "number", value)];
  return Object.assign(action ? button(`${style} link`, action, ...parts) : element("div", style, ...parts), { title });
}

/** Make links of the addresses, opcodes, units and causes that a sentence names. */
function addLinks(paragraph) {
  const actions = new Map([
    ...report.mix.map(({ opcode }) => [opcode, filterBy(opcode)]),
    ...report.units.map(({ unit }) => [unit, filterByUnit(unit)]),
    ...report.causes.filter(({ pc }) => pc !== null).map(({ cause, pc }) => [cause, goToPc(pc)]),
  ]);
  const names = new RegExp(`\\b(\\w+ \\(0x[0-9a-f]+[^)]*\\)|(?:${[...actions.keys(), "$^"].sort((a, b) => b.length - a.length).join("|")})\\b)`);
  paragraph.replaceChildren(...paragraph.textContent.split(names).map((text, number) => (
    number % 2 ? button("link", actions.get(text) ?? goToPc(Number(text.match(/\((0x[0-9a-f]+)/)[1])), text) : text
  )));
}

const shareItem = (label, share, options) => item(label, percent(share), { share, ...options });
const note = (text) => element("p", "quiet", text);
const hottest = (lines, cycles) => lines.filter(cycles).sort((a, b) => cycles(b) - cycles(a)).slice(0, ITEMS_SHOWN);

byId("summary").append(...report.warnings.map((text) => element("p", "warning", text)));
byId("summary").append(...tracks.filter((track) => track.shown_until !== null).map((track) => element(
  "p", "warning", `The timeline${data.second ? ` of ${letterOf(track)}` : ""} stops at cycle ${whole(track.shown_until)}, since a browser cannot hold more. All figures cover the whole capture.`,
)));
for (const id of ["bottleneck", "explanation"]) addLinks(byId(id));
if (data.second) {
  const { comparison, compared_all: comparedAll } = data.second, { divergence } = comparison;
  const described = (track) => `${letterOf(track)} is ${track.name} (${track.replay ? "the model's replay" : track.origin})`;
  const agreement = (label, key, title) => comparison[key] !== null && shareItem(label, comparison[key], { colour: "var(--accent)", title });
  section(
    "B against A",
    ...tracks.map((track) => element("p", "", `${described(track)}: ${cyclesText(comparison.cycles[tracks.indexOf(track)])}.`)),
    agreement("same token", "tokens", "Issues that have the same kind of token in both"),
    agreement("same gap", "exact", "Gaps that are equal to the cycle"),
    agreement("same stall", "stalls", "Of A's gaps of more than one cycle, those that are equal to the cycle"),
    note(`A gap is the time from one issue of a wave to its next, and a stall a gap of over a cycle. Those that end in a wait are left out.${comparedAll ? "" : " Only the start of so large a capture is compared."}`),
    divergence && item(`first differs in wave ${divergence.wave}`, `${divergence.second} for ${divergence.first}`, { pc: divergence.pc }),
  );
  section("Largest differences, B \u2212 A", ...hottest([...report.listing.keys()], (index) => Math.abs(differenceOf(index))).slice(0, 5).map((index) => {
    const { pc, text } = report.listing[index];
    return item(`${hex(pc)} ${text}`, signed(differenceOf(index)), { pc, code: true });
  }));
}
section(
  `Wave time${data.second ? " in A" : ""}${report.inferred ? " (causes inferred)" : ""}`,
  report.wave_cycles && shareItem("issuing", 1 - report.causes.reduce((sum, each) => sum + each.share, 0), { colour: paintOf.get("VALU").colour }),
  ...report.causes.filter((each) => each.share >= 1e-3).map(({ cause, share, pc, description }) => (
    shareItem(cause, share, { colour: paintOf.get(cause).colour, pc, title: description })
  )),
);
section("Unit utilisation", ...report.units.flatMap(({ unit, utilisation, backlog }) => [
  shareItem(unit, utilisation, { colour: paintOf.get(unit).colour, action: filterByUnit(unit) }),
  backlog && shareItem(`${unit} backlog`, backlog, { action: filterByUnit(unit), title: "The share of the time in which an instruction queued for it" }),
]));
section("Occupancy", report.occupancy && element("p", "", `${report.occupancy} The traced SIMD held ${report.waves_per_simd.toFixed(1)} on average.`));
section("Imbalance", ...report.imbalance.findings.map((text) => element("p", "", text)));
section("Loops", ...hottest(report.loops, (loop) => loop.cycles).flatMap((loop) => [
  shareItem(`${hex(loop.pc)} to ${hex(loop.last_pc)} ${report.listing[indexOfPc.get(loop.pc)].label ?? ""}`, loop.share, { pc: loop.pc, code: true, colour: "var(--accent)" }),
  note(`${whole(loop.trips / loop.entries)} trips of ${whole(loop.instructions / loop.trips)} instructions and ${whole(loop.cycles / loop.trips)} cycles`),
]));
section("Source lines", ...hottest(report.source_lines, (line) => line.cycles).map(({ source, text, cycles, pc }) => (
  shareItem(`${lineNumberOf(source)} ${text ?? source}`, cycles / totalCycles, { pc, code: true, title: `${source}  ${text ?? ""}` })
)));
section("Instruction mix", ...report.mix.slice(0, ITEMS_SHOWN).map(({ opcode, unit, count }) => (
  shareItem(opcode, count / report.instructions, { colour: paintOf.get(unit).colour, code: true, action: filterBy(opcode) })
)));
if (report.chain) {
  const { scope, cycles, span, links } = report.chain;
  section(
    "Critical dependency chain",
    note(`${whole(cycles)} cycles of latency in ${scope}, which took ${whole(span)}`),
    ...links.slice(0, 200).map(({ pc, latency }) => item(report.listing[indexOfPc.get(pc)].text, whole(latency), { pc, code: true })),
  );
}

for (const [title, stall] of [["Issue:", false], ["Stall:", true]]) {
  const paints = palette.filter((paint) => paint.used && paint.stall === stall);
  if (paints.length) byId("legend").append(element("b", "", title), ...paints.map((paint) => (
    Object.assign(element("span", "", swatch(paint.colour), paint.label), { title: paint.description })
  )));
}
