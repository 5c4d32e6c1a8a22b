// The page's data, and small helpers for the scripts that follow. Text reaches the page only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const { report, palette } = data;
const byId = (id) => document.getElementById(id);
const whole = (number) => Math.round(number).toLocaleString("en-US");
const percent = (share) => (share === null ? "-" : `${(100 * share).toFixed(1)}%`);
const cyclesText = (count) => `${whole(count)} ${Math.round(count) === 1 ? "cycle" : "cycles"}`;
const hex = (address) => `0x${address.toString(16).padStart(4, "0")}`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const indexOfPc = new Map(report.listing.map((line, index) => [line.pc, index]));
const paintOf = new Map(palette.map((paint) => [paint.label, paint]));
const NOTHING = 0; // the palette's entry for an empty slot or an idle unit
const signed = (value) => (value ? `${value > 0 ? "+" : "\u2212"}${whole(Math.abs(value))}` : "");
const on = (target, type, handler) => target.addEventListener(type, handler, { passive: false });
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** Elements take a paint's `colour`, which follows the theme by itself. Canvases take its `shade` and `pixel`. */
function applyTheme() {
  palette.forEach((paint, number) => {
    paint.shade = darkScheme.matches ? paint.dark : paint.light;
    paint.colour = `var(--paint-${number})`;
    document.body.style.setProperty(`--paint-${number}`, paint.shade);
    const channels = [1, 3, 5].map((at) => parseInt(paint.shade.slice(at, at + 2), 16));
    pixelOf[number] = number === NOTHING ? 0 : new Uint32Array(Uint8Array.of(...channels, 255).buffer)[0];
  });
}
const pixelOf = new Uint32Array(palette.length);
applyTheme();

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter((child) => child !== null));
  return node;
}

function button(className, action, ...children) {
  return Object.assign(element("button", className, ...children), { onclick: action });
}

function swatch(colour) {
  const node = element("span", "swatch");
  node.style.background = colour;
  return node;
}

/** A bar of [share, colour] parts. */
function bar(parts) {
  return element("div", "bar", ...parts.map(([share, colour]) => {
    const part = element("span", "");
    Object.assign(part.style, { width: `${100 * share}%`, background: colour });
    return part;
  }));
}

async function unpack(text, Type) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Type(await new Response(stream).arrayBuffer());
}

/** The last index whose value is at most `value`, or -1. */
function lastAtMost(sorted, value) {
  let low = 0, high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] <= value) low = middle + 1; else high = middle;
  }
  return low - 1;
}

const tracks = await Promise.all(data.tracks.map(async (track) => ({
  ...track,
  lengths: await unpack(track.lengths, Uint32Array),
  paints: await unpack(track.paints, Uint8Array),
  instructions: await unpack(track.instructions, Int32Array),
})));
const letterOf = (track) => "AB"[tracks.indexOf(track)];
