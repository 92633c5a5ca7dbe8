// The chart over time, in a layer for each service, with what happened and the ranges chosen on it.
"use strict";

/** @typedef {{key: Key | null, value: string, rates: number[]}} Layer The rest has no key. */

const LAYER_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#e0d030"];
const REST_COLOUR = "#8a8f98";
const MAX_HAPPENINGS = 60;
const STEPS_AROUND = 30;
/**
 * The colour that each layer had when it was last shown.
 * @type {Map<string, string>}
 */
const layerColours = new Map();
/** The step at which a range that is chosen with the keyboard began. */
let anchorStep = 0;

/**
 * A service is a systemd service or a container, or else an application.
 * @param {Who} who @param {State} state @returns {[Key, string]}
 */
function serviceOf({ app, unit }, state) {
  return unit && state.layers !== "app" && !/\.(scope|slice)$|^user@/.test(unit) ? ["unit", unit] : ["app", app];
}

/**
 * Returns the top layers, then the rest together. A peak counts for more than a total, so that the
 * service behind a spike gets its own layer.
 * @param {Side} side @param {State} state @returns {Layer[]}
 */
function stackLayers(side, state) {
  const { whos, moments } = side.profile;
  const names = whos.map(who => serviceOf(who, state).join(" "));
  const numbers = new Map([...new Set(names)].map((name, number) => [name, number]));
  const layerOf = names.map(name => numbers.get(name) ?? 0);
  const sums = moments.map((_, m) => sum({ ...side, span: [m, m] }, numbers.size, (_, who) => layerOf[who]));
  const ranked = [...numbers.values()].map(layer => {
    const [key, value] = serviceOf(whos[layerOf.indexOf(layer)], state), rates = sums.map(step => rateOf(step.weights[layer], step));
    return { key, value, rates, rank: rates.reduce((total, rate) => total + rate ** 2, 0) };
  }).filter(({ rank }) => rank).sort((a, b) => b.rank - a.rank);
  const rest = ranked.splice(LAYER_COLOURS.length);

  return rest.length ? [...ranked, { key: null, value: "", rates: moments.map((_, m) => rest.reduce((total, { rates }) => total + rates[m], 0)) }] : ranked;
}

/**
 * A layer keeps its colour, unless another one that is shown had it first.
 * @param {Layer[]} layers
 */
function colourLayers(layers) {
  const names = layers.map(({ key, value }) => key && `${key} ${value}`);
  /** @type {Map<string | null, string>} */
  const shown = new Map([[null, REST_COLOUR]]);
  const isFree = (/** @type {string} */ colour) => ![...shown.values()].includes(colour);

  for (const [name, colour] of layerColours) if (names.includes(name) && isFree(colour)) shown.set(name, colour);
  for (const name of names) {
    if (!name || shown.has(name)) continue;
    const free = LAYER_COLOURS.filter(isFree);
    const colour = free.find(each => ![...layerColours.values()].includes(each)) ?? free[free.length - 1];
    shown.set(name, colour);
    layerColours.set(name, colour);
  }
  return names.map(name => shown.get(name) ?? REST_COLOUR);
}

/** @param {Layer[]} layers @param {string[]} colours @param {State} state */
function drawLegend(layers, colours, state) {
  byId("legend").replaceChildren(...layers.map(({ key, value }, i) => {
    const isOn = !!key && state[key] === value, swatch = element("i", "");
    const entry = button(key ? baseName(value) || "[unknown]" : "others", () => change(key && value ? { [key]: isOn ? "" : value } : { table: "app" }), isOn);
    swatch.style.background = colours[i];
    entry.prepend(swatch);
    return titled(entry, value);
  }));
}

/**
 * Makes the time after a happening the range, and the time before it the baseline.
 * @param {Moment[]} moments @param {Happening} happening
 */
