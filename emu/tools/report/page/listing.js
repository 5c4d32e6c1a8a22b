// The listing. Only the rows in sight exist, so that its length does not matter.

const LINE_HEIGHT = 20;
const listing = { order: [], chosen: -1 };
const totalCycles = report.listing.reduce((sum, line) => sum + line.cycles, 0) || 1;
const mostCycles = report.listing.reduce((most, line) => Math.max(most, line.cycles), 1);
const files = new Set(report.source_lines.map(({ source }) => source.slice(0, source.lastIndexOf(":"))));
const counted = (value) => (value ? whole(value) : "");

function cyclesBar(line, scale) {
  const stalls = Object.entries(line.causes).map(([label, cycles]) => [cycles / scale, paintOf.get(label).colour]);
  return bar([[(line.cycles - line.stall) / scale, paintOf.get(line.unit).colour], ...stalls]);
}

const causeOf = (line) => (line.cause ? element("span", line.stall / totalCycles < 0.005 ? "quiet" : "", swatch(paintOf.get(line.cause).colour), line.cause) : "");

const accessOf = ({ access }, index) => element("span", access?.work > 2 * access?.fewest ? "wasteful" : "quiet", data.accesses[index]);

function differenceFromSecond(line, index) {
  const difference = data.second.cycles[index] - line.cycles;
  return difference ? `${difference > 0 ? "+" : "\u2212"}${whole(Math.abs(difference))}` : "";
}

const columns = [
  { title: "address", width: "52px", style: "quiet", cell: (line) => [hex(line.pc)] },
  {
    title: "instruction", width: "minmax(0, 3fr)", style: "",
    cell: (line) => [...Array.from({ length: Math.min(line.loop_depth, 8) }, () => element("span", "loop")), line.text],
  },
  files.size === 1 && { title: "line", width: "36px", style: "number quiet", cell: (line) => [line.source?.split(":").at(-1) ?? ""] },
  files.size > 1 && { title: "source", width: "124px", style: "quiet clip-start", cell: (line) => [line.source?.split(/[\\/]/).at(-1) ?? ""] },
  data.accesses.some(Boolean) && { title: "access", width: "104px", style: "words", cell: (line, index) => [accessOf(line, index)] },
  { title: "hits", width: "62px", style: "number", cell: (line) => [counted(line.hits)] },
  { title: "cycles", width: "80px", style: "number", cell: (line) => [counted(line.cycles)] },
  data.second && { title: "B \u2212 A", width: "80px", style: "number quiet", cell: (line, index) => [differenceFromSecond(line, index)] },
  { title: "share", width: "44px", style: "number", cell: (line) => [line.cycles / totalCycles >= 5e-4 ? percent(line.cycles / totalCycles) : ""] },
  { title: "", width: "90px", style: "", cell: (line) => [cyclesBar(line, mostCycles)] },
  { title: report.inferred ? "stall cause (inferred)" : "stall cause", width: "140px", style: "words", cell: (line) => [causeOf(line)] },
].filter(Boolean);

function drawListing() {
  const { scrollTop, clientHeight } = byId("listing"), first = Math.floor(scrollTop / LINE_HEIGHT);
  byId("listing-rows").replaceChildren(...listing.order.slice(first, first + clientHeight / LINE_HEIGHT + 2).map((index, offset) => {
    const line = report.listing[index];
    const style = `row${index === listing.chosen ? " chosen" : ""}${line.hits ? "" : " cold"}`;
    const row = element("div", style, ...columns.map((column) => element("div", column.style, ...column.cell(line, index))));
    row.style.top = `${(first + offset) * LINE_HEIGHT}px`;
    row.dataset.index = index;
    return row;
  }));
}

function orderListing() {
  const wanted = byId("filter").value.toLowerCase();
  const matches = (line) => `${hex(line.pc)} ${line.text} ${line.source ?? ""} ${line.cause ?? ""}`.toLowerCase().includes(wanted);
  listing.order = [...report.listing.keys()].filter((index) => matches(report.listing[index]));
  if (byId("order").value === "cycles") listing.order.sort((a, b) => report.listing[b].cycles - report.listing[a].cycles);
  byId("listing-rows").style.height = `${listing.order.length * LINE_HEIGHT}px`;
  byId("listing").scrollTop = 0;
  drawListing();
}

function scrollToLine(index) {
  if (!listing.order.includes(index)) {
    byId("filter").value = "";
    orderListing();
  }
  const pane = byId("listing"), top = listing.order.indexOf(index) * LINE_HEIGHT;
  if (top < pane.scrollTop || top + LINE_HEIGHT > pane.scrollTop + pane.clientHeight) {
    pane.scrollTop = top - LINE_HEIGHT * Math.floor(pane.clientHeight / LINE_HEIGHT / 2);
  }
  drawListing();
}

byId("code").style.setProperty("--columns", columns.map((column) => column.width).join(" "));
byId("listing-head").append(...columns.map((column) => element("div", column.style, column.title)));
