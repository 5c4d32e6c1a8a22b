// The zoomable timeline: a row for each unit and each wave slot. A second capture takes the lower half of each row.

const GUTTER = 84, MARGIN = 12, RULER = 20, OVERVIEW = 26, HEADING = 17, FEWEST_CYCLES = 12;
const LEGIBLE = 6; // pixels, for a frame round an issue
const lanesCanvas = byId("lanes"), overviewCanvas = byId("overview"), lanesScroll = byId("lanes-scroll");
const view = { from: 0, to: 1, total: 1, rows: [], cursor: null, dirty: false };

const plotWidth = () => Math.max(lanesScroll.clientWidth - GUTTER - MARGIN, 1);
const timeAt = (x) => view.from + ((x - GUTTER) / plotWidth()) * (view.to - view.from);
const xOf = (time) => GUTTER + ((time - view.from) / (view.to - view.from)) * plotWidth();
const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function buildRows() {
  const aligned = byId("align").checked;
  // Moving B's waves beside A's leaves B's units without a place in time.
  const beside = new Map(tracks[0].strips.map((strip) => [data.second?.counterparts[strip.wave], strip]));
  const moved = (strips) => strips.filter((strip) => strip.wave !== null).map((strip) => {
    const { engine, row, start } = beside.get(strip.wave) ?? strip;
    return { ...strip, engine, row, start };
  });
  const placed = tracks.map(({ strips }, number) => (aligned && number ? moved(strips) : strips));
  const keys = new Map(placed.flat().map(({ engine, row }) => [`${engine} ${row}`, { engine, row }]));
  view.rows = [...keys.values()].sort((a, b) => a.engine - b.engine || a.row - b.row).map(({ engine, row }) => {
    const own = (strips) => strips.filter((each) => each.engine === engine && each.row === row).sort((a, b) => a.start - b.start);
    return { engine, ...data.rows[row], lanes: tracks.map((track, number) => new Lane(track, own(placed[number]))) };
  });
  view.rows.flatMap((row) => row.lanes).forEach((lane, rank) => { lane.rank = rank; });
  const ends = view.rows.flatMap((row) => row.lanes.map((lane) => lane.starts.at(-1)));
  view.total = Math.max(report.cycles, FEWEST_CYCLES, ...ends);
}

function showSpan(from, to) {
  const length = clamp(to - from, FEWEST_CYCLES, view.total);
  view.from = clamp((from + to - length) / 2, 0, view.total - length);
  view.to = view.from + length;
  redraw();
}

function zoom(factor, about = (view.from + view.to) / 2) {
  const limited = clamp(factor, FEWEST_CYCLES / (view.to - view.from), view.total / (view.to - view.from));
  showSpan(about - (about - view.from) * limited, about + (view.to - about) * limited);
}

function redraw() {
  if (view.dirty) return;
  view.dirty = true;
  requestAnimationFrame(() => {
    view.dirty = false;
    drawLanes();
    drawOverview();
    byId("span").textContent = `cycles ${whole(view.from)} to ${whole(view.to)} of ${whole(view.total)}`;
    rememberView();
  });
}

function prepare(canvas, height) {
  const width = lanesScroll.clientWidth, scale = devicePixelRatio;
  const size = { width: Math.round(width * scale), height: Math.round(height * scale) };
  if (canvas.width !== size.width || canvas.height !== size.height) Object.assign(canvas, size);
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.setTransform(scale, 0, 0, scale, 0, 0);
  context.clearRect(0, 0, width, height);
  return Object.assign(context, { font: "11px system-ui, sans-serif", textBaseline: "middle", textAlign: "left" });
}

/** Give each row its `top` and `height`, so that all fit in `room` if they can. Returns the whole height. */
function layOut(room = lanesScroll.clientHeight) {
  const headings = new Set(view.rows.map((row) => row.engine)).size * HEADING;
  const height = clamp(Math.floor((room - headings) / view.rows.length), 11 + 9 * (tracks.length - 1), 14 + 12 * tracks.length);
  let top = 0;
  view.rows.forEach((row, number) => {
    row.first = row.engine !== view.rows[number - 1]?.engine;
    Object.assign(row, { top: top + row.first * HEADING, height });
    top = row.top + height;
  });
  return top;
}

const waveLanes = () => view.rows.filter((row) => row.wave).flatMap((row) => row.lanes);
const findWave = (track, number) => waveLanes().flatMap((lane) => (lane.track === track ? lane.waves : [])).find((wave) => wave.number === number);

