// The buttons, filters and keys that change the state.
"use strict";

/** @type {[string, string][]} */
const WAITS = [["All waits", ""], ["For a lock", "lock"], ["For the disk", "disk"], ["For a CPU", "cpu"], ["In the kernel", "kernel"], ["Idle", "idle"]];

/** @type {[string, number][]} */
const WINDOWS = [["5 min", 300], ["1 h", 3600], ["1 d", DAY], ["7 d", 7 * DAY], ["30 d", 30 * DAY]];

/** @param {boolean} flips Whether to change to the other theme, and remember that. */
function applyTheme(flips) {
  const { dataset } = document.documentElement;
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = flips ? dataset.theme === "dark" ? "light" : "dark" : usual;
  try {
    if (flips) localStorage.setItem("everprof-theme", dataset.theme);
    dataset.theme = localStorage.getItem("everprof-theme") ?? usual;
  } catch (error) {
    // A browser may refuse storage, and the theme then lasts only as long as the page.
  }
}

/**
 * Shows a window of another length or place. One that reaches the present follows it.
 * @param {Source} source @param {number} factor @param {number} shift In lengths of the window.
 */
function moveWindow(source, factor, shift) {
  const { about } = source, [since, until] = windowOf(source, readState());
  const length = (until - since) * factor, start = Math.max((since + until - length) / 2 + shift * length, about.since);
  if (start + length < about.until) change({ window: spellTimes([start, start + length]), last: "" });
  else change({ window: "", last: length < about.until - about.since ? String(+length.toFixed(3)) : "" });
}

/** @param {Source} source @param {State} state */
function drawWindows(source, state) {
  const isWhole = !state.window && !state.last, held = source.about.until - source.about.since;
  const preset = (/** @type {string} */ label, /** @type {string} */ last) =>
    button(label, () => change({ window: "", last, range: "" }), !state.window && (state.last ?? "") === last);

  byId("windows").replaceChildren(
    ...isWhole ? [] : [
      titled(button("‹", () => moveWindow(source, 1, -0.5)), "Earlier"),
      titled(button("−", () => moveWindow(source, 4, 0)), "Show a longer time"),
      titled(button("›", () => moveWindow(source, 1, 0.5)), "Later"),
    ],
    ...WINDOWS.filter(([, seconds]) => source.isServed && (seconds < held || seconds === WINDOWS[0][1]))
      .map(([label, seconds]) => titled(preset(label, String(seconds)), `The latest ${label}, following the present`)),
    ...source.isServed || !isWhole ? [preset("All", "")] : []);
}

/** @param {Source} source @param {State} state */
function drawChips(source, state) {
  /** @type {(setting: Setting, label: string, value?: string) => HTMLElement[]} */
  const chip = (setting, label, value = state[setting]) =>
    value ? [titled(button(`${label}: ${setting === "zoom" ? value : baseName(value)} ×`, () => change({ [setting]: "" })), `${value}. Click to remove this filter.`)] : [];

  byId("chips").replaceChildren(
    ...source.keys.flatMap(key => [...chip(key, key), ...chip(ofBase(key), `baseline ${key}`)]),
    ...chip("zoom", "zoom", state.zoom?.split("\n").pop()?.split("\t")[0]));
}

/**
 * Fills a select, which is hidden unless there is a choice.
 * @param {string} id @param {string[][]} choices @param {string} value
 */
function drawSelect(id, choices, value) {
  if (byId(id).dataset.choices !== String(choices)) byId(id).replaceChildren(...choices.map(([label, key]) => new Option(label, key)));
  byId(id).dataset.choices = String(choices);
  byId(id).hidden = choices.length < 2;
  field(id).value = value;
}

/** @param {Source} source @param {State} state */
function drawControls(source, state) {
  const { about } = source, event = eventOf(source, state), isComparing = !!selectionsOf(source, state)[1];
  const runs = Array.from({ length: about.runs ?? 0 }, (_, i) => [`Run ${i + 1}`, String(i + 1)]);
  const shown = {
    compare: state.range && !state.base, swap: isComparing, clear: state.range || state.base, narrow: (state.range || state.base) && !isExact(state.range),
    unzoom: state.zoom, measure: isComparing, frames: source.isServed, pprof: source.isServed, "with-callees": source.isServed,
    "show-heat": about.has_timeline, "heat-pane": about.has_timeline && state.heat, filter: true,
  };
  const pressed = { invert: state.invert, "show-source": !state.assembly, "show-assembly": state.assembly, "show-heat": state.heat };
  const values = { search: state.search ?? "", layers: state.layers ?? "", measure: state.measure ?? "", frames: state.frames ?? about.frames };

  for (const [id, is] of Object.entries(shown)) byId(id).hidden = !is;
  for (const [id, is] of Object.entries(pressed)) byId(id).setAttribute("aria-pressed", String(!!is));
  for (const [id, value] of Object.entries(values)) if (field(id).value !== value) field(id).value = value;
  drawSelect("event", about.events.map(({ name }) => [name, name]), event.name);
  drawSelect("wait", source.isServed && event.name === "off-cpu" ? WAITS : [], state.wait ?? "");
  drawSelect("run", runs.length + +!!about.has_daemon_history < 2 ? [] : [["Latest run", ""], ...about.has_daemon_history ? [["Daemon", "daemon"]] : [], ...runs, ["All runs", "all"]], state.run ?? "");
  drawChips(source, state);
  drawWindows(source, state);
  byId("chart-title").textContent = event.measure === "cpu" ? "Cores in use" : event.name === "off-cpu" ? "Waiting threads" : `${event.name} a second`;
  byId("tabs").replaceChildren(...["symbol", ...source.keys].map(key =>
    button(key === "symbol" ? "By symbol" : key, () => change({ table: key === "symbol" ? "" : key, sort: "" }), key === tableOf(source, state))));
}

