// Draws the page from the state in the address, and redraws it whenever that changes.
"use strict";

/** A server reads code from single rows, so for more samples it waits until a function is chosen. */
const MOST_SAMPLES_FOR_CODE = 2e6;
const LEAST_PAUSE = 2;
const LONGEST_PAUSE = 60;
/** Counts the drawings, so that one that is overtaken can stop. */
let drawings = 0;
/**
 * They stay in the chart while newer ones are looked for.
 * @type {Incident[]}
 */
let knownIncidents = [];

/**
 * Leaves out times that mean nothing here, as in an address that is meant for another page.
 * @param {Source} source
 */
function usableState({ about, isServed }) {
  const state = readState();
  for (const setting of /** @type {const} */ (["window", "range", "base"])) {
    const times = parseTimes(state[setting]);
    if (!times || !(isServed || spanOf(about.moments, times))) delete state[setting];
  }
  return state;
}

/**
 * Returns the chosen function, or else the first one in the table by symbol.
 * @param {Source} source @param {State} state
 */
async function findChosen(source, state) {
  if (state.function) return { name: state.function, place: state.in ?? "" };
  const view = await source.table(state, "symbol"), { functions, listings } = view.now.profile;
  if (source.isServed && sum(view.now, 1, () => 0).count > MOST_SAMPLES_FOR_CODE) return null;
  const { rows } = arrangeTable(source, state, view, "symbol");
  const listed = listings && new Set(listings.map(listing => listing.function));
  const first = rows.find(row => listed ? listed.has(row) : !functions[row].name.startsWith("["));
  if (first === undefined) return null;
  return { name: functions[first].name, place: functions[first].place };
}

/**
 * Says what is selected, and how well it was measured.
 * @param {Source} source @param {State} state @param {View} view
 */
function drawSummary(source, state, { now, base }) {
  const describe = (/** @type {Side} */ side, withDate = true) => {
    const sums = sum(side, 1, () => 0);
    if (!sums.seconds) return "no samples";
    return `${showTimes(source.about, timesOf(side.profile.moments, side.span)).slice(withDate ? 0 : 11)}: ` +
      `${showCount(sums.count)} samples, ${showRate(rateOf(sums.weight, sums))} ${rateName(eventOf(source, state))}`;
  };
  const dayOf = (/** @type {Side} */ side) => describe(side).slice(0, 10);

  byId("range").textContent = byId("range").title = state.base && !state.range && !base ? `Now choose the range to compare with ${describe(now)}`
    : (readState().range && !state.range ? "The address's range is not in this page. " : "") + describe(now) +
      (base ? `; baseline ${describe(base, dayOf(base) !== dayOf(now) || !sum(base, 1, () => 0).seconds)}` : state.range ? "" : ". Drag over the chart to choose a range");
  byId("header").textContent = now.profile.header.trim().replace(/\n/g, " · ");
}

/** @param {string[]} notes */
function drawNotes(notes) {
  const distinct = [...new Set(notes)];
  byId("notes").replaceChildren(...distinct.map(note => element("li", "", note)));
  byId("show-notes").hidden = !distinct.length;
  byId("show-notes").textContent = `${distinct.length} note${distinct.length === 1 ? "" : "s"}${distinct.some(note => /\bis pruned/.test(note)) ? ", on pruning too" : ""}`;
}

