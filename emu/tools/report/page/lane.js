// One capture's part of a row of the timeline.

const CHECKPOINT = 32;

/** Strips of segments, end to end in time. Running totals make any stretch's mix of paints quick to find exactly. */
class Lane {
  constructor(track, strips) {
    const size = strips.reduce((sum, strip) => sum + strip.count + 1, 1);
    const starts = new Float64Array(size), paints = new Uint8Array(size), instructions = new Int32Array(size).fill(-1);
    let count = 1;
    this.waves = strips.map((strip, number) => {
      const limit = strips[number + 1]?.start ?? Infinity, first = count;
      let time = strip.start;
      for (let at = strip.first; at < strip.first + strip.count && time < limit; at++, count++) {
        starts[count] = time;
        paints[count] = track.paints[at];
        instructions[count] = track.instructions[at];
        time += track.lengths[at];
      }
      starts[count++] = Math.min(time, limit);
      return { lane: this, number: strip.wave, first, stop: count - 1 };
    });
    Object.assign(this, { track, paints, instructions, starts: starts.subarray(0, count) });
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

  waveOf(segment) { return this.waves.findLast(({ first }) => first <= segment); }

  /** Whether a segment stands for an issue. A wave's end has none of its own, so there its last stall does. */
  isIssue(segment) {
    const paint = this.paints[segment];
    return paint !== NOTHING && (!palette[paint].stall || this.paints[segment + 1] === NOTHING);
  }

  /** The cycle of the issue that `segment` stands for. */
  cycleOf(segment) { return this.starts[segment + palette[this.paints[segment]].stall]; }
  stallStart(segment) { return this.starts[this.issueAround(segment)[0]]; }

  /** The segments of the stall that `segment` is in or ends, and of the issue after it: [first, last]. */
  issueAround(segment) {
    const stalled = (at) => palette[this.paints[at]]?.stall;
    let first = segment, last = segment;
    while (stalled(first - 1)) first--;
    while (stalled(last) && this.paints[last + 1] !== NOTHING) last++;
    return [first, last];
  }
}
