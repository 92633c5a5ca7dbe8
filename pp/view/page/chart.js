// CPU over time, stacked by application, and the ranges that are chosen on it.
"use strict";

const APP_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#8a8f98"];
const PLOT = { left: 44, right: 8, top: 16, bottom: 150 };
const MAX_HAPPENINGS = 60;

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS(byId("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * Returns the chart's time range and width, and `x`, which maps a time to a position.
 * @param {Profile} profile
 */
function timeScale({ moments }) {
  const since = Math.min(...moments.map(m => m[0])), until = Math.max(...moments.map(m => m[1]));
  const width = byId("chart").getBoundingClientRect().width - PLOT.left - PLOT.right;
  return { since, until, width, x: (/** @type {number} */ time) => PLOT.left + (time - since) / (until - since || 1) * width };
}

/**
 * Returns the chart's layers: the top applications, then the rest together. An application's peak
 * counts for more than its total, so that the application behind a spike gets its own layer.
 * @param {View} view
 */
function stackApps(view) {
  const { profile } = view;
  const apps = [...new Set(profile.whos.map(([app]) => app))];
  const appOf = profile.whos.map(([app]) => apps.indexOf(app));
  const rates = profile.moments.map(([, , seconds], m) =>
    sumBuckets(view, profile.flat, [m, m], apps.length, (_, who) => appOf[who]).weights.map(w => w * profile.unit / (seconds || 1)));
  const ranks = apps.map((_, app) => rates.reduce((sum, rate) => sum + rate[app] ** 2, 0));
  const order = [...apps.keys()].filter(app => ranks[app]).sort((a, b) => ranks[b] - ranks[a]);
  const layers = order.slice(0, APP_COLOURS.length - 1).map(app => ({ app: apps[app], rates: rates.map(rate => rate[app]) }));
  const rest = order.slice(layers.length);
  if (rest.length) layers.push({ app: "", rates: rates.map(rate => rest.reduce((sum, app) => sum + rate[app], 0)) });
  return layers;
}

/** @param {Profile} profile @param {number} highest @param {(rate: number) => number} y */
function drawAxes(profile, highest, y) {
  const { since, until, width, x } = timeScale(profile);
  const power = 10 ** Math.floor(Math.log10(highest / 4));
  const rise = power * ([1, 2, 5].find(n => n * power * 4 >= highest) ?? 10);
  const steps = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 172800, 604800];
  const step = steps.find(s => s / (until - since) * width >= 90) ?? 2419200;
  const shapes = [];

  for (let rate = 0; rate <= highest; rate += rise)
    shapes.push(shape("line", { class: "rule", x1: PLOT.left, x2: PLOT.left + width, y1: y(rate), y2: y(rate) }),
      shape("text", { x: PLOT.left - 5, y: y(rate) + 4, "text-anchor": "end" }, rate.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 })));
  for (let time = since + step - (since + profile.moments[0][3]) % step; x(time) < PLOT.left + width - 20; time += step) {
    const text = showTime(profile, Math.round(time));
    shapes.push(shape("text", { x: x(time), y: PLOT.bottom + 15, "text-anchor": "middle" },
      text.endsWith("00:00:00") || step >= 86400 ? text.slice(0, 10) : text.slice(11, step < 60 ? 19 : 16)));
  }
  return shapes;
}

/**
 * Selects the time after a happening as the range, and the time before it as the baseline.
 * @param {Profile} profile @param {Happening} happening
 */
function compareAround(profile, happening) {
  const last = profile.moments.length - 1;
  const at = profile.moments.findIndex(([start, end]) => (start + end) / 2 > happening.since);
  const reach = Math.min(at, last - at + 1, 30);
  if (reach > 0) change({ base: spellSpan(profile, [at - reach, at - 1]), range: spellSpan(profile, [at, at + reach - 1]) });
}

/** @param {Profile} profile */
function drawHappenings(profile) {
  const { x } = timeScale(profile);
  const isMinor = (/** @type {Happening} */ h) => ["appeared", "ended"].includes(h.kind);
  const major = profile.happenings.filter(h => !isMinor(h));
  const listed = (profile.happenings.length <= 8 ? profile.happenings : major).slice(-MAX_HAPPENINGS);

  byId("happenings").replaceChildren(...listed.map((h, i) =>
    element("li", "", button(`${i + 1}  ${showTime(profile, h.since).slice(11)} ${h.text}`, () => compareAround(profile, h)))));
  return [...new Set([...listed, ...major])].flatMap((h, i) => [
    h.kind === "gap" || h.kind === "reboot"
      ? shape("rect", { class: "gap", x: x(h.since), width: Math.max(x(h.until) - x(h.since), 1), y: PLOT.top, height: PLOT.bottom - PLOT.top }, shape("title", {}, h.text))
      : shape("line", { class: "happening", x1: x(h.since), x2: x(h.since), y1: PLOT.top, y2: PLOT.bottom }, shape("title", {}, h.text)),
    ...i < listed.length && (!i || x(h.since) - x(listed[i - 1].since) > 14)
      ? [shape("text", { class: "number", x: x(h.since), y: PLOT.top - 4, "text-anchor": "middle" }, String(i + 1))] : [],
  ]);
}