function* lanesWithPlaces() {
  for (const row of view.rows) {
    const pitch = Math.floor((row.height - tracks.length) / tracks.length);
    for (const [number, lane] of row.lanes.entries()) yield { row, lane, top: row.top + 1 + number * pitch, height: pitch - 1 };
  }
}

const stacks = document.createElement("canvas");
let stacksImage = new ImageData(1, 1);

/** Each column of pixels is a stack of the paints in its stretch of time, so that nothing is lost by zooming out. */
function paintStacks(visible, width, height) {
  if (stacks.width !== width || stacks.height !== height) stacksImage = new ImageData(width, height);
  const pixels = new Uint32Array(stacksImage.data.buffer).fill(0);
  for (const place of visible) paintLane(pixels, width, place);
  Object.assign(stacks, { width, height }).getContext("2d").putImageData(stacksImage, 0, 0);
  return stacks;
}

function paintLane(pixels, width, { lane, top, height }) {
  const { starts, paints } = lane, { from } = view, step = (view.to - from) / width, bottom = (top + height - 1) * width;
  const mix = new Float64Array(palette.length);
  for (let x = 0, segment = lane.segmentAt(from); x < width; x++) {
    const left = from + x * step, right = step > 1 ? left + step : left; // a cycle wider than a pixel keeps sharp edges
    while (segment + 1 < starts.length && starts[segment + 1] <= left) segment++;
    if (segment + 1 === starts.length || starts[segment + 1] >= right) {
      for (let y = 0, pixel = pixelOf[paints[segment]]; y < height; y++) pixels[bottom - y * width + x] = pixel;
      continue;
    }
    segment = lane.mixBetween(left, right, mix, segment);
    for (let paint = 1, filled = -0.5, y = 0; paint < mix.length; paint++) {
      for (filled += (mix[paint] / step) * height; y < filled; y++) pixels[bottom - y * width + x] = pixelOf[paint];
    }
  }
}

function drawLanes() {
  const height = Math.max(layOut(), 1), context = prepare(lanesCanvas, height), width = plotWidth();
  const [paper, panel, line, quiet, ink] = ["paper", "panel", "line", "quiet", "ink"].map(themed);
  for (const row of view.rows) {
    context.fillStyle = quiet;
    context.font = `${Math.min(row.height - 1, 11)}px system-ui, sans-serif`;
    context.fillText(row.label, MARGIN, row.top + row.height / 2 + 0.5);
    context.fillStyle = ink;
    context.font = "600 11px system-ui, sans-serif";
    if (row.first) context.fillText(`Shader engine ${row.engine}`, MARGIN, row.top - HEADING / 2 + 1);
  }
  const { scrollTop, clientHeight } = lanesScroll;
  const visible = [...lanesWithPlaces()].filter((each) => each.top + each.height > scrollTop && each.top < scrollTop + clientHeight);
  Object.assign(context, { font: "9px system-ui, sans-serif", textAlign: "right" });
  for (const place of visible) {
    context.fillStyle = panel;
    context.fillRect(GUTTER, place.top, width, place.height);
    context.fillStyle = quiet;
    if (data.second) context.fillText(letterOf(place.lane.track), GUTTER - 4, place.top + place.height / 2 + 0.5);
  }
  Object.assign(context, { textAlign: "left", fillStyle: line });
  for (const time of ticks()) context.fillRect(Math.round(xOf(time)), HEADING, 1, height);
  context.imageSmoothingEnabled = false;
  context.drawImage(paintStacks(visible, width, height), GUTTER, 0);
  context.save();
  context.beginPath();
  context.rect(GUTTER, 0, width, height);
  context.clip();
  for (const place of visible) {
    if (place.row.wave) drawDetail(context, place, panel);
    drawMarks(context, place, ink);
    if (followedWave()) dimOtherWaves(context, place, paper);
  }
  context.fillStyle = themed("accent");
  if (view.cursor !== null) context.fillRect(Math.round(xOf(view.cursor)) - 1, 0, 2, height);
  context.restore();
}