function compareAround(moments, { kind, since }) {
  const before = moments.filter(([start, end]) => (start + end) / 2 <= since).slice(-STEPS_AROUND);
  const after = moments.filter(([start, end]) => (start + end) / 2 > since).slice(0, STEPS_AROUND);
  const [base, range] = [before, after].map(steps => steps.length ? timesOf(steps, [0, steps.length - 1]) : null);

  if (base && range && kind === "mark") base[1] = range[0] = since; // it may lie within a step
  change(base && range ? { base: spellTimes(base), range: spellTimes(range) } : { base: "", range: spellTimes(base ?? range ?? [since, since]) });
}

/**
 * Lists the happenings under the chart. Returns those that the chart shows, and their shapes.
 * @param {Facts} about @param {Profile} profile @param {Scale} scale
 */
function drawHappenings(about, { happenings = [], moments }, scale) {
  const within = happenings.filter(({ since, until }) => until >= scale.since - 0.01 && since <= scale.until + 0.01);
  const shown = within.length <= 8 ? within : within.filter(({ kind }) => kind !== "appeared" && kind !== "ended");
  const listed = shown.slice(-MAX_HAPPENINGS);
  let lastPin = -Infinity;

  byId("happenings").replaceChildren(...listed.map((happening, i) => {
    const time = showTime(about, happening.since);
    const entry = button(`${scale.until - scale.since > DAY ? time.slice(5, 16) : time.slice(11)} ${happening.text}`, () => compareAround(moments, happening));
    entry.prepend(element("b", "", String(i + 1)));
    return element("li", "", titled(entry, `${time} ${happening.text}. Click to compare its two sides.`));
  }));
  const shapes = shown.flatMap(happening => {
    const x = scale.x(happening.since), title = () => shape("title", {}, happening.text);
    const number = x - lastPin > 16 ? listed.indexOf(happening) + 1 : 0;
    if (number) lastPin = x;
    return [
      isGap(happening) ? band(scale, "gap", [happening.since, happening.until], title())
        : shape("line", { class: "happening", x1: x, x2: x, y1: PLOT.top, y2: scale.bottom }, title()),
      ...number ? [shape("g", { class: "pin" }, shape("circle", { cx: x, cy: 8, r: 7.5 }), shape("text", { x, y: 11.5, "text-anchor": "middle" }, String(number)), title())] : [],
    ];
  });
  return { shown, shapes };
}

/** @param {Happening} happening */
function isGap({ kind }) {
  return kind === "gap" || kind === "reboot";
}

/** Shows only the chosen range and its baseline in the chart. */
function zoomToRange() {
  const state = readState();
  const chosen = [state.range, state.base].flatMap(text => parseTimes(text) ?? []);
  if (chosen.length && !isExact(state.range))
    change({ window: spellTimes([Math.min(...chosen), Math.max(...chosen)]), last: "", range: state.base ? state.range : "" });
}

/** @param {Facts} about @param {Moment[]} moments @param {Happening[]} happenings @param {Scale} scale */
function listenToPointer(about, moments, happenings, scale) {
  /** @type {(down: MouseEvent, now: MouseEvent) => Times} */
  const dragged = (down, now) => {
    const times = /** @type {Times} */ ([scale.timeAt(down), scale.timeAt(now)].sort((a, b) => a - b));
    const distances = moments.map(([start, end]) => Math.max(start - times[1], times[0] - end));
    const nearest = distances.indexOf(Math.min(...distances));
    return timesOf(moments, spanOf(moments, times) ?? [nearest, nearest]);
  };
  const clicked = (/** @type {MouseEvent} */ event) => {
    const x = scale.x(scale.timeAt(event)), isOnPins = event.clientY - byId("chart").getBoundingClientRect().top < PLOT.top;
    const distance = (/** @type {Happening} */ h) => Math.max(scale.x(h.since) - x, x - scale.x(isGap(h) ? h.until : h.since), 0);
    return happenings.filter(h => distance(h) <= (isOnPins ? 8 : 3)).sort((a, b) => distance(a) - distance(b))[0];
  };

  onDrag("chart", (down, now) => {
    const state = readState(), times = dragged(down, now);
    drawChoice(scale, down.shiftKey ? parseTimes(state.range) : times, down.shiftKey ? times : parseTimes(state.base));
    byId("range").textContent = showTimes(about, times);
  }, (down, up) => {
    const isClick = Math.abs(up.clientX - down.clientX) < 3, happening = isClick && clicked(up);
    const [since, until] = parseTimes(readState().range) ?? [0, 0];
    // A click within the range leaves it alone, since it may be the start of a double click.
    if (happening) compareAround(moments, happening);
    else if (isClick && !down.shiftKey && since <= scale.timeAt(up) && scale.timeAt(up) <= until) change({});
    else change({ [down.shiftKey ? "base" : "range"]: spellTimes(dragged(down, up)) });
  });
  byId("chart").ondblclick = zoomToRange;
}

