// Reads a packet: what `view` embeds, or an answer of the server. pp/view/data.c writes it.
"use strict";

/**
 * @typedef {{kind: string, since: number, until: number, text: string}} Happening
 * @typedef {{file: string, caveat: string | null, lines: [number, string][]}} SourceFile
 * @typedef {[string, string | null, boolean, ...number[]]} Spot
 *   An address, its instruction, whether a gap comes before it, then pairs of a file and a line,
 *   from the innermost inlined function out.
 * @typedef {{function: number, build: string, first: number, no_lines: string | null,
 *   no_code: string | null, spots: Spot[], files: SourceFile[]}} Listing
 * @typedef {[number, number, number]} Moment A time step's start, end and covered seconds.
 * @typedef {[number, number]} Span The first and the last time step.
 * @typedef {Record<"app" | "cgroup" | "unit" | "thread" | "host", string>} Who
 * @typedef {{name: string, measure: "cpu" | "time" | "count"}} ProfiledEvent
 * @typedef {{since: number, rows: number, size: number, cells?: number[], held?: Times}} Heat
 *   A server counts its `cells`. A file has the samples of the times that are `held`, in `timed`.
 * @typedef {{header: string, database: string, frames: string, since: number, until: number,
 *   zone: [number, number][], events: ProfiledEvent[], unit: number, notes: string[],
 *   moments: Moment[], whos: Who[], images: {path: string, kind: string, no_names: string | null}[],
 *   happenings?: Happening[], listings?: Listing[], options?: string[], code_starts?: number[],
 *   heat?: Heat, has_timeline?: boolean, runs?: number, has_daemon_history?: boolean,
 *   merged_keys?: Key[], incidents?: Incident[]}} Facts
 *   `zone` lists from when each offset from UTC applies. A weight of 1 stands for `unit` seconds,
 *   or `unit` events. The spots are counted together from each of `code_starts` to the next.
 * @typedef {{name: string, image: number, isUnnamed: boolean, label: string, frame: string,
 *   place: string}} Callee
 *   `frame` names a function in a zoom. `place` is its script or its image's base name.
 * @typedef {{starts: Uint32Array, whos: Uint32Array, ids: Uint32Array, samples: Float64Array,
 *   weights: Float64Array}} Buckets
 *   The buckets of time step M lie from starts[M] to starts[M + 1].
 * @typedef {Facts & {functions: Callee[], parents: Uint32Array, callees: Uint32Array, flat: Buckets,
 *   stacks: Buckets, spots: Buckets, timed: Buckets, siteSpots: Uint32Array,
 *   siteNodes: Uint32Array}} Profile
 *   Node 0 is the root of all stacks, and callees[N] is the function of node N. The ids of `spots`
 *   are sites: a spot, and the node of its stack if that is known.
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

/**
 * A function's label has its script if another script has a function of that name.
 * @param {Facts} facts @param {[string, number, string, boolean][]} listed @returns {Callee[]}
 */
function nameFunctions({ images }, listed) {
  /** @type {Map<string, Set<string>>} */
  const scripts = new Map();
  for (const [name, , script] of listed) if (script) scripts.set(name, (scripts.get(name) ?? new Set()).add(script));
  return listed.map(([name, image, script, isUnnamed]) => ({
    name, image, isUnnamed,
    label: script && (scripts.get(name)?.size ?? 0) > 1 ? `${name} (${script})` : name,
    frame: script ? `${name}\t${script}` : name,
    place: script || baseName(images[image].path),
  }));
}

/** @param {Response} packet @returns {Promise<Profile>} */
async function readPacket(packet) {
  const inflater = new (Reflect.get(window, "DecompressionStream"))("gzip");
  const bytes = new Uint8Array(await new Response(packet.body?.pipeThrough(inflater)).arrayBuffer());
  let at = bytes.indexOf(0);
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
  const timed = readBuckets(next, facts.heat?.held ? facts.heat.size : 0), sites = next();
  const [siteSpots, siteNodes] = [0, 1].map(() => new Uint32Array(sites).map(next));
  return { ...facts, functions: nameFunctions(facts, facts.functions), parents, callees, flat, stacks, spots, timed, siteSpots, siteNodes };
}
