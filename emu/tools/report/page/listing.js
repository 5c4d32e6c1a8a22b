// The listing: its columns, its order and its filter.

const INSTRUCTION_WIDTH = 40; // characters that are always in sight
const totalCycles = report.listing.reduce((sum, line) => sum + line.cycles, 0) || 1;
const most = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const mostCycles = most(report.listing.map((line) => line.cycles)) || 1;
const sourceLines = new Map(report.source_lines.map((line) => [line.source, line]));
const fileOf = (source) => source.slice(0, source.lastIndexOf(":"));
const lineNumberOf = (source) => Number(source.slice(source.lastIndexOf(":") + 1));
const baseName = (path) => path.split(/[\\/]/).at(-1);
const sourceText = (source) => (source && data.sources[fileOf(source)]?.[lineNumberOf(source) - 1]) ?? "";
const severalFiles = new Set(report.listing.filter((line) => line.source).map((line) => fileOf(line.source))).size > 1;
const counted = (value) => (value ? whole(value) : "");
const shareText = (cycles) => (cycles / totalCycles >= 5e-4 ? percent(cycles / totalCycles) : "");
const differenceOf = (index) => data.second.cycles[index] - report.listing[index].cycles;

function cyclesBar(line, scale) {
  const stalls = Object.entries(line.causes).map(([label, cycles]) => [cycles / scale, paintOf.get(label).colour]);
  return bar([[(line.cycles - line.stall) / scale, paintOf.get(line.unit).colour], ...stalls]);
}

const causeOf = (line) => (line.cause ? element("span", line.stall / totalCycles < 0.005 ? "quiet" : "", swatch(paintOf.get(line.cause).colour), line.cause) : "");

const accessOf = ({ access }, index) => element("span", access?.work > 2 * access?.fewest ? "wasteful" : "quiet", data.accesses[index]);

/** A column as wide as its widest text. It sorts by `key`, the largest first unless it is `ascending`. */
function column(name, title, style, text, key, options = {}) {
  const width = Math.max(most(report.listing.map((line, index) => text(line, index).length)), Math.ceil(0.9 * title.length) + 1);
  return { name, title, style, key, width, cell: (line, index) => [text(line, index)], ...options };
}

const columns = [
  column("address", "address", "quiet", (line) => hex(line.pc), (line) => line.pc, { ascending: true }),
  {
    name: "instruction", title: "instruction", style: "", key: (line) => line.text, ascending: true, width: INSTRUCTION_WIDTH, grows: true,
    cell: (line) => [...Array.from({ length: Math.min(line.loop_depth, 8) }, () => element("span", "loop")), line.text],
  },
  column("hits", "hits", "number", (line) => counted(line.hits), (line) => line.hits),
  column("cycles", data.second ? "A cycles" : "cycles", "number", (line) => counted(line.cycles), (line) => line.cycles),
  data.second && column("difference", "B \u2212 A", "number", (_, index) => signed(differenceOf(index)), (_, index) => Math.abs(differenceOf(index)), {
    about: "B's cycles less A's. It sorts by size, whatever the sign",
  }),
  column("share", "share", "number", (line) => shareText(line.cycles), (line) => line.cycles, { about: "Of the waves' time" }),
  { title: "", style: "", width: 6, cell: (line) => [cyclesBar(line, mostCycles)] },
  column("cause", report.inferred ? "inferred cause" : "stall cause", "words", (line) => `  ${line.cause ?? ""}`, (line) => line.cause ?? "~", {
    ascending: true, cell: (line) => [causeOf(line)],
  }),
  data.accesses.some(Boolean) && column("access", "access", "words", (_, index) => `${data.accesses[index]} `, ({ access }) => (access ? access.work / (access.fewest || 1) : 0), {
    about: "Cache lines or LDS passes of an average access, and how many would do", cell: (line, index) => [accessOf(line, index)],
  }),
  column("vgprs", "VGPRs", "number quiet", (line) => `${line.live_vgprs}`, (line) => line.live_vgprs, { about: "Live VGPRs" }),
  report.listing.some((line) => line.source) && column(
    "line", "line", "number quiet", ({ source }) => (source ? `${severalFiles ? baseName(source) : lineNumberOf(source)}` : ""),
    ({ source }) => (source ? `${fileOf(source)}:${`${lineNumberOf(source)}`.padStart(9)}` : "~"), { ascending: true },
  ),
].filter(Boolean);