/** Once there is room: a line between issues, and the names of instructions and causes. */
function drawDetail(context, { lane, top, height }, separator) {
  const first = lane.segmentAt(view.from), last = lane.segmentAt(view.to);
  if (last - first > plotWidth() / 2) return;
  context.font = "10px system-ui, sans-serif";
  for (let at = first; at <= last; at++) {
    const paint = palette[lane.paints[at]];
    if (lane.paints[at] === NOTHING) continue;
    const left = Math.max(xOf(lane.starts[at]), GUTTER), room = xOf(Math.min(lane.starts[at + 1], view.to)) - left;
    if (!paint.stall && (room < 1 || room > 4)) {
      context.fillStyle = room < 1 ? paint.shade : separator;
      context.fillRect(Math.ceil(left + room) - 1, top, 1, height);
    }
    if (room < 26 || height < 9 || (paint.stall && room < 6 * paint.label.length)) continue;
    const text = paint.stall ? paint.label : (report.listing[lane.instructions[at]]?.text.split(" ")[0] ?? paint.label);
    context.fillStyle = paint.stall && !darkScheme.matches ? "#2a2f36" : "#fff";
    context.fillText(text.slice(0, Math.floor((room - 4) / 5.6)), left + 3, top + height / 2 + 0.5);
  }
}

/** The chosen instruction: a frame around each issue and its stall or, where those are too small, a notch. */
function drawMarks(context, { lane, top, height }, colour) {
  const { segments, cycles } = selection.issues.get(lane) ?? { cycles: [] }, cycle = plotWidth() / (view.to - view.from);
  const first = lastAtMost(cycles, view.from - 1) + 1, last = Math.min(lastAtMost(cycles, view.to) + 1, cycles.length - 1);
  const mark = (segment, focused) => {
    const right = Math.min(Math.round(xOf(lane.starts[segment + 1])), GUTTER + plotWidth() + 9);
    const left = Math.max(Math.round(xOf(lane.stallStart(segment))), 0);
    context.lineWidth = focused ? 3 : 1;
    if (focused ? right > left - 1 : right - left >= LEGIBLE && last - first < 60) context.strokeRect(left + 0.5, top + 0.5, right - left - 1, height - 1);
    else context.fillRect(right - 1, top, 1, Math.max(height / 3, 3));
  };
  context.fillStyle = context.strokeStyle = colour;
  for (let at = first; at <= last; at = Math.max(lastAtMost(cycles, cycles[at] + 3 / cycle), at) + 1) mark(segments[at], false);
  if (selection.focus?.lane === lane) mark(selection.focus.segment, true);
}

function dimOtherWaves(context, { row, lane, top, height }, colour) {
  if (!row.wave) return;
  const followed = followedWave(), own = [followed, counterpartOf(followed)].find((wave) => wave?.lane === lane);
  const [left, right] = own ? [own.first, own.stop].map((segment) => clamp(xOf(lane.starts[segment]), 0, lanesCanvas.width)) : [0, 0];
  Object.assign(context, { fillStyle: colour, globalAlpha: 0.7 });
  context.fillRect(0, top, left, height);
  context.fillRect(right, top, lanesCanvas.width, height);
  context.globalAlpha = 1;
}

function* ticks() {
  const rough = ((view.to - view.from) * 90) / plotWidth(), decade = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
  const step = decade * [1, 2, 5, 10].find((factor) => decade * factor >= rough);
  for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step) yield time;
}

function drawOverview() {
  const context = prepare(overviewCanvas, OVERVIEW + RULER), width = plotWidth();
  const peak = Math.max(...data.resident, 1), xAt = (time) => GUTTER + (time / view.total) * width;
  context.fillStyle = themed("quiet");
  context.fillText("all waves", MARGIN, OVERVIEW / 2);
  context.textAlign = "center";
  for (const time of ticks()) context.fillText(whole(time), Math.min(xOf(time), GUTTER + width - 14), OVERVIEW + RULER / 2 + 2);
  context.globalAlpha = 0.35;
  context.beginPath();
  context.moveTo(GUTTER, OVERVIEW);
  data.resident.forEach((count, at) => {
    context.lineTo(xAt(((at + 0.5) / data.resident.length) * report.cycles), OVERVIEW - (count / peak) * (OVERVIEW - 3));
  });
  context.lineTo(xAt(report.cycles), OVERVIEW);
  context.fill();
  context.fillStyle = context.strokeStyle = themed("accent");
  const box = [xAt(view.from), 0.5, Math.max(xAt(view.to) - xAt(view.from), 2), OVERVIEW - 1];
  context.globalAlpha = 0.1;
  context.fillRect(...box);
  context.globalAlpha = context.lineWidth = 1;
  context.strokeRect(...box);
}
