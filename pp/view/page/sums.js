// Sums a packet's counts, and says whether two sums differ by more than chance.
"use strict";

/**
 * @typedef {{profile: Profile, buckets: Buckets, span: Span, whos?: boolean[],
 *   ids?: ArrayLike<number | boolean>}} Side
 *   The buckets of one selection. `whos` and `ids` say which count, if not all do.
 * @typedef {{now: Side, base: Side | null}} View
 * @typedef {{samples: Float64Array, weights: Float64Array, weight: number, count: number,
 *   seconds: number, unit: number}} Sums
 */

/** A page shows thousands of changes at once, so each must be far beyond the noise. */
const DEVIATIONS = 4;

/**
 * Sums the buckets by `key`, which returns an index below `size`.
 * @param {Side} side @param {number} size @param {(id: number, who: number) => number} key
 * @returns {Sums}
 */
function sum({ profile, buckets, span, whos, ids }, size, key) {
  const samples = new Float64Array(size), weights = new Float64Array(size);
  let weight = 0, count = 0, seconds = 0;

  for (let m = span[0]; m <= span[1]; m++) seconds += profile.moments[m][2];
  for (let i = buckets.starts[span[0]]; i < buckets.starts[span[1] + 1]; i++) {
    if ((whos && !whos[buckets.whos[i]]) || (ids && !ids[buckets.ids[i]])) continue;
    const at = key(buckets.ids[i], buckets.whos[i]);
    samples[at] += buckets.samples[i];
    weights[at] += buckets.weights[i];
    count += buckets.samples[i];
    weight += buckets.weights[i];
  }
  return { samples, weights, weight, count, seconds, unit: profile.unit };
}

/**
 * @param {View} view @param {number} size @param {(id: number, who: number) => number} key
 * @returns {[Sums, Sums | null]}
 */
function sumBoth({ now, base }, size, key) {
  return [sum(now, size, key), base && sum(base, size, key)];
}

/**
 * Returns cores, waiting threads, or events a second.
 * @param {number} weight @param {Sums} sums
 */
function rateOf(weight, { unit, seconds }) {
  return seconds ? weight * unit / seconds : 0;
}

/**
 * Returns the change of a rate, or 0 if sampling alone could explain it.
 * @param {number} now @param {number} before @param {Sums} sums @param {Sums} base
 */
function changeOfRate(now, before, sums, base) {
  if (!sums.seconds || !base.seconds) return 0;
  const change = rateOf(now, sums) - rateOf(before, base);
  const ofASample = (sums.weight * sums.unit + base.weight * base.unit) / (sums.count + base.count);
  const noise = Math.sqrt((now * sums.unit + before * base.unit) * ofASample / (sums.seconds * base.seconds));
  return Math.abs(change) > DEVIATIONS * noise ? change : 0;
}

/**
 * Returns the change of a share in percentage points, or 0 if sampling alone could explain it.
 * @param {number} now @param {number} before @param {Sums} sums @param {Sums} base
 */
function changeOfShare(now, before, sums, base) {
  const change = now / (sums.weight || 1) - before / (base.weight || 1);
  if (!sums.weight || !base.weight) return changeOfRate(now, before, sums, base) && 100 * change;
  const pooled = Math.min((now + before) / (sums.weight + base.weight), 1);
  const noise = Math.sqrt(pooled * (1 - pooled) * (1 / sums.count + 1 / base.count));
  return Math.abs(change) > DEVIATIONS * noise + 1e-9 ? 100 * change : 0;
}

/** @param {State} state */
function measureOfChange(state) {
  return state.measure === "share" ? changeOfShare : changeOfRate;
}

/**
 * Returns, for each node, whether the stack that ends there lies in the zoomed frame.
 * @param {Profile} profile @param {State} state
 */
function stacksInZoom({ parents, callees, functions }, state) {
  const path = state.zoom?.split("\n") ?? [];
  const matched = new Int32Array(parents.length); // how many frames of the path, or -1
  const fits = (/** @type {number} */ node, /** @type {number} */ at) => functions[callees[node]].frame === path[at];

  for (let node = 1; node < parents.length; node++) {
    const outer = matched[parents[node]];
    if (state.invert)
      for (let at = node; at && fits(at, matched[node]); at = parents[at]) matched[node]++;
    else
      matched[node] = outer < 0 || outer === path.length ? outer : fits(node, outer) ? outer + 1 : -1;
  }
  return matched.map(count => +(count === path.length));
}

/**
 * Narrows a side that has stacks to the zoomed frame.
 * @param {Side} side @param {State} state @returns {Side}
 */
function zoomed(side, state) {
  const { ids } = side;
  return state.zoom ? { ...side, ids: stacksInZoom(side.profile, state).map((is, node) => is && +(!ids || ids[node])) } : side;
}

/**
 * Returns the function that a bucket's id stands for.
 * @param {Side} side
 */
function calleeOf({ profile, buckets }) {
  return (/** @type {number} */ id) => buckets === profile.stacks ? profile.callees[id] : id;
}

/** @param {ProfiledEvent} event */
function rateName({ measure }) {
  return { cpu: "cores", time: "threads", count: "per second" }[measure];
}
