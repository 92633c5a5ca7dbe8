// The state of the page, such as the chosen range. It is stored in the URL, after the #.
"use strict";

/**
 * @typedef {"range" | "base" | "app" | "cgroup" | "image" | "zoom" | "invert" | "search" | "table" |
 *   "sort" | "function" | "assembly" | "theme"} Setting
 * @typedef {Partial<Record<Setting, string>>} State
 * @typedef {{profile: Profile, state: State, range: Span, base: Span | null, admits: boolean[]}} View
 */

/** @returns {State} */
function readState() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/**
 * Changes settings and redraws the page. An empty value removes a setting.
 * @param {State} changes @param {boolean} isMinor Whether Back should skip the state before it.
 */
function change(changes, isMinor = false) {
  const entries = Object.entries({ ...readState(), ...changes }).filter(([, value]) => value);
  const address = "#" + new URLSearchParams(entries);
  history[isMinor ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new Event("hashchange"));
}

/** @param {Setting} setting */
function toggle(setting) {
  change({ [setting]: readState()[setting] ? "" : "1" });
}

/**
 * Formats a span for the URL, in Unix seconds so that it means the same in another page.
 * @param {Profile} profile @param {Span} span
 */
function spellSpan({ moments }, span) {
  return `${moments[span[0]][0]}-${moments[span[1]][1]}`;
}

/** @param {Profile} profile @param {string | undefined} text @returns {Span | null} */
function parseSpan({ moments }, text) {
  const [since, until] = (text ?? "").split("-").map(parseFloat);
  const inside = moments.flatMap(([start, end], m) => (start + end) / 2 >= since && (start + end) / 2 <= until ? [m] : []);
  return inside.length ? [inside[0], inside[inside.length - 1]] : null;
}

/** @param {Profile} profile @returns {View} */
function makeView(profile) {
  const state = readState();
  return {
    profile,
    state,
    range: parseSpan(profile, state.range) ?? [0, profile.moments.length - 1],
    base: parseSpan(profile, state.base),
    admits: profile.whos.map(([app, cgroup]) => (state.app ?? app) === app && (state.cgroup ?? cgroup) === cgroup),
  };
}