/** @param {Source} source */
async function draw(source) {
  const drawing = ++drawings, state = usableState(source);
  /** @type {string[]} */
  const notes = [];
  /** @type {<T>(id: string, loading: Promise<T>, paint: (loaded: T) => string[] | void) => Promise<void>} */
  const pane = async (id, loading, paint) => {
    const problem = /** @type {Element} */ (byId(id).querySelector(".problem"));
    byId(id).setAttribute("aria-busy", "true");
    const [outcome] = await Promise.allSettled([loading]);
    if (drawing !== drawings) return;
    problem.textContent = outcome.status === "rejected" ? outcome.reason.message : "";
    byId(id).setAttribute("aria-busy", "false");
    if (outcome.status === "fulfilled") keepingFocus(() => notes.push(...paint(outcome.value) ?? []));
    drawNotes(notes);
  };

  document.body.dataset.busy = "true";
  if (isServer(source)) cancelOvertaken(addressOfIncidents(source, state));
  // The stacks take longest, so they are asked for first.
  const stacks = source.stacks(state), table = source.table(state, tableOf(source, state)), chart = source.chart(state);
  const chosen = findChosen(source, state).catch(() => null);

  keepingFocus(() => drawControls(source, state));
  chosen.then(found => {
    if (drawing !== drawings) return;
    byId("code-title").textContent = byId("code-title").title = found?.name ?? "Code";
    drawCommands(source, state, found);
  });
  await Promise.all([
    pane("chart-pane", chart, side => {
      drawChart(source, state, side);
      drawIncidents(source, state, knownIncidents);
      return side.profile.notes;
    }),
    pane("flame-pane", stacks, view => {
      drawFlame(source, state, view);
      return view.now.profile.notes;
    }),
    pane("table-pane", Promise.all([table, chosen]), ([view, found]) => {
      drawSummary(source, state, view);
      drawTable(source, state, view, found);
      return view.now.profile.notes;
    }),
    pane("calls-pane", Promise.all([stacks, chosen]), ([view, found]) => drawCalls(state, view, found)),
    pane("code-pane", Promise.all([chosen, chosen.then(found => found && drawing === drawings ? loadCode(source, state, found) : null)]), ([found, code]) => {
      drawCode(state, found, code);
      return code?.notes;
    }),
    !byId("heat-pane").hidden && pane("heat-pane", source.heat(state), profile => {
      drawHeat(source, state, profile);
      return profile.notes;
    }),
  ]);
  if (drawing !== drawings) return;
  delete document.body.dataset.busy;
  // The search for incidents begins only now, and nothing waits for it.
  source.incidents(state).then(found => {
    if (drawing === drawings) keepingFocus(() => drawIncidents(source, state, knownIncidents = found));
  }, error => drawing === drawings && drawNotes([...notes, `No incidents are shown. ${error.message}`]));
}

/**
 * Redraws when there are new samples. A longer window, or a slower drawing, is renewed less often.
 * @param {Server} server
 */
async function followPresent(server) {
  for (let took = 0; ;) {
    const [since, until] = windowOf(server, readState());
    await new Promise(wake => setTimeout(wake, 1000 * clamp(Math.max((until - since) / 400, 10 * took), LEAST_PAUSE, LONGEST_PAUSE)));
    const isInUse = () => document.body.dataset.busy || byId("chart").onpointermove || byId("heat").onpointermove || document.querySelector("dialog[open]");
    if (document.hidden || isInUse()) continue;
    const started = performance.now();
    if (await server.refresh(readState()).catch(() => false) && !isInUse()) await draw(server);
    took = (performance.now() - started) / 1000;
  }
}

async function start() {
  const embedded = byId("profile").textContent?.trim();
  applyTheme(false);
  byId("header").textContent = "Loading…";
  // The token has become a cookie, and must not travel on with a copy of the address.
  if (!embedded) history.replaceState(null, "", location.pathname + location.hash);
  const source = embedded ? await openFile(embedded) : await openServer();
  let { run } = readState();

  document.title = `Everprof: ${source.about.header.split("\n")[0]}`;
  /** @type {HTMLElement} */ (document.querySelector("main")).hidden = false;
  listenToControls(source);
  addEventListener("hashchange", async () => {
    if (isServer(source) && run !== (run = readState().run)) {
      document.body.dataset.busy = "true";
      await source.refresh(readState()).catch(() => false);
    }
    draw(source);
  });
  addEventListener("resize", () => draw(source));
  if (isServer(source)) followPresent(source);
  // The layers get their colours from all samples, where those are at hand.
  else colourLayers(stackLayers(await source.chart({}), readState()));
  await draw(source);
}

start().then(() => document.body.dataset.ready = String(performance.now()), error => {
  byId("header").textContent = `The profile could not be read${byId("profile").textContent?.trim() ? ", and may have been cut short in copying" : ""}: ${error.message}`;
});
