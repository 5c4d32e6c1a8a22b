// What the pointer and the keys do.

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
  if (found && found.row.wave) chooseSegment(found);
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
on(byId("listing"), "pointermove", (event) => showTooltip(event, indexUnder(event) < 0 ? [] : describeLine(indexUnder(event))));
for (const id of ["listing", "source-lines"]) on(byId(id), "click", (event) => indexUnder(event) >= 0 && choose(indexUnder(event)));
on(byId("filter"), "input", orderListing);
on(byId("file"), "input", () => showFile(byId("file").value));
on(byId("follow"), "input", showSelection);
on(byId("align"), "input", () => {
  const focus = nameOfFocus();
  buildRows();
  choose(selection.index, issueNamed(focus));
  showSpan(view.from, view.to);
});

function goToCycle(field) {
  const digits = field.value.replace(/[,_\s]/g, ""), cycle = Number(digits), known = digits !== "" && cycle >= 0 && cycle <= view.total;
  field.setCustomValidity(known ? "" : `Give a cycle from 0 to ${whole(view.total)}.`);
  if (!field.reportValidity()) return;
  const half = Math.min(view.to - view.from, CLOSE_UP) / 2;
  view.cursor = cycle;
  showSpan(cycle - half, cycle + half);
  field.blur();
}

const pan = (share) => showSpan(view.from + share * (view.to - view.from), view.to + share * (view.to - view.from));

function moveChoice(rows) {
  const index = document.activeElement === byId("source-lines") ? sourceLineBeside(rows) : instructionBeside(rows);
  if (index !== undefined) choose(index);
}

function typeInto(id) {
  showPane(byId(id).closest("section"), true);
  byId(id).select();
}

const buttons = {
  "zoom-in": () => zoom(0.5),
  "zoom-out": () => zoom(2),
  "zoom-fit": () => showSpan(0, view.total),
  previous: () => stepToIssue(-1),
  next: () => stepToIssue(1),
  worst: goToLongestStall,
};
const press = (id) => () => byId(id).click();
const keys = {
  "+": press("zoom-in"), "=": press("zoom-in"), "-": press("zoom-out"), 0: press("zoom-fit"),
  p: press("previous"), n: press("next"), w: press("worst"), f: press("follow"), "?": press("show-help"),
  "[": () => stepAlongWave(-1), "]": () => stepAlongWave(1),
  g: () => typeInto("cycle"), "/": () => typeInto("filter"),
  ArrowLeft: () => pan(-0.2), ArrowRight: () => pan(0.2),
  ArrowUp: () => moveChoice(-1), ArrowDown: () => moveChoice(1),
  PageUp: () => moveChoice(-listingList.rowsInSight), PageDown: () => moveChoice(listingList.rowsInSight),
  Home: () => moveChoice(-Infinity), End: () => moveChoice(Infinity),
  Escape: () => { view.cursor = null; choose(-1); byId("help").hidePopover(); },
};
for (const [id, action] of Object.entries(buttons)) on(byId(id), "click", action);
on(document, "keydown", (event) => {
  if (event.ctrlKey && !event.altKey || event.metaKey || event.altKey && event.key.length > 1) return; // Alt and AltGr type brackets
  if (event.target.matches("#filter, #cycle, select, .splitter") || !keys[event.key]) return;
  event.preventDefault();
  byId("tooltip").hidden = true;
  keys[event.key]();
});
on(byId("cycle"), "input", (event) => event.target.setCustomValidity(""));
on(byId("cycle"), "keydown", (event) => {
  if (event.key === "Enter") goToCycle(event.target);
  if (event.key === "Escape") event.target.blur();
});
on(byId("filter"), "keydown", (event) => {
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  byId("listing").focus();
  moveChoice(-Infinity);
});
on(darkScheme, "change", () => { applyTheme(); redraw(); });
on(window, "hashchange", restoreView);
new ResizeObserver(redraw).observe(lanesScroll);

byId("align-control").hidden = !data.second;
restoreView();
requestAnimationFrame(() => { document.body.dataset.ready = "yes"; });
