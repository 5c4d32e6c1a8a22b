// The chosen instruction, which shows in every pane, and the one of its issues that is in focus.
// An issue is a lane and a segment of it.

const CLOSE_UP = 200; // cycles in view after a step to something too small to see
const selection = { index: -1, issues: new Map(), focus: null };

const cycleOf = ({ lane, segment }) => lane.cycleOf(segment);
const waveOf = ({ lane, segment }) => lane.waveOf(segment);
const followedWave = () => (byId("follow").checked && selection.focus ? waveOf(selection.focus) : null);
const inOrder = (a, b) => cycleOf(a) - cycleOf(b) || a.lane.rank - b.lane.rank || a.segment - b.segment;

function issuesIn(lane, index) {
  const segments = [];
  for (let at = lane.instructions.indexOf(index); index >= 0 && at >= 0; at = lane.instructions.indexOf(index, at + 1)) {
    if (lane.isIssue(at)) segments.push(at);
  }
  return { segments, cycles: segments.map((segment) => lane.cycleOf(segment)) };
}

/** Without a `focus`, a wave that is followed stays so, at its nearest issue of the instruction. */
function choose(index, focus = null) {
  const before = followedWave() && selection.focus;
  selection.index = index;
  selection.issues = new Map(waveLanes().map((lane) => [lane, issuesIn(lane, index)]));
  selection.focus = focus ?? (before && cheapestIssue((issue) => Math.abs(cycleOf(issue) - cycleOf(before))));
  if (index >= 0) scrollToLine(index); else listingList.draw();
  scrollToSource(index);
  showSelection();
}

function chooseSegment({ lane, segment }) {
  choose(lane.instructions[segment], lane.paints[segment] === NOTHING ? null : { lane, segment: lane.issueAround(segment)[1] });
}

function showSelection() {
  const { index, issues, focus } = selection, line = report.listing[index];
  const marked = [...issues.values()].some(({ segments }) => segments.length);
  for (const id of ["previous", "next", "worst"]) byId(id).disabled = !marked;
  Object.assign(byId("follow"), { disabled: !focus, checked: byId("follow").checked && Boolean(focus) });
  const parts = [
    focus && `${data.second ? `${letterOf(focus.lane.track)}, ` : ""}wave ${waveOf(focus).number}, cycle ${whole(cycleOf(focus))}`,
    line && `${hex(line.pc)}${line.label ? ` ${line.label}` : ""}: ${whole(line.hits)} ${line.hits === 1 ? "hit" : "hits"}${line.hits ? `, ${(line.cycles / line.hits).toFixed(1)} cycles each${data.second ? " in A" : ""}` : ""}`,
  ];
  byId("selection").title = byId("selection").textContent = parts.filter(Boolean).join("; ");
  redraw();
}

/** Those of the chosen instruction: in the followed wave, or else in the capture that the focus is in. */
function* markedIssues() {
  const wave = followedWave(), track = selection.focus?.lane.track ?? tracks[0];
  for (const [lane, { segments }] of selection.issues) {
    if (wave ? lane !== wave.lane : lane.track !== track) continue;
    for (const segment of segments) if (!wave || (segment >= wave.first && segment < wave.stop)) yield { lane, segment };
  }
}

function cheapestIssue(cost) {
  let best = null;
  for (const issue of markedIssues()) if (!best || cost(issue) < cost(best)) best = issue;
  return best;
}

/** Bring an issue into view, at this many cycles. By default the view moves and zooms no more than it must. */
function goToIssue(issue, length = null) {
  if (!issue) return;
  const { lane, segment } = issue, cycle = cycleOf(issue), start = lane.stallStart(segment), current = view.to - view.from;
  length ??= ((cycle + 1 - start) / current) * plotWidth() >= LEGIBLE ? current : Math.min(current, CLOSE_UP);
  if (length !== current || cycle < view.from || cycle + 1 > view.to) showSpan(cycle - length / 2, cycle + length / 2);
  showPane(byId("timeline"), true);
  const { top, height } = [...lanesWithPlaces()].find((place) => place.lane === lane);
  lanesScroll.scrollTop = clamp(lanesScroll.scrollTop, top + 2 * height - lanesScroll.clientHeight, top - height);
  selection.focus = issue;
  showSelection();
}

function stepToIssue(direction) {
  const { focus } = selection, edge = direction > 0 ? view.from : view.to;
  const isAhead = (issue) => (focus ? direction * inOrder(issue, focus) > 0 : direction * (cycleOf(issue) - edge) >= 0);
  let nearest = null;
  for (const issue of markedIssues()) if (isAhead(issue) && (!nearest || direction * inOrder(issue, nearest) < 0)) nearest = issue;
  goToIssue(nearest);
}

function goToLongestStall() {
  const stallOf = (issue) => cycleOf(issue) - issue.lane.stallStart(issue.segment), longest = cheapestIssue((issue) => -stallOf(issue));
  if (longest) goToIssue(longest, Math.max(3 * stallOf(longest), 60));
}

function stepAlongWave(direction) {
  if (!selection.focus) return;
  const { lane, first, stop } = waveOf(selection.focus);
  let segment = selection.focus.segment + direction;
  while (segment >= first && segment < stop && !lane.isIssue(segment)) segment += direction;
  if (segment < first || segment >= stop) return;
  choose(lane.instructions[segment], { lane, segment });
  goToIssue({ lane, segment });
}

/** How many issues of its wave come before the one that a segment belongs to. */
function ordinalOf({ lane, segment }) {
  let count = 0;
  for (let at = lane.waveOf(segment).first; at < segment; at++) count += lane.isIssue(at);
  return count;
}

function nthIssue(wave, ordinal) {
  for (let segment = wave?.first, left = ordinal; wave && segment < wave.stop; segment++) {
    if (wave.lane.isIssue(segment) && left-- === 0) return { lane: wave.lane, segment };
  }
  return null;
}

function counterpartOf({ lane, number }) {
  const pairs = data.second?.counterparts;
  return pairs && (lane.track === tracks[0] ? findWave(tracks[1], pairs[number]) : findWave(tracks[0], pairs.indexOf(number)));
}

/** In the other capture, if its wave took the same path so far. */
function sameIssueInOther(issue) {
  const other = nthIssue(counterpartOf(waveOf(issue)), ordinalOf(issue));
  return other?.lane.instructions[other.segment] === issue.lane.instructions[issue.segment] ? other : null;
}

/** "A3.120" is issue 120 of wave 3 of capture A. */
const nameOfFocus = ({ focus } = selection) => focus && `${letterOf(focus.lane.track)}${waveOf(focus).number}.${ordinalOf(focus)}`;

function issueNamed(name) {
  const [, letter, wave, ordinal] = name?.match(/^([AB])(\d+)\.(\d+)$/) ?? [];
  return letter ? nthIssue(findWave(tracks["AB".indexOf(letter)], Number(wave)), Number(ordinal)) : null;
}
