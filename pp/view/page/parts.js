// Creates elements, and formats numbers and times. Names only ever become text nodes, not markup.
"use strict";

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * The button's `data-key` lets it keep the focus when the page is redrawn.
 * @param {string} label @param {() => void} action @param {boolean} [isPressed]
 */
function button(label, action, isPressed) {
  const made = element("button", "", label);
  made.dataset.key = label;
  made.onclick = action;
  if (isPressed !== undefined) made.setAttribute("aria-pressed", String(isPressed));
  return made;
}

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1) || path;
}

/** @param {number} count */
function showCount(count) {
  return Math.round(count).toLocaleString("en-US");
}

/** @param {number} part @param {number} whole */
function showShare(part, whole) {
  return whole ? (100 * part / whole).toFixed(2) : "0.00";
}

/** @param {number} points */
function showChange(points) {
  return points ? (points > 0 ? "+" : "−") + Math.abs(points).toFixed(2) : "";
}

/** @param {number} points */
function changeCell(points) {
  return element("td", points > 0 ? "number more" : "number less", showChange(points));
}

/**
 * Formats a time in the profiled machine's time zone, as 2026-12-25 03:10:00.
 * @param {Profile} profile @param {number} time
 */
function showTime({ moments }, time) {
  const offset = (moments.find(([, end]) => end >= time) ?? moments[moments.length - 1])[3];
  return new Date((time + offset) * 1000).toISOString().slice(0, 19).replace("T", " ");
}

/** @param {Profile} profile @param {Span} span */
function showSpan(profile, span) {
  const from = showTime(profile, profile.moments[span[0]][0]);
  const to = showTime(profile, profile.moments[span[1]][1]);
  return `${from} to ${from.slice(0, 10) === to.slice(0, 10) ? to.slice(11) : to}`;
}

/** @param {Profile} profile */
function rateName(profile) {
  return profile.measures_cpu ? "cores" : "per second";
}

/** @param {number} rate */
function showRate(rate) {
  return rate < 100 ? rate.toFixed(2) : showCount(rate);
}