/** @param {Profile} profile @param {Span | null} range @param {Span | null} base */
function drawChoice(profile, range, base) {
  const { x } = timeScale(profile);
  const box = (/** @type {string} */ name, /** @type {Span} */ [first, last]) => {
    const left = x(profile.moments[first][0]);
    return shape("rect", { class: name, x: left, width: Math.max(x(profile.moments[last][1]) - left, 1), y: PLOT.top, height: PLOT.bottom - PLOT.top });
  };
  const shapes = [];

  for (let m = 0, first = 0; range && m <= profile.moments.length; m++) {
    if (m < profile.moments.length && ![range, base].some(span => span && m >= span[0] && m <= span[1])) continue;
    if (m > first) shapes.push(box("dim", [first, m - 1]));
    first = m + 1;
  }
  if (base) shapes.push(box("base", base));
  if (range) shapes.push(box("range", range));
  byId("choice").replaceChildren(...shapes);
}

/** @param {View} view */
function drawChart(view) {
  const { profile, state } = view;
  const { x } = timeScale(profile);
  const layers = stackApps(view);
  const tops = profile.moments.map(() => 0);
  const highest = Math.max(...tops.map((_, m) => layers.reduce((sum, layer) => sum + layer.rates[m], 0))) * 1.03 || 1;
  const y = (/** @type {number} */ rate) => PLOT.bottom - rate / highest * (PLOT.bottom - PLOT.top);
  const areas = layers.map((layer, i) => shape("path", {
    fill: APP_COLOURS[i],
    d: profile.moments.map(([start, end], m) => `M${x(start)} ${y(tops[m])}H${Math.max(x(end), x(start) + 0.5)}V${y(tops[m] += layer.rates[m])}H${x(start)}z`).join(""),
  }, shape("title", {}, layer.app || "others")));

  byId("chart").replaceChildren(...drawAxes(profile, highest, y), ...areas, shape("g", { id: "choice" }), ...drawHappenings(profile));
  drawChoice(profile, parseSpan(profile, state.range), view.base);
  byId("legend").replaceChildren(...layers.map(({ app }, i) => {
    const entry = button(baseName(app) || "others", () => change(app ? { app: state.app ? "" : app, zoom: "" } : { table: "app" }), app === state.app);
    entry.prepend(element("i", ""));
    entry.title = app;
    /** @type {HTMLElement} */ (entry.firstChild).style.background = APP_COLOURS[i];
    return entry;
  }));
}

/** @param {Profile} profile */
function listenToChart(profile) {
  const chart = byId("chart");
  const last = profile.moments.length - 1;
  const between = (/** @type {number} */ a, /** @type {number} */ b) => /** @type {Span} */ ([Math.min(a, b), Math.max(a, b)]);
  const momentAt = (/** @type {PointerEvent} */ event) => {
    const { x } = timeScale(profile);
    const at = event.clientX - chart.getBoundingClientRect().left;
    const distances = profile.moments.map(([start, end]) => Math.max(x(start) - at, at - x(end)));
    return distances.indexOf(Math.min(...distances));
  };
  let anchor = 0;

  chart.onpointerdown = down => {
    const view = makeView(profile);
    anchor = momentAt(down);
    chart.setPointerCapture(down.pointerId);
    chart.onpointermove = move => {
      const span = between(anchor, momentAt(move));
      drawChoice(profile, down.shiftKey ? view.range : span, down.shiftKey ? span : view.base);
      byId("range").textContent = showSpan(profile, span);
    };
    chart.onpointerup = chart.onpointercancel = up => {
      chart.onpointermove = chart.onpointerup = chart.onpointercancel = null;
      change(up.type === "pointerup" ? { [down.shiftKey ? "base" : "range"]: spellSpan(profile, between(anchor, momentAt(up))) } : {});
    };
  };
  chart.onkeydown = event => {
    const move = new Map([["ArrowLeft", -1], ["ArrowRight", 1], ["PageUp", -10], ["PageDown", 10], ["Home", -Infinity], ["End", Infinity]]).get(event.key);
    if (!move) return;
    const span = parseSpan(profile, readState().range);
    const from = span ? span[0] === anchor ? span[1] : span[0] : move > 0 ? -1 : last + 1;
    const to = Math.max(0, Math.min(last, from + move));
    anchor = !event.shiftKey || !span ? to : span[0] === anchor ? anchor : span[1];
    event.preventDefault();
    change({ range: spellSpan(profile, between(anchor, to)) }, true);
  };
}
