// Draws the page from the state in the URL, and redraws it whenever the URL changes.
"use strict";

function applyTheme() {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  document.documentElement.dataset.theme = readState().theme ?? usual;
}

/** @param {View} view */
function drawControls(view) {
  const { profile, state } = view;
  const describe = (/** @type {Span} */ span) => {
    const sums = sumBuckets(view, profile.flat, span, 1, () => 0);
    return `${showSpan(profile, span)}: ${showCount(sums.count)} samples, ${showRate(sums.weight * profile.unit / (sums.seconds || 1))} ${rateName(profile)}`;
  };

  byId("range").textContent = view.base && !state.range ? "Now drag over the range to compare with the baseline"
    : describe(view.range) + (view.base ? `; baseline ${describe(view.base)}` : state.range ? "" : ". Drag to choose a range");
  byId("compare").hidden = !state.range || !!view.base;
  byId("swap").hidden = !state.range || !view.base;
  byId("clear").hidden = !state.range && !view.base;
  byId("unzoom").hidden = !state.zoom;
  byId("invert").setAttribute("aria-pressed", String(!!state.invert));
  byId("show-source").setAttribute("aria-pressed", String(!state.assembly));
  byId("show-assembly").setAttribute("aria-pressed", String(!!state.assembly));
  /** @type {HTMLInputElement} */ (byId("search")).value = state.search ?? "";
}

/** @param {Profile} profile */
function draw(profile) {
  const view = makeView(profile);
  const focused = /** @type {HTMLElement | null} */ (document.activeElement)?.dataset.key;

  applyTheme();
  drawControls(view);
  drawChart(view);
  drawFlame(view);
  const first = drawTable(view), chosen = Number(view.state.function);
  drawCode(view, profile.functions[chosen] ? chosen : first ?? 0);
  if (focused && document.activeElement === document.body)
    [...document.querySelectorAll("button")].find(other => other.dataset.key === focused)?.focus({ preventScroll: true });
}

function listenToControls() {
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  /** @type {Record<string, () => void>} */
  const clicks = {
    theme: () => change({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" }, true),
    compare: () => change({ base: readState().range, range: "" }),
    swap: () => change({ base: readState().range, range: readState().base }),
    clear: () => change({ base: "", range: "" }),
    invert: () => change({ invert: readState().invert ? "" : "1", zoom: "" }),
    unzoom: () => change({ zoom: "" }),
    "show-source": () => change({ assembly: "" }),
    "show-assembly": () => change({ assembly: "1" }),
  };
  const back = () => {
    const setting = /** @type {const} */ (["search", "zoom", "base", "range", "image", "cgroup", "app"]).find(name => readState()[name]);
    search.blur();
    if (setting) change({ [setting]: "" });
  };
  const keys = new Map([["t", clicks.theme], ["b", clicks.compare], ["i", clicks.invert], ["a", () => toggle("assembly")], ["/", () => search.focus()], ["Escape", back]]);

  for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
  search.oninput = () => change({ search: search.value }, true);
  onkeydown = event => {
    const action = keys.get(event.key);
    if (!action || event.ctrlKey || event.metaKey || event.altKey || (event.target === search && action !== back)) return;
    event.preventDefault();
    action();
  };
}

async function start() {
  applyTheme();
  const profile = await readProfile(byId("profile").textContent ?? "");

  document.title = `Everprof: ${profile.header.split("\n")[0]}`;
  byId("header").textContent = profile.header;
  byId("chart-title").textContent = profile.measures_cpu ? "Cores in use" : `${profile.event} a second`;
  byId("notes").append(...profile.notes.map(note => element("li", "", note)));
  /** @type {HTMLElement} */ (document.querySelector("main")).hidden = false;
  listenToControls();
  listenToChart(profile);
  addEventListener("hashchange", () => draw(profile));
  addEventListener("resize", () => drawChart(makeView(profile)));
  draw(profile);
  document.body.dataset.ready = String(performance.now());
}

start().catch(error => byId("header").append(` It could not be read, and may have been cut short in copying: ${error}`));
