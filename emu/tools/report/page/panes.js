// Panes fold, and the splitter between two sets the first one's share of their room.

const FEWEST_PERCENT = 10;
byId("source").hidden = !sourceFiles.length;
const panes = [...document.querySelectorAll("[data-title]:not([hidden])")];
const splitters = [...document.querySelectorAll(".splitter")];
const shares = new Map(); // by splitter, those that the reader has set

function setShare(splitter, share) {
  const percentage = clamp(Math.round(share), FEWEST_PERCENT, 100 - FEWEST_PERCENT);
  splitter.ariaValueNow = splitter.previousElementSibling.style.flexGrow = percentage;
  splitter.nextElementSibling.style.flexGrow = 100 - percentage;
  return percentage;
}

/** The timeline takes what its rows need, up to half. */
function defaultShare(splitter) {
  const { id } = splitter.previousElementSibling;
  if (id === "left") return 100 - Math.max(27, (100 * 330) / innerWidth);
  if (id === "summary") return 62;
  const around = byId("timeline").clientHeight - lanesScroll.clientHeight - overviewCanvas.clientHeight + OVERVIEW + RULER;
  return Math.min(Math.ceil((100 * (around + layOut(Infinity) + 8)) / (byId("left").clientHeight || 1)), 50);
}

function showPane(pane, shown) {
  if (pane.hidden !== shown) return;
  pane.hidden = !shown;
  pane.toggle.ariaPressed = shown;
  pane.parentElement.hidden = panes.every((each) => each.hidden || each.parentElement !== pane.parentElement);
  hideIdleSplitters();
  rememberView();
}

function hideIdleSplitters() {
  for (const each of splitters) each.hidden = each.previousElementSibling.hidden || each.nextElementSibling.hidden;
}

for (const pane of panes) {
  pane.toggle = Object.assign(button("", () => showPane(pane, pane.hidden), pane.dataset.title), { ariaPressed: true, title: "Show or fold this pane" });
  byId("folds").append(pane.toggle);
}
for (const splitter of splitters) {
  const upright = splitter.parentElement.matches("main");
  const resize = (share) => { shares.set(splitter, setShare(splitter, share)); rememberView(); };
  Object.assign(splitter, { role: "separator", tabIndex: 0, title: "Drag to resize", ariaOrientation: upright ? "vertical" : "horizontal" });
  on(splitter, "pointerdown", (event) => { event.preventDefault(); splitter.setPointerCapture(event.pointerId); });
  on(splitter, "pointermove", (event) => {
    const { x, y, width, height } = splitter.parentElement.getBoundingClientRect();
    if (splitter.hasPointerCapture(event.pointerId)) resize(100 * (upright ? (event.clientX - x) / width : (event.clientY - y) / height));
  });
  on(splitter, "keydown", ({ key }) => {
    const step = { ArrowLeft: -5, ArrowUp: -5, ArrowRight: 5, ArrowDown: 5 }[key];
    if (step) resize(Number(splitter.ariaValueNow) + step);
  });
}
hideIdleSplitters();
