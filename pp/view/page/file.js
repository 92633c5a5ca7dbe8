// The source of a page that `everprof view` wrote: it filters and sums the one packet that it holds.
"use strict";

/**
 * Whether a filter selects a value, by the rules of the command line's options.
 * @param {Key} key @param {string} glob @param {string} value @returns {boolean}
 */
function filterSelects(key, glob, value) {
  const text = glob.includes("/") ? value : baseName(value);
  const pattern = glob.replace(/[^\w*?]/g, "\\$&").replace(/\*+/g, ".*").replace(/\?/g, ".");
  if (key === "cgroup" && value.lastIndexOf("/") >= 0 && value !== "/" && filterSelects(key, glob, value.slice(0, value.lastIndexOf("/")) || "/"))
    return true;
  return new RegExp(`^${pattern}${key === "unit" ? "((@.*)?\\.service)?" : ""}$`).test(text);
}

/**
 * @param {Profile} profile @param {Choice} selection @param {Buckets} buckets
 * @param {ArrayLike<number>} calleeOfId @returns {Side}
 */
function filteredSide(profile, { times, filters }, buckets, calleeOfId) {
  const glob = new Map(filters).get("image");
  const images = profile.images.map(({ path }) => !glob || filterSelects("image", glob, path));
  return {
    profile, buckets,
    span: spanOf(profile.moments, times) ?? [0, -1],
    whos: profile.whos.map(who => filters.every(([key, value]) => key === "image" || filterSelects(key, value, who[key]))),
    ids: glob ? Array.from(calleeOfId, callee => images[profile.functions[callee].image]) : undefined,
  };
}

/**
 * Widens a span to the steps for which code is counted.
 * @param {Profile} profile @param {Span} span @returns {Span}
 */
function spanOfCode({ code_starts: starts, moments }, [first, last]) {
  if (!starts || last < first) return [first, last];
  return [Math.max(0, ...starts.filter(m => m <= first)), Math.min(moments.length, ...starts.filter(m => m > last)) - 1];
}

/**
 * Returns the profile of the timeline's samples, whose time steps are the cells of the heat map.
 * @param {Profile} profile @returns {Profile}
 */
function timedProfile(profile) {
  const { since, rows, size, held } = profile.heat ?? { since: 0, rows: 1, size: 0 };
  const [from, to] = held ?? [0, 0];
  /** @type {Moment[]} */
  const moments = Array.from({ length: size }, (_, cell) => {
    const start = since + cell / rows, end = since + (cell + 1) / rows;
    return [start, end, Math.max(Math.min(end, to) - Math.max(start, from), 0)];
  });
  return { ...profile, moments, stacks: profile.timed };
}

/** @param {string} base64 @returns {Promise<Source>} */
async function openFile(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const profile = await readPacket(new Response(packed)), timed = timedProfile(profile);
  const functions = [...profile.functions.keys()];
  const spots = (profile.listings ?? []).flatMap(listing => listing.spots.map(() => listing.function));
  const sites = profile.siteSpots.map(spot => spots[spot]);
  const isTimed = (/** @type {Times} */ [since, until]) => !!profile.heat?.held && since < profile.heat.held[1] && until > profile.heat.held[0];

  /** @type {(selection: Choice) => Side} */
  const stacks = selection => {
    const from = selection.isExact && isTimed(selection.times) ? timed : profile;
    return filteredSide(from, selection, from.stacks, from.callees);
  };
  /** @type {(state: State, selection: Choice) => Side} */
  const leaves = (state, selection) => state.zoom || isExact(state.range) || isExact(state.base)
    ? zoomed(stacks(selection), state)
    : filteredSide(profile, selection, profile.flat, functions);
  /** @type {(state: State, sideOf: (selection: Choice) => Side) => Promise<View>} */
  const view = async (state, sideOf) => {
    const [now, base] = selectionsOf(source, state);
    return { now: sideOf(now), base: base && sideOf(base) };
  };
  /** @type {Source} */
  const source = {
    about: profile,
    isServed: false,
    keys: KEYS.filter(key => !profile.merged_keys?.includes(key)),
    chart: async state => leaves({ ...state, range: "", base: "" }, { ...selectionsOf(source, state)[0], times: [-Infinity, Infinity], isExact: false }),
    incidents: async () => profile.incidents ?? [],
    heat: async state => {
      const { heat } = profile, times = windowOf(source, state);
      if (!heat || !isTimed(times))
        throw new Error(`This page has the heat map of ${showTimes(profile, heat?.held ?? times)}. 'everprof serve' shows any time that the timeline holds.`);
      const side = zoomed(stacks({ ...selectionsOf(source, state)[0], times, isExact: true }), state);
      const cells = timed.moments.map((_, m) => m < side.span[0] || m > side.span[1] ? 0 : sum({ ...side, span: [m, m] }, 1, () => 0).count);
      return { ...profile, heat: { ...heat, cells } };
    },
    table: state => view(state, selection => leaves(state, selection)),
    stacks: state => view(state, stacks),
    code: state => view(state, selection => {
      const side = filteredSide(profile, selection, profile.spots, sites), { ids } = side;
      const inZoom = state.zoom && codeHasCallers(profile) && stacksInZoom(profile, state);
      return { ...side, span: spanOfCode(profile, side.span), ids: inZoom ? profile.siteNodes.map((node, site) => inZoom[node] && +(!ids || ids[site])) : ids };
    }),
  };
  return source;
}
