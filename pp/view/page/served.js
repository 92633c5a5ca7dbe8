// The source of a page that `everprof serve` sent: it asks the server for what each pane shows.
"use strict";

/**
 * @typedef {{packet: Promise<Profile>, canceller: AbortController, isDone: boolean, isWanted: boolean}} Question
 * @typedef {Source & {pprof: (state: State) => Promise<Blob>, refresh: (state: State) => Promise<boolean>}} Server
 */

const REMEMBERED_ANSWERS = 24;
const TOO_LARGE = 413;
/** @type {Map<string, Question>} */
const questions = new Map();

/** @param {string} route @param {(string | undefined)[][]} options Those without a value are left out. */
function addressOf(route, options) {
  return `api/${route}?${new URLSearchParams(/** @type {string[][]} */ (options.filter(([, value]) => value)))}`;
}

/** @param {string} address @param {AbortSignal} [signal] */
async function fetchAnswer(address, signal) {
  const response = await fetch(address, { signal }).catch(() => {
    throw new Error("The server does not answer. If it was started again, open the address that it printed.");
  });
  if (response.ok) return response;
  const { error, remedy } = await response.json().catch(() => ({ error: `the server answered ${response.status} ${response.statusText}` }));
  throw Object.assign(new Error(asSentence(remedy ? `${error}; ${remedy}` : error)), { status: response.status });
}

/**
 * Returns a remembered answer, or asks for it.
 * @param {string} address @param {(signal: AbortSignal) => Promise<Profile>} [load]
 */
function ask(address, load = signal => fetchAnswer(address, signal).then(readPacket)) {
  const canceller = new AbortController();
  const question = questions.get(address) ??
    { packet: load(canceller.signal), canceller, isDone: false, isWanted: true };

  question.isWanted = true;
  questions.delete(address);
  questions.set(address, question);
  question.packet.then(() => question.isDone = true, error => {
    question.isDone = true;
    if (error.status !== TOO_LARGE && questions.get(address) === question) questions.delete(address);
  });
  return question.packet;
}

/**
 * Call it as a drawing begins. Questions that the drawing does not repeat at once are cancelled.
 * @param {string} later The address of a question that it will repeat later.
 */
function cancelOvertaken(later) {
  for (const [address, question] of questions) question.isWanted = address === later;
  setTimeout(() => {
    for (const [address, question] of questions) {
      if (question.isWanted || (question.isDone && questions.size <= REMEMBERED_ANSWERS)) continue;
      question.canceller.abort();
      questions.delete(address);
    }
  });
}

/** @param {State} state */
function zoomOptions({ zoom, invert }) {
  return [["zoom", zoom], ["invert", zoom && invert && "1"]];
}

/**
 * A window that follows the present asks anew only now and then.
 * @param {Source} server @param {State} state
 */
function addressOfIncidents(server, state) {
  const [since, until] = windowOf(server, state), round = state.window ? 1 : 2 ** Math.ceil(Math.log2(Math.max((until - since) / 100, 30)));
  const times = [["since", `@${Math.floor(since / round) * round}`], ["until", `@${Math.ceil(until / round) * round}`]];
  return addressOf("incidents", [...times, ["run", state.run], ["host", state.host]]);
}

/** @param {Profile} profile @param {Buckets} buckets @param {number} step @returns {Side} */
function sideAt(profile, buckets, step) {
  return { profile, buckets, span: [step, step] };
}

/**
 * The server began on the stacks of all of history when it sent this page. They answer the
 * question at `address`, unless samples have arrived since. With several events, the server sends
 * what it would for `about`.
 * @param {Source} server @param {string} address
 */
function askForOpening(server, address) {
  ask(address, async signal => {
    const opening = await fetchAnswer("api/opening", signal).then(readPacket).catch(error => error.status === TOO_LARGE ? Promise.reject(error) : null);
    const fits = opening?.since === server.about.since && opening.until === server.about.until &&
      !("runs" in opening) && opening.events[0]?.name === eventOf(server, {}).name;
    return fits ? opening : fetchAnswer(address, signal).then(readPacket);
  });
}

