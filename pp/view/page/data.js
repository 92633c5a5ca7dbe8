// Reads and sums the profile that the page embeds. pp/view/data.c writes that profile.
"use strict";

/**
 * @typedef {{kind: string, since: number, until: number, text: string}} Happening
 * @typedef {{file: string, caveat: string, lines: [number, string][]}} SourceFile
 * @typedef {[string, string | null, boolean, ...number[]]} Spot
 *   An address, its instruction, whether a gap comes before it, then pairs of a file and a line,
 *   from the innermost inlined function out.
 * @typedef {{function: number, build: string, first: number, no_lines: string | null,
 *   no_code: string | null, spots: Spot[], files: SourceFile[]}} Listing
 * @typedef {{header: string, event: string, measures_cpu: boolean, unit: number, notes: string[],
 *   moments: [number, number, number, number][], happenings: Happening[],
 *   whos: [string, string][], images: [string, string][], functions: [string, number][],
 *   listings: Listing[]}} Facts
 *   `moments` lists the time steps, each with its start, end, covered seconds and offset from UTC.
 *   A who is an application and a cgroup. An image is a path and a kind. A function is a name and
 *   an image. A weight of 1 stands for `unit` CPU seconds, or `unit` events.
 * @typedef {{starts: Uint32Array, whos: Uint32Array, ids: Uint32Array, samples: Float64Array,
 *   weights: Float64Array}} Buckets
 *   The buckets of time step M lie from starts[M] to starts[M + 1].
 * @typedef {Facts & {parents: Uint32Array, callees: Uint32Array, flat: Buckets, stacks: Buckets,
 *   spots: Buckets}} Profile
 *   Node 0 is the root of all stacks, and callees[N] is the function of node N.
 * @typedef {{samples: Float64Array, weights: Float64Array, weight: number, count: number,
 *   seconds: number}} Sums
 * @typedef {[number, number]} Span The first and the last time step.
 */

const WEIGHT_STEPS = 16;

/** @param {() => number} next @param {number} moments @returns {Buckets} */
function readBuckets(next, moments) {
  const count = next();
  const starts = new Uint32Array(moments + 1);
  const whos = new Uint32Array(count), ids = new Uint32Array(count);
  const samples = new Float64Array(count), weights = new Float64Array(count);
  const signed = () => { const n = next(); return n % 2 ? -(n + 1) / 2 : n / 2; };

  for (let m = 0; m < moments; m++) starts[m + 1] = starts[m] + next();
  for (let i = 0, who = 0; i < count; i++) whos[i] = who += signed();
  for (let i = 0, id = 0; i < count; i++) ids[i] = id += signed();
  for (let i = 0; i < count; i++) samples[i] = next();
  for (let i = 0; i < count; i++) weights[i] = samples[i] + signed() / WEIGHT_STEPS;
  return { starts, whos, ids, samples, weights };
}

/** @param {string} base64 @returns {Promise<Profile>} */
async function readProfile(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const inflater = new (Reflect.get(window, "DecompressionStream"))("gzip");
  const stream = new Blob([packed]).stream().pipeThrough(inflater);
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let at = bytes.indexOf(0);
  /** @type {Facts} */
  const facts = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at++)));
  const next = () => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[at++];
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  };
  const parents = new Uint32Array(next()), callees = new Uint32Array(parents.length);

  for (let i = 0; i < parents.length; i++) parents[i] = i - next();
  for (let i = 0; i < parents.length; i++) callees[i] = next();
  const [flat, stacks, spots] = [0, 1, 2].map(() => readBuckets(next, facts.moments.length));
  return { ...facts, parents, callees, flat, stacks, spots };
}

/**
 * Sums the buckets of a span by `key`, which returns an index below `size`.
 * @param {View} view @param {Buckets} buckets @param {Span} span @param {number} size
 * @param {(id: number, who: number) => number} key @returns {Sums}
 */
function sumBuckets(view, buckets, span, size, key) {
  const samples = new Float64Array(size), weights = new Float64Array(size);
  let weight = 0, count = 0, seconds = 0;

  for (let m = span[0]; m <= span[1]; m++) seconds += view.profile.moments[m][2];
  for (let i = buckets.starts[span[0]]; i < buckets.starts[span[1] + 1]; i++) {
    if (!view.admits[buckets.whos[i]]) continue;
    const at = key(buckets.ids[i], buckets.whos[i]);
    samples[at] += buckets.samples[i];
    weights[at] += buckets.weights[i];
    count += buckets.samples[i];
    weight += buckets.weights[i];
  }
  return { samples, weights, weight, count, seconds };
}

/**
 * Returns the change of a share in percentage points, or 0 if sampling alone could explain it.
 * @param {number} now @param {number} before @param {Sums} sums @param {Sums} base
 */
function changeOfShare(now, before, sums, base) {
  if (!sums.weight || !base.weight) return 0;
  const change = now / sums.weight - before / base.weight;
  const pooled = Math.min((now + before) / (sums.weight + base.weight), 1);
  const noise = Math.sqrt(pooled * (1 - pooled) * (1 / sums.count + 1 / base.count));
  return Math.abs(change) > 3 * noise + 1e-9 ? 100 * change : 0;
}