/** @param {Source} source */
function listenToFilter(source) {
  const key = () => /** @type {Key} */ (field("filter-key").value), input = field("filter-value");
  const showButtons = () => byId("filter-add").hidden = byId("filter-base").hidden = !input.value;

  drawSelect("filter-key", source.keys.map(each => [each, each]), "app");
  input.oninput = showButtons;
  input.onfocus = async () => {
    const asked = key(), state = { ...readState(), [asked]: "", search: "", sort: "" };
    const table = await source.table(state, asked).then(view => arrangeTable(source, state, view, asked), () => null);
    byId("filter-values").replaceChildren(...table?.rows.slice(0, MAX_ROWS).map(row => new Option(table.names[row])) ?? []);
  };
  byId("filter").onsubmit = event => {
    event.preventDefault();
    if (input.value.trim()) change({ [event.submitter === byId("filter-base") ? ofBase(key()) : key()]: input.value.trim() });
    input.value = "";
    showButtons();
  };
}

function swapSides() {
  const state = readState();
  const filters = KEYS.filter(key => state[ofBase(key)]).flatMap(key => [[key, state[ofBase(key)]], [ofBase(key), state[key] ?? "*"]]);
  change({ ...Object.fromEntries(filters), ...state.range && state.base ? { base: state.range, range: state.base } : {} });
}

/** @param {Server} server */
async function downloadPprof(server) {
  const link = document.createElement("a");
  byId("pprof").textContent = "pprof…";
  try {
    link.href = URL.createObjectURL(await server.pprof(readState()));
    link.download = "everprof.pb.gz";
    link.click();
    URL.revokeObjectURL(link.href);
  } catch (error) {
    byId("notes").prepend(element("li", "more", `No pprof file: ${/** @type {Error} */ (error).message}`));
    openDialog("notes");
  }
  byId("pprof").textContent = "pprof";
}

/** @param {string} name */
function openDialog(name) {
  /** @type {HTMLDialogElement} */ (byId(`${name}-dialog`)).showModal();
}

/** Takes back the most specific choice. */
function stepBack() {
  const state = readState();
  /** @type {Setting[]} */
  const order = ["search", "zoom", ...KEYS.map(ofBase), "base", "range", ...KEYS, "window"];
  const setting = order.find(name => state[name]);
  if (document.activeElement === byId("search")) byId("flame").focus();
  if (setting) change({ [setting]: "" });
}

/** @param {Source} source */
function listenToControls(source) {
  /** @type {Record<string, () => void>} */
  const clicks = {
    theme: () => { applyTheme(true); change({}); },
    compare: () => readState().range && change({ base: readState().range, range: "" }),
    swap: swapSides,
    clear: () => change({ base: "", range: "" }),
    narrow: zoomToRange,
    invert: () => change({ invert: readState().invert ? "" : "1", zoom: "" }),
    unzoom: () => change({ zoom: "" }),
    pprof: () => isServer(source) && downloadPprof(source),
    "with-callees": () => toggle("callees"),
    "show-heat": () => source.about.has_timeline && toggleHeat(source),
    "show-source": () => change({ assembly: "" }),
    "show-assembly": () => change({ assembly: "1" }),
    "show-commands": () => openDialog("commands"),
    "show-notes": () => openDialog("notes"),
    "show-keys": () => openDialog("keys"),
  };
  const focus = (/** @type {string} */ selector) => () => /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus();
  const keys = new Map(Object.entries({
    t: clicks.theme, b: clicks.compare, i: clicks.invert, h: clicks["show-heat"], z: zoomToRange, "?": clicks["show-keys"],
    a: () => toggle("assembly"), "-": () => moveWindow(source, 4, 0), Escape: stepBack,
    "/": focus("#search"), r: focus("#chart"), f: focus("#flame"), c: focus("#listing"), l: focus("#table [tabindex='0']"),
  }));

  for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
  for (const id of ["event", "wait", "layers", "measure"]) byId(id).onchange = () => change({ [id]: field(id).value });
  byId("frames").onchange = () => change({ frames: field("frames").value, zoom: "" });
  byId("run").onchange = () => change({ run: field("run").value, window: "", range: "", base: "" });
  byId("search").oninput = () => change({ search: field("search").value }, "typing");
  listenToFilter(source);
  onkeydown = event => {
    const action = keys.get(event.key), target = /** @type {Element} */ (event.target);
    const isTyping = target.matches("input") && !(target === byId("search") && action === stepBack);
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (!action) return rove(event);
    event.preventDefault();
    action();
  };
}
