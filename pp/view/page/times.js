// Formats times in the profiled machine's time zone, and spells ranges for the address.
"use strict";

/** @typedef {[number, number]} Times A start and an end, in Unix seconds. */

const DAY = 86400;

/**
 * Returns the seconds east of UTC.
 * @param {Facts} facts @param {number} time
 */
function zoneOffset({ zone }, time) {
  return zone.reduce((found, [since, offset]) => since <= time ? offset : found, zone[0]?.[1] ?? 0);
}

/** @param {Facts} facts @param {number} time */
function showZone(facts, time) {
  const minutes = zoneOffset(facts, time) / 60;
  const clock = new Date(Math.abs(minutes) * 60000).toISOString().slice(11, 16);
  return minutes ? `UTC${minutes > 0 ? "+" : "−"}${clock}` : "UTC";
}

/**
 * Formats a time as 2026-12-25 03:10:00, or with milliseconds.
 * @param {Facts} facts @param {number} time
 */
function showTime(facts, time, isPrecise = false) {
  const rounded = isPrecise ? Math.round(time * 1000) / 1000 : Math.round(time);
  return new Date(Math.round((rounded + zoneOffset(facts, rounded)) * 1000)).toISOString().slice(0, isPrecise ? 23 : 19).replace("T", " ");
}

/** @param {number} seconds */
function showDuration(seconds) {
  /** @type {[number, string][]} */
  const units = [[DAY, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const [size, name] = units.find(([each]) => seconds >= each * 0.995) ?? [0.001, "ms"];
  return `${Number((seconds / size).toPrecision(seconds / size < 100 ? 2 : 3))} ${name}`;
}

/** @param {Facts} facts @param {Times} times */
function showTimes(facts, [since, until]) {
  const [from, to] = [since, until].map(time => showTime(facts, time, until - since < 0.99));
  return `${from} to ${from.slice(0, 10) === to.slice(0, 10) ? to.slice(11) : to} (${showDuration(until - since)})`;
}

/**
 * An exact range is read from the timeline. Any other stands for the slices that it touches.
 * @param {Times} times
 */
function spellTimes([since, until], isExact = false) {
  return `${+since.toFixed(3)}-${+until.toFixed(3)}${isExact ? "x" : ""}`;
}

/** @param {string | undefined} text @returns {Times | null} */
function parseTimes(text) {
  const [since, until] = (text ?? "").split("-").map(parseFloat);
  return since <= until && until < 9e9 ? [since, Math.max(until, since + 0.001)] : null;
}

/** @param {string | undefined} text */
function isExact(text) {
  return !!text?.endsWith("x");
}

/**
 * Returns the steps whose middle lies in a range, or else the step that the range lies in.
 * @param {Moment[]} moments @param {Times} times @returns {Span | null}
 */
function spanOf(moments, [since, until]) {
  const inside = moments.flatMap(([start, end], m) => (start + end) / 2 >= since && (start + end) / 2 <= until ? [m] : []);
  const around = moments.findIndex(([start, end]) => start <= (since + until) / 2 && (since + until) / 2 <= end);
  return inside.length ? [inside[0], inside[inside.length - 1]] : around < 0 ? null : [around, around];
}

/** @param {Moment[]} moments @param {Span} span @returns {Times} */
function timesOf(moments, [first, last]) {
  const steps = moments.slice(first, last + 1);
  return [Math.min(...steps.map(([start]) => start)), Math.max(...steps.map(([, end]) => end))];
}