/** @param {Moment[]} moments */
function listenToArrows(moments) {
  byId("chart").onkeydown = event => {
    const move = new Map([["ArrowLeft", -1], ["ArrowRight", 1], ["PageUp", -10], ["PageDown", 10], ["Home", -Infinity], ["End", Infinity]]).get(event.key);
    if (!move || event.altKey) return;
    const times = parseTimes(readState().range), span = times && spanOf(moments, times);
    const from = span ? span[0] === anchorStep ? span[1] : span[0] : move > 0 ? -1 : moments.length;
    const to = clamp(from + move, 0, moments.length - 1);
    anchorStep = !event.shiftKey || !span ? to : span[0] === anchorStep ? anchorStep : span[1];
    event.preventDefault();
    change({ range: spellTimes(timesOf(moments, [Math.min(anchorStep, to), Math.max(anchorStep, to)])) }, "arrows");
  };
}

/** @param {Source} source @param {State} state @param {Side} side */
function drawChart(source, state, side) {
  const { about } = source, { moments } = side.profile;
  const scale = timeScale("chart", windowOf(source, state)), { x } = scale;
  const steps = [...moments.keys()].filter(m => moments[m][1] > scale.since + 0.001 && moments[m][0] < scale.until - 0.001);
  const visible = steps.map(m => moments[m]), lengths = visible.map(([start, end]) => end - start).sort((a, b) => a - b);
  const layers = stackLayers(side, state), colours = colourLayers(layers);
  const highest = Math.max(0, ...steps.map(m => layers.reduce((total, { rates }) => total + rates[m], 0))) * 1.03 || 1;
  const y = (/** @type {number} */ rate) => scale.bottom - rate / highest * (scale.bottom - PLOT.top);
  const tops = moments.map(() => 0);
  const areas = layers.map(({ value, rates }, i) => shape("path", {
    fill: colours[i], "shape-rendering": "crispEdges",
    d: steps.map(m => `M${x(moments[m][0])} ${y(tops[m])}H${Math.max(x(moments[m][1]), x(moments[m][0]) + 1)}V${y(tops[m] += rates[m])}H${x(moments[m][0])}z`).join(""),
  }, shape("title", {}, value || "others")));
  const { shown, shapes } = drawHappenings(about, side.profile, scale);
  const nothing = shape("text", { x: PLOT.left + scale.width / 2, y: scale.bottom / 2 + 8, "text-anchor": "middle" }, about.until ? "No samples here" : "No samples yet");

  byId("chart").replaceChildren(...rateAxis(scale, highest, y), ...about.until ? timeAxis(about, scale) : [], ...areas, ...layers.length ? [] : [nothing], shape("g", { id: "choice" }), shape("g", { id: "incident-marks" }), ...shapes);
  drawChoice(scale, parseTimes(state.range), parseTimes(state.base));
  drawLegend(layers, colours, state);
  byId("step").textContent = visible.length ? `steps of ${showDuration(lengths[lengths.length >> 1])}, ${showZone(about, scale.until)}` : "";
  byId("chart").onpointerdown = byId("chart").onkeydown = null;
  if (!visible.length) return;
  listenToPointer(about, visible, shown, scale);
  listenToArrows(visible);
}