/** @returns {Promise<Server>} */
async function openServer() {
  let { run } = readState();
  const about = (/** @type {string} */ since) => fetchAnswer(addressOf("about", [["run", run], ["since", since]])).then(readPacket);

  /** @type {(state: State, selection: Choice) => (string | undefined)[][]} */
  const options = (state, selection) => [
    // A range that reaches into the future is a new question whenever there are more samples.
    ...timeOptions(server, { ...selection, times: [selection.times[0], Math.max(Math.min(selection.times[1], server.about.until + 1), selection.times[0] + 0.001)] }),
    ["exact", selection.isExact ? "1" : ""], ["event", eventOf(server, state).name], ["wait", waitOf(server, state)],
    ["frames", state.frames], ["run", run], ...filterOptions(selection),
  ];
  const inWindow = (/** @type {State} */ state) =>
    [...options(state, { ...selectionsOf(server, state)[0], times: windowOf(server, state), isExact: false }), ...zoomOptions(state)];
  /** @type {(route: string, state: State, more: (string | undefined)[][], buckets: "flat" | "stacks") => Promise<View>} */
  const both = async (route, state, more, buckets) => {
    const [now, base] = selectionsOf(server, state);
    const ofBaseline = base ? [...options(state, base), ...more].map(([name, value]) => [`base.${name}`, value]) : [];
    const profile = await ask(addressOf(route, [...options(state, now), ...more, ...ofBaseline]));
    return { now: sideAt(profile, profile[buckets], 0), base: base && sideAt(profile, profile[buckets], 1) };
  };

  /** @type {Server} */
  const server = {
    about: await about(""),
    isServed: true,
    keys: KEYS,
    chart: async state => {
      const [{ happenings }, counts] = await Promise.all([{ ...state, zoom: "" }, state].map(each => ask(addressOf("chart", inWindow(each)))));
      const profile = { ...counts, happenings };
      return { profile, buckets: profile.flat, span: [0, profile.moments.length - 1] };
    },
    incidents: async state => (await ask(addressOfIncidents(server, state))).incidents ?? [],
    heat: state => ask(addressOf("heat", inWindow(state))),
    table: (state, key) => both("table", state, [["by", key === "symbol" ? "" : key], ...zoomOptions(state)], "flat"),
    stacks: state => both("stacks", state, [], "stacks"),
    code: async (state, { name, place }, withCallees) => {
      const [now, base] = await Promise.all(selectionsOf(server, state).map(selection => selection &&
        ask(addressOf("code", [...options(state, selection), ...zoomOptions(state), ["function", name], ["in", place], ["callees", withCallees ? "1" : ""]]))
          .then(profile => sideAt(profile, profile.spots, 0))));
      return { now: /** @type {Side} */ (now), base };
    },
    pprof: state => fetchAnswer(addressOf("pprof", [...options(state, selectionsOf(server, state)[0]), ...zoomOptions(state)])).then(answer => answer.blob()),
    // Learns of new samples, or of another run. Returns whether there are any.
    refresh: async state => {
      const known = server.about, isFresh = run !== state.run || !known.until;
      run = state.run;
      const news = await about(isFresh ? "" : `@${known.until - 0.001}`);
      if (run !== state.run || (!isFresh && news.until <= known.until)) return false;
      const events = [...known.events, ...news.events.filter(({ name }) => known.events.every(event => event.name !== name))];
      const zone = [...known.zone, ...news.zone].filter(([, offset], i, all) => offset !== all[i - 1]?.[1]);
      const merged = isFresh ? news : news.runs !== known.runs ? await about("") : { ...news, since: known.since, events, zone };
      return !!Object.assign(server, { about: merged }).about.until;
    },
  };
  const [first, ofAll] = [readState(), {}].map(state => {
    const [now, base] = selectionsOf(server, state);
    return base ? "" : addressOf("stacks", options(state, now));
  });
  if (first === ofAll && !run) askForOpening(server, first);
  return server;
}

/** @param {Source} source @returns {source is Server} */
function isServer(source) {
  return source.isServed;
}
