// The view lives in the URL's fragment, so that it survives a reload and can be sent. What is as at first is left out.

const SAVE_DELAY = 100; // milliseconds; browsers limit how often the URL may change
const enginesOf = (track) => String([...new Set(track.strips.map((strip) => strip.engine))]);
const alignedAtFirst = enginesOf(tracks[0]) !== enginesOf(tracks.at(-1));
const hottestIndex = indexOfPc.get(report.hottest_pc);
let saving = null;

function describeView() {
  const { sortedBy, reversed } = listing, rounded = (cycle) => +cycle.toFixed(1);
  const entries = {
    cycles: view.to - view.from < view.total && `${rounded(view.from)}-${rounded(view.to)}`,
    cursor: view.cursor,
    pc: selection.index >= 0 && hex(report.listing[selection.index].pc),
    issue: nameOfFocus(),
    follow: byId("follow").checked && 1,
    filter: byId("filter").value,
    sort: (sortedBy !== columns[0] || reversed) && `${reversed ? "-" : ""}${sortedBy.name}`,
    align: byId("align").checked !== alignedAtFirst && Number(byId("align").checked),
    folded: panes.filter((pane) => pane.hidden).map((pane) => pane.id).join("."),
    sizes: shares.size > 0 && splitters.map((splitter) => shares.get(splitter) ?? "").join("."),
  };
  const kept = Object.entries(entries).filter(([, value]) => value !== null && value !== false && value !== "");
  if (kept.length) kept.push(["top", `${Math.round(lanesScroll.scrollTop)}.${listingList.top}`]);
  return String(new URLSearchParams(kept));
}

function rememberView() {
  saving ??= setTimeout(() => {
    saving = null;
    const fragment = describeView();
    if (fragment !== location.hash.slice(1)) history.replaceState(null, "", `#${fragment}`);
  }, SAVE_DELAY);
}

/** A fragment may be typed, or come from another capture's page: what does not fit is passed over. */
function restoreView() {
  const saved = new URLSearchParams(location.hash.slice(1)), parts = (name, separator = ".") => saved.get(name)?.split(separator) ?? [];
  const numbers = (...given) => parts(...given).map((text) => (text && Number.isFinite(Number(text)) ? Number(text) : undefined));
  byId("align").checked = Boolean(numbers("align")[0] ?? alignedAtFirst);
  buildRows();
  for (const pane of panes) showPane(pane, true);
  shares.clear();
  splitters.forEach((splitter, number) => {
    const share = numbers("sizes")[number], set = setShare(splitter, share ?? defaultShare(splitter));
    if (share !== undefined) shares.set(splitter, set);
  });
  for (const pane of panes) showPane(pane, !parts("folded").includes(pane.id));

  const sort = saved.get("sort") ?? "", [from, to] = numbers("cycles", "-");
  Object.assign(listing, { reversed: sort.startsWith("-"), sortedBy: columns.find(({ name }) => name === sort.replace("-", "")) ?? columns[0] });
  byId("filter").value = "";
  orderListing();
  const focus = issueNamed(saved.get("issue"));
  selection.focus = null;
  byId("follow").checked = saved.has("follow");
  choose(focus?.lane.instructions[focus.segment] ?? indexOfPc.get(numbers("pc")[0]) ?? -1, focus);
  if (selection.index < 0 && hottestIndex !== undefined) {
    scrollToSource(hottestIndex);
    if (!sort) scrollToLine(hottestIndex);
  }
  if (saved.has("filter")) {
    byId("filter").value = saved.get("filter");
    orderListing();
  }
  view.cursor = numbers("cursor", " ")[0] ?? null;
  showSpan(from ?? 0, to ?? view.total);
  drawLanes();
  const [lanesTop = 0, listingTop = listingList.top] = numbers("top");
  lanesScroll.scrollTop = lanesTop;
  listingList.top = listingTop;
}
