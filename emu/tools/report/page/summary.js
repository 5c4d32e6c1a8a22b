// The panel at the side, and the legend.

const ITEMS_SHOWN = 8;

function section(title, ...children) {
  const shown = children.filter(Boolean);
  if (shown.length) byId("summary").append(element("h2", "", title), ...shown);
}

/** A line with a bar if it has a `share`; it leads to the instruction at `pc` if it has one. */
function item(label, value, { share, colour = "var(--quiet)", pc = null, title = label, code = false } = {}) {
  const node = element(
    "div", `item${share === undefined ? " plain" : ""}${pc === null ? "" : " link"}`,
    element("span", code ? "code" : "", label), share === undefined ? null : bar([[share, colour]]), element("span", "number", value),
  );
  if (pc !== null) node.dataset.index = indexOfPc.get(pc);
  return Object.assign(node, { title });
}

const shareItem = (label, share, options) => item(label, percent(share), { share, ...options });
const note = (text) => element("p", "quiet", text);
const hottest = (lines, cycles) => lines.filter(cycles).sort((a, b) => cycles(b) - cycles(a)).slice(0, ITEMS_SHOWN);

byId("summary").append(...report.warnings.map((text) => element("p", "warning", text)));
if (data.second) {
  const { comparison } = data.second, { divergence } = comparison;
  section(
    "B against A",
    note(`A is ${tracks[0].name} (${tracks[0].origin}); B is ${tracks[1].name} (${tracks[1].origin}).`),
    item("cycles", `${whole(comparison.cycles[1])} against ${whole(comparison.cycles[0])}`),
    ...[["same token", "tokens"], ["same gap", "exact"], ["same stall", "stalls"]].map(([name, key]) => (
      shareItem(name, comparison[key], { colour: "var(--accent)" })
    )),
    divergence && item(`first differs in wave ${divergence.wave}`, `${divergence.second} for ${divergence.first}`, { pc: divergence.pc }),
  );
}
section(
  report.inferred ? "Wave time (causes inferred)" : "Wave time",
  report.wave_cycles && shareItem("issuing", 1 - report.causes.reduce((sum, each) => sum + each.share, 0), { colour: paintOf.get("VALU").colour }),
  ...report.causes.filter((each) => each.share >= 1e-3).map(({ cause, share, pc, description }) => (
    shareItem(cause, share, { colour: paintOf.get(cause).colour, pc, title: description })
  )),
);
section("Unit utilisation", ...report.units.flatMap(({ unit, utilisation, backlog }) => [
  shareItem(unit, utilisation, { colour: paintOf.get(unit).colour }),
  backlog && shareItem(`${unit} backlog`, backlog, { title: "The share of the time in which an instruction queued for it" }),
]));
section("Imbalance", ...report.imbalance.findings.map((text) => element("p", "", text)));
section("Loops", ...hottest(report.loops, (loop) => loop.cycles).flatMap((loop) => [
  shareItem(`${hex(loop.pc)} to ${hex(loop.last_pc)}`, loop.share, { pc: loop.pc, code: true, colour: "var(--accent)" }),
  note(`${whole(loop.trips / loop.entries)} trips of ${whole(loop.instructions / loop.trips)} instructions and ${whole(loop.cycles / loop.trips)} cycles`),
]));
section("Source lines", ...hottest(report.source_lines, (line) => line.cycles).map(({ source, text, cycles, pc }) => (
  shareItem(`${source.split(/[\\/:]/).at(-1)}  ${text ?? source}`, cycles / totalCycles, { pc, code: true, title: `${source}  ${text ?? ""}` })
)));
section("Instruction mix", ...report.mix.slice(0, ITEMS_SHOWN).map(({ opcode, unit, count }) => (
  shareItem(opcode, count / report.instructions, { colour: paintOf.get(unit).colour, code: true })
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
  if (paints.length) byId("legend").append(element("b", "", title), ...paints.map((paint) => element("span", "", swatch(paint.colour), paint.label)));
}
