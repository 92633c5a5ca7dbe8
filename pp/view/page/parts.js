// Creates elements, and formats numbers. Names only ever become text nodes, not markup.
"use strict";

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id The id of an input or a select. */
function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @template {HTMLElement} T @param {T} target @param {string} title */
function titled(target, title) {
  target.title = title;
  return target;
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

/** @param {Element} group @returns {HTMLButtonElement[]} */
function buttonsOf(group) {
  return [...group.querySelectorAll("button")];
}

/**
 * Runs `paint`, which may replace the focused button. A group with `data-roving` is one stop for
 * Tab, and keeps the focus if it had it.
 * @param {() => void} paint
 */
function keepingFocus(paint) {
  const focused = /** @type {HTMLElement | null} */ (document.activeElement);
  const home = focused?.closest("[data-roving]");

  paint();
  for (const group of document.querySelectorAll("[data-roving]")) {
    const all = buttonsOf(group);
    const stop = all.find(each => group === home && (each === focused || (each.dataset.key ?? "") === focused?.dataset.key)) ??
      group.querySelector(".chosen button, [aria-pressed=true]") ?? group.querySelector("tbody button") ?? all[0];
    for (const each of all) each.tabIndex = each === stop ? 0 : -1;
    if (group === home) /** @type {HTMLElement | undefined} */ (stop)?.focus({ preventScroll: true });
  }
  if (focused && focused !== document.body && !document.activeElement?.getClientRects().length || home && document.activeElement === document.body)
    byId(focused?.closest("header, #chart-pane") ? "chart" : "flame").focus({ preventScroll: true });
}

/**
 * Lets the arrow keys move within such a group.
 * @param {KeyboardEvent} event
 */
function rove(event) {
  const from = /** @type {HTMLButtonElement} */ (event.target);
  const group = from.closest("[data-roving]");
  const move = new Map([["ArrowLeft", -1], ["ArrowUp", -1], ["ArrowRight", 1], ["ArrowDown", 1], ["PageUp", -10], ["PageDown", 10], ["Home", -Infinity], ["End", Infinity]]).get(event.key);
  if (!group || !move || event.altKey) return;
  const all = buttonsOf(group).filter(each => each.getClientRects().length);
  const to = all[clamp(all.indexOf(from) + move, 0, all.length - 1)];

  event.preventDefault();
  from.tabIndex = -1;
  to.tabIndex = 0;
  to.focus();
}

/** @param {number} value @param {number} least @param {number} most */
function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1) || path;
}

/** @param {string} text A message, as the command line would print it. */
function asSentence(text) {
  return `${text[0].toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;
}

/** @param {number} count */
function showCount(count) {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} part @param {number} whole */
function showShare(part, whole) {
  return whole ? (100 * part / whole).toFixed(2) : "0.00";
}

/** @param {number} rate */
function showRate(rate) {
  return rate >= 100 ? showCount(rate) : !rate || rate >= 0.1 ? rate.toFixed(2) : rate < 0.0005 ? "<0.001" : rate.toFixed(3);
}

/** @param {number} change */
function showChange(change) {
  return change ? (change > 0 ? "+" : "−") + (Math.abs(change) < 0.001 ? Math.abs(change).toPrecision(1) : showRate(Math.abs(change))) : "";
}

/** @param {number} change */
function changeCell(change) {
  return element("td", change > 0 ? "number more" : "number less", showChange(change));
}

/**
 * A share in percent, over a bar of that length.
 * @param {number} part @param {number} whole
 */
function shareCell(part, whole) {
  const cell = element("td", "number share", showShare(part, whole));
  cell.style.setProperty("--share", `${showShare(part, whole)}%`);
  return cell;
}

/** @param {string} name @param {(() => void) | null} action */
function nameCell(name, action) {
  return titled(element("td", action ? "name" : "name place", action ? button(name, action) : name), name);
}
