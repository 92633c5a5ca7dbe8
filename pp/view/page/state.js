// The state of the page, such as the chosen range. The address holds it after the #, in names and
// Unix times, so that it means the same in another page.
"use strict";

/**
 * @typedef {"app" | "unit" | "cgroup" | "thread" | "host" | "image"} Key
 * @typedef {Key | `base_${Key}` | "window" | "last" | "range" | "base" | "event" | "wait" | "frames" | "run" |
 *   "layers" | "heat" | "zoom" | "invert" | "search" | "measure" | "table" | "sort" | "function" |
 *   "in" | "assembly" | "callees"} Setting
 *   The chart shows `window`, or the `last` seconds, or everything. `zoom` has a line for each frame.
 * @typedef {Partial<Record<Setting, string>>} State
 * @typedef {{times: Times, isExact: boolean, filters: [Key, string][]}} Choice
 * @typedef {{name: string, place: string}} Chosen
 * @typedef {{about: Profile, isServed: boolean, keys: Key[],
 *   chart: (state: State) => Promise<Side>,
 *   incidents: (state: State) => Promise<Incident[]>,
 *   heat: (state: State) => Promise<Profile>,
 *   table: (state: State, key: Key | "symbol") => Promise<View>,
 *   stacks: (state: State) => Promise<View>,
 *   code: (state: State, chosen: Chosen, withCallees: boolean) => Promise<View>}} Source
 *   Where the panes get their counts. All but `stacks` apply the zoom.
 */

/** @type {Key[]} */
const KEYS = ["image", "app", "unit", "cgroup", "thread", "host"];

/** @returns {State} */
function readState() {
  return Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value));
}

/**
 * Changes settings and redraws the page. An empty value removes a setting.
 * @param {State} changes
 * @param {string} [gesture] Changes that follow each other with one gesture are one step for Back.
 */
function change(changes, gesture) {
  const entries = Object.entries({ ...readState(), ...changes }).filter(([, value]) => value);
  const settings = String(new URLSearchParams(entries));
  if (settings !== location.hash.slice(1))
    history[gesture && history.state === gesture ? "replaceState" : "pushState"](gesture, "", "#" + settings);
  dispatchEvent(new Event("hashchange"));
}

/** @param {Setting} setting */
function toggle(setting) {
  change({ [setting]: readState()[setting] ? "" : "1" });
}

/** @param {Key} key @returns {Setting} */
function ofBase(key) {
  return `base_${key}`;
}

/**
 * Returns the times that the chart shows.
 * @param {Source} source @param {State} state @returns {Times}
 */
function windowOf({ about }, state) {
  const last = Number(state.last) > 0 ? Number(state.last) : Infinity;
  return parseTimes(state.window) ?? [Math.max(about.since, about.until - last), Math.max(about.until, about.since + 0.001)];
}

/**
 * Returns the selection that the panes show, and the one that they compare it with. A baseline
 * without a range is still waiting for one, and is shown by itself meanwhile.
 * @param {Source} source @param {State} state @returns {[Choice, Choice | null]}
 */
function selectionsOf(source, state) {
  /** @type {(text: string | undefined, valueOf: (key: Key) => string | undefined) => Choice} */
  const selection = (text, valueOf) => ({
    times: parseTimes(text) ?? windowOf(source, state),
    isExact: isExact(text),
    filters: source.keys.flatMap(key => valueOf(key) ? [[key, valueOf(key) ?? ""]] : []),
  });
  const compares = (state.range && state.base) || source.keys.some(key => state[ofBase(key)]);
  return [selection(state.range ?? state.base, key => state[key]),
    compares ? selection(state.base ?? state.range, key => state[ofBase(key)] ?? state[key]) : null];
}

/** @param {Source} source @param {State} state @returns {ProfiledEvent} */
function eventOf({ about: { events } }, state) {
  return events.find(({ name }) => name === state.event) ?? events.find(({ measure }) => measure === "cpu") ??
    events[0] ?? { name: "", measure: "cpu" };
}

/**
 * Returns the chosen kind of wait, if the page shows waiting and can select it.
 * @param {Source} source @param {State} state
 */
function waitOf(source, state) {
  return source.isServed && eventOf(source, state).name === "off-cpu" ? state.wait : undefined;
}

/**
 * Returns the options of `everprof report` for a selection, other than its times.
 * @param {Choice} selection
 */
function filterOptions({ filters }) {
  return filters.map(([key, value]) => [key === "thread" ? "comm" : key, value]);
}

/**
 * Returns --since and --until. They stay clear of a range's ends where those touch other slices.
 * @param {Source} source @param {Choice} selection
 */
function timeOptions({ about, isServed }, { times: [since, until], isExact }) {
  const margin = (/** @type {boolean} */ isEdge) => isExact ? 0 : isEdge && isServed ? -0.0001 : Math.min(0.002, (until - since) / 4);
  return [["since", `@${+Math.max(since + margin(since <= about.since), 0).toFixed(4)}`], ["until", `@${+(until - margin(until >= about.until)).toFixed(4)}`]];
}

/** @param {Callee} callee @param {Chosen | null} chosen */
function isChosen({ name, place }, chosen) {
  return name === chosen?.name && (!chosen.place || place === chosen.place);
}

/** @param {Callee} callee @returns {State} */
function choosing({ name, place }) {
  return { function: name, in: place, callees: "" };
}

/**
 * Returns a test of whether a name matches the search.
 * @param {State} state
 */
function searchOf(state) {
  const words = (state.search ?? "").trim().toLowerCase();
  return words ? (/** @type {string} */ name) => name.toLowerCase().includes(words) : null;
}
