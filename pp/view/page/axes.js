// The chart's geometry: its scale of time, its axes, and the ranges that are drawn over it.
"use strict";

/**
 * @typedef {{since: number, until: number, width: number, bottom: number, x: (time: number) => number,
 *   timeAt: (event: MouseEvent) => number}} Scale
 */

const PLOT = { left: 44, right: 8, top: 17, below: 17, narrowest: 20 };
const TICK_SPACE = 90;
const TICK_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, DAY, 2 * DAY, 7 * DAY, 14 * DAY, 28 * DAY];

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS(byId("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {string} id The element to draw in. @param {Times} times @returns {Scale} */
function timeScale(id, [since, until]) {
  const box = byId(id).getBoundingClientRect();
  const width = Math.max(box.width - PLOT.left - PLOT.right, PLOT.narrowest);
  return {
    since, until, width,
    bottom: Math.max(box.height - PLOT.below, PLOT.top + 1),
    x: time => PLOT.left + clamp((time - since) / (until - since), 0, 1) * width,
    timeAt: event => since + clamp((event.clientX - byId(id).getBoundingClientRect().left - PLOT.left) / width, 0, 1) * (until - since),
  };
}

/**
 * Ticks lie at round local times, also after the clocks have changed.
 * @param {Facts} facts @param {Scale} scale
 */
function timeAxis(facts, { since, until, width, bottom, x }) {
  const least = (until - since) * TICK_SPACE / width;
  const step = TICK_STEPS.find(each => each >= least) ?? Math.ceil(least / DAY) * DAY;
  const ticks = facts.zone.flatMap(([start, offset], i) => {
    const from = i ? Math.max(start, since) : since, to = Math.min(facts.zone[i + 1]?.[0] ?? until, until);
    const first = Math.ceil((from + offset) / step);
    return Array.from({ length: Math.ceil((to + offset) / step) - first }, (_, n) => (first + n) * step - offset);
  });
  const shapes = [];

  for (const time of ticks) {
    const text = showTime(facts, time, true);
    if (x(time) > PLOT.left + width - 24) continue;
    shapes.push(shape("line", { class: "rule tick", x1: x(time), x2: x(time), y1: bottom, y2: bottom + 4 }),
      shape("text", { class: "time", x: x(time), y: bottom + 15, "text-anchor": "middle" },
        text.endsWith("00:00:00.000") || step >= DAY ? text.slice(0, 10) : text.slice(11, step < 1 ? 21 : step < 60 ? 19 : 16)));
  }
  return shapes;
}

/**
 * Writes 1500 as 1.5K. The browser's own formatter takes long to load.
 * @param {number} rate
 */
function showRound(rate) {
  const thousands = clamp(Math.floor(Math.log10(rate || 1) / 3 + 1e-9), 0, 4);
  return `${+(rate / 1000 ** thousands).toPrecision(3)}${["", "K", "M", "B", "T"][thousands]}`;
}

/** @param {Scale} scale @param {number} highest @param {(rate: number) => number} y */
function rateAxis({ width }, highest, y) {
  const power = 10 ** Math.floor(Math.log10(highest / 4));
  const rise = power * ([1, 2, 5].find(n => n * power * 4 >= highest) ?? 10);
  return [0, 1, 2, 3, 4].map(n => n * rise).filter(rate => rate <= highest).flatMap(rate => [
    shape("line", { class: "rule", x1: PLOT.left, x2: PLOT.left + width, y1: y(rate), y2: y(rate) }),
    shape("text", { x: PLOT.left - 5, y: y(rate) + 4, "text-anchor": "end" }, showRound(rate)),
  ]);
}

/** @param {Scale} scale @param {string} className @param {Times} times @param {Node[]} children */
function band({ x, bottom }, className, [since, until], ...children) {
  return shape("rect", { class: className, x: x(since), width: Math.max(x(until) - x(since), 1), y: PLOT.top, height: bottom - PLOT.top }, ...children);
}

/**
 * Outlines the range and the baseline, and dims the rest.
 * @param {Scale} scale @param {Times | null} range @param {Times | null} base
 */
function drawChoice(scale, range, base) {
  const chosen = [range, base].flatMap(times => times && times[1] > scale.since && times[0] < scale.until ? [times] : []).sort((a, b) => a[0] - b[0]);
  const shapes = chosen.map(times => band(scale, times === range ? "range" : "base", times));
  let from = scale.since;

  for (const [since, until] of range ? [...chosen, [scale.until, scale.until]] : []) {
    if (since > from) shapes.unshift(band(scale, "dim", [from, since]));
    from = Math.max(from, until);
  }
  byId("choice").replaceChildren(...shapes);
}

/**
 * Follows drags over an element.
 * @param {string} id @param {(down: PointerEvent, now: PointerEvent) => void} show
 * @param {(down: PointerEvent, up: PointerEvent) => void} finish
 */
function onDrag(id, show, finish) {
  const target = byId(id);
  target.onpointerdown = down => {
    if (down.button) return;
    target.setPointerCapture(down.pointerId);
    target.onpointermove = move => show(down, move);
    target.onpointerup = target.onpointercancel = up => {
      target.onpointermove = target.onpointerup = target.onpointercancel = null;
      if (up.type === "pointerup") finish(down, up);
      else change({});
    };
  };
}
