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

/** @param {string} base64 @returns {Promise<Source>} */
async function openFile(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const profile = await readPacket(new Blob([packed]));
  const functions = [...profile.functions.keys()];
  const spots = (profile.listings ?? []).flatMap(listing => listing.spots.map(() => listing.function));

  /** @type {(state: State, selection: Choice) => Side} */
  const leaves = (state, selection) => state.zoom
    ? zoomed(filteredSide(profile, selection, profile.stacks, profile.callees), state)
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
    keys: ["image", "app", "unit", "cgroup"],
    chart: async state => leaves(state, { ...selectionsOf(source, state)[0], times: [-Infinity, Infinity] }),
    table: state => view(state, selection => leaves(state, selection)),
    stacks: state => view(state, selection => filteredSide(profile, selection, profile.stacks, profile.callees)),
    code: state => view(state, selection => {
      const side = filteredSide(profile, selection, profile.spots, spots);
      return { ...side, span: spanOfCode(profile, side.span) };
    }),
  };
  return source;
}
