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

const channelsOf = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

// On a dark page too, stalls must recede and issues stand out.
for (const paint of darkScheme.matches ? palette : []) {
  const shade = (value) => Math.round(paint.stall ? 0.62 * value - 12 : 0.8 * value + 51);
  paint.colour = `#${channelsOf(paint.colour).map((value) => shade(value).toString(16).padStart(2, "0")).join("")}`;
}

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter((child) => child !== null));
  return node;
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

const CHECKPOINT = 32;

/** Strips of segments, end to end in time. Running totals make any stretch's mix of paints quick to find exactly. */
class Lane {
  constructor(track, strips) {
    const size = strips.reduce((sum, strip) => sum + strip.count + 1, 1);
    const starts = new Float64Array(size), paints = new Uint8Array(size), instructions = new Int32Array(size).fill(-1);
    let count = 1;
    strips.forEach((strip, number) => {
      const limit = strips[number + 1]?.start ?? Infinity;
      let time = strip.start;
      for (let at = strip.first; at < strip.first + strip.count && time < limit; at++, count++) {
        starts[count] = time;
        paints[count] = track.paints[at];
        instructions[count] = track.instructions[at];
        time += track.lengths[at];
      }
      starts[count++] = Math.min(time, limit);
    });
    Object.assign(this, { track, strips, paints, instructions, starts: starts.subarray(0, count) });
    this.checkpoints = new Float64Array(Math.ceil(count / CHECKPOINT) * palette.length);
    const totals = new Float64Array(palette.length);
    for (let at = 0; at < count; at++) {
      if (at % CHECKPOINT === 0) this.checkpoints.set(totals, (at / CHECKPOINT) * palette.length);
      if (at + 1 < count) totals[paints[at]] += starts[at + 1] - starts[at];
    }
  }

  segmentAt(time) { return Math.max(lastAtMost(this.starts, time), 0); }
  lengthOf(segment) { return (this.starts[segment + 1] ?? Infinity) - this.starts[segment]; }

  /** Fill `mix` with the cycles of each paint from `left`, which is in segment `first`, to `right`. Gives its segment. */
  mixBetween(left, right, mix, first = this.segmentAt(left)) {
    const { starts, paints, checkpoints } = this, last = this.segmentAt(right), size = mix.length;
    const low = Math.ceil(first / CHECKPOINT), high = Math.floor(last / CHECKPOINT), skips = high > low;
    for (let paint = 0; paint < size; paint++) {
      mix[paint] = skips ? checkpoints[high * size + paint] - checkpoints[low * size + paint] : 0;
    }
    for (let at = first; at < last; at++) {
      if (skips && at === low * CHECKPOINT) at = high * CHECKPOINT - 1;
      else mix[paints[at]] += starts[at + 1] - starts[at];
    }
    mix[paints[first]] -= left - starts[first];
    mix[paints[last]] += right - starts[last];
    return last;
  }

  /** When the stall before the issue at `time` began. */
  stallStart(time) { return this.starts[this.issueAround(this.segmentAt(time))[0]]; }

  /** The segments of the stall that `segment` is in or ends, and of the issue after it: [first, last]. */
  issueAround(segment) {
    const stalled = (at) => palette[this.paints[at]]?.stall;
    let first = segment, last = segment;
    while (stalled(first - 1)) first--;
    while (stalled(last) && this.paints[last + 1] !== NOTHING) last++;
    return [first, last];
  }
}

const tracks = await Promise.all(data.tracks.map(async (track) => ({
  ...track,
  lengths: await unpack(track.lengths, Uint32Array),
  paints: await unpack(track.paints, Uint8Array),
  instructions: await unpack(track.instructions, Int32Array),
})));