// `order` holds indices into the report's listing, and ~index for the label above that instruction.
const listing = { order: [], sortedBy: columns[0], reversed: false };

function listingRow(position) {
  const index = listing.order[position], line = report.listing[index];
  if (!line) return element("div", "row label", element("div", "", `${report.listing[~index].label}:`));
  const row = element("div", "row", ...columns.map((each) => element("div", each.style, ...each.cell(line, index))));
  row.classList.toggle("chosen", index === selection.index);
  row.classList.toggle("related", line.source !== null && line.source === report.listing[selection.index]?.source);
  row.classList.toggle("cold", !line.hits);
  row.dataset.index = index;
  return row;
}

const listingList = new List(byId("listing"), listingRow, LINE_HEIGHT);
const squeezed = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
let searchable = null;

function matching(text) {
  const wanted = squeezed(text), unit = wanted.match(/^unit: ?(.+)/)?.[1], all = [...report.listing.keys()];
  if (!wanted) return all;
  if (unit) return all.filter((index) => squeezed(report.listing[index].unit) === unit);
  searchable ??= report.listing.map((line) => (
    [hex(line.pc), `0x${line.pc.toString(16)}`, line.text, line.label, line.source, sourceText(line.source), line.cause].map((part) => squeezed(part ?? "")).join("\n")
  ));
  return all.filter((index) => searchable[index].includes(wanted));
}

function orderListing() {
  const { sortedBy, reversed } = listing, ascending = Boolean(sortedBy.ascending) !== reversed, wanted = byId("filter").value.trim();
  const keys = report.listing.map(sortedBy.key), sign = ascending ? 1 : -1;
  listing.order = matching(wanted).sort((a, b) => sign * ((keys[a] > keys[b]) - (keys[a] < keys[b])));
  if (sortedBy === columns[0] && ascending && !wanted) {
    const isLabelled = ({ label }) => label !== null && !/\+0x[0-9a-f]+$/.test(label);
    listing.order = listing.order.flatMap((index) => (isLabelled(report.listing[index]) ? [~index, index] : [index]));
  }
  for (const each of columns) each.heading.ariaSort = each === sortedBy ? (ascending ? "ascending" : "descending") : null;
  Object.assign(byId("no-match"), { hidden: !wanted || listing.order.length > 0, textContent: `No instruction matches \u201c${wanted}\u201d.` });
  listingList.setLength(listing.order.length);
  rememberView();
}

function sortListing(by) {
  Object.assign(listing, { reversed: by === listing.sortedBy && !listing.reversed, sortedBy: by });
  orderListing();
}

function filterListing(text) {
  byId("filter").value = text;
  showPane(byId("code"), true);
  orderListing();
}

function scrollToLine(index) {
  if (!listing.order.includes(index)) {
    byId("filter").value = "";
    orderListing();
  }
  listingList.reveal(listing.order.indexOf(index));
}

/** The instruction so many rows from the chosen one, or else the first in sight. */
function instructionBeside(rows) {
  const instructions = listing.order.filter((index) => index >= 0), at = instructions.indexOf(selection.index);
  if (at < 0 && Number.isFinite(rows)) return listing.order.slice(listingList.top).find((index) => index >= 0);
  return instructions[clamp(at + rows, 0, instructions.length - 1)];
}

listingList.setColumns(columns);
for (const each of columns) {
  const sorter = each.key ? Object.assign(button("", () => sortListing(each), each.title), { title: each.about ?? "Sort" }) : null;
  each.heading = Object.assign(element("div", each.style, sorter), { role: "columnheader" });
  byId("listing-head").append(each.heading);
}
