// The heat map under the chart. Each column is one second, which passes from the top downwards.
"use strict";

const LONGEST_HEAT = 600;
/** The cell at which a range that is chosen with the keyboard began. */
let anchorCell = 0;

/**
 * Switches the heat map. It can only show a short window, so that may have to shrink.
 * @param {Source} source
 */
function toggleHeat(source) {
  const state = readState(), [since, until] = windowOf(source, state);
  const [from, to] = parseTimes(state.range) ?? [since, until];
  if (state.heat || until - since <= LONGEST_HEAT) toggle("heat");
  else if (state.range || state.window) change({ heat: "1", last: "", window: spellTimes([Math.max(from, to - LONGEST_HEAT / 2), to]) });
  else change({ heat: "1", last: String(LONGEST_HEAT / 2) });
}

/** @param {Source} source @param {State} state @param {Profile} profile */
function drawHeat(source, state, { heat: { since, rows, cells = [] } = { since: 0, rows: 1, size: 0 } }) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId("heat"));
  const scale = timeScale("heat", windowOf(source, state)), height = canvas.clientHeight / rows;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const style = getComputedStyle(canvas), most = cells.reduce((a, b) => Math.max(a, b), 1);
  /** @type {(a: number, b: number) => Times} */
  const between = (a, b) => [since + Math.min(a, b) / rows, since + (Math.max(a, b) + 1) / rows];
  const cellAt = (/** @type {MouseEvent} */ event) => clamp(Math.floor(scale.timeAt(event) - since), 0, cells.length / rows - 1) * rows +
    clamp(Math.floor((event.clientY - canvas.getBoundingClientRect().top) / height), 0, rows - 1);

  const paint = (/** @type {(Times | null)[]} */ ...chosen) => {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    cells.forEach((count, cell) => {
      const second = since + Math.floor(cell / rows), middle = since + (cell + 0.5) / rows;
      const left = Math.round(scale.x(second)), isIn = chosen.some(times => times && times[0] <= middle && middle <= times[1]);
      const strength = count && 0.1 + 0.9 * count / most;
      pen.fillStyle = style.getPropertyValue(isIn ? "--link" : "--more");
      pen.globalAlpha = isIn ? 0.25 + 0.75 * strength : 0.04 + 0.96 * strength;
      pen.fillRect(left, cell % rows * height, Math.round(scale.x(second + 1)) - left, height);
    });
    Object.assign(pen, { globalAlpha: 1, fillStyle: style.getPropertyValue("--aside"), font: `11px ${style.fontFamily}`, textAlign: "right" });
    ["0 s", "0.5 s", "1 s"].forEach((label, i) => pen.fillText(label, PLOT.left - 5, 9 + i * (canvas.clientHeight - 10) / 2));
  };

  paint(...[state.range, state.base].map(text => isExact(text) ? parseTimes(text) : null));
  canvas.title = `Each cell is ${showDuration(1 / rows)}. The strongest has ${showCount(most)} samples. Drag from one cell to another.`;
  onDrag("heat", (down, now) => {
    paint(between(cellAt(down), cellAt(now)));
    byId("range").textContent = showTimes(source.about, between(cellAt(down), cellAt(now)));
  }, (down, up) => change({ [down.shiftKey ? "base" : "range"]: spellTimes(between(cellAt(down), cellAt(up)), true) }));
  canvas.onkeydown = event => {
    const move = new Map([["ArrowUp", -1], ["ArrowDown", 1], ["ArrowLeft", -rows], ["ArrowRight", rows]]).get(event.key);
    if (!move || event.altKey) return;
    const [first, end] = (parseTimes(readState().range) ?? between(0, 0)).map(time => Math.round((time - since) * rows));
    const to = clamp((first === anchorCell ? end - 1 : first) + move, 0, cells.length - 1);
    anchorCell = !event.shiftKey ? to : first === anchorCell ? first : end - 1;
    event.preventDefault();
    change({ range: spellTimes(between(anchorCell, to), true) }, "arrows");
  };
}
