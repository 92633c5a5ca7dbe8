// Spells what the page shows as command lines.
"use strict";

/** @param {string} word */
function quoteWord(word) {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}

/** @param {Source} source @param {State} state @param {Choice} selection */
function selectionWords(source, state, selection) {
  const { database, frames, options = [] } = source.about, chosen = source.isServed && state.frames || frames;
  const pairs = [["db", database], ...timeOptions(source, selection), ["event", eventOf(source, state).name], ["wait", waitOf(source, state)],
    ["run", source.isServed ? state.run : ""], ["frames", chosen === "all" ? "" : chosen], ...filterOptions(selection)].filter(([, value]) => value);
  // The values of a repeated option are alternatives, so a filter replaces the page's own.
  const own = options.filter(word => !pairs.some(([name]) => word.startsWith(`--${name}=`)));
  return [...pairs.map(([name, value]) => `--${name}=${value}`), ...own];
}

/** @param {Source} source @param {State} state @param {Chosen | null} chosen */
function drawCommands(source, state, chosen) {
  const [now, base] = selectionsOf(source, state), key = tableOf(source, state);
  const frames = state.zoom?.split("\n").map(frame => frame.split("\t")[0]) ?? [];
  const app = state.invert ? undefined : frames.shift(), inner = frames.filter(name => !name.startsWith("[")).pop();
  const wordsOf = (/** @type {Choice} */ selection) =>
    [...selectionWords(source, state, selection), ...app && !new Map(selection.filters).has("app") ? [`--app=${app}`] : []];
  const words = wordsOf(now), focus = inner ? [`--focus=${inner}`] : [];
  const by = `--by=${key === "symbol" ? "image,symbol" : key === "thread" ? "comm" : key}`;
  /** @type {(title: string, ...command: string[]) => HTMLElement[]} */
  const entry = (title, ...command) => [element("p", "", title), element("pre", "", ["everprof", ...command].map(quoteWord).join(" "))];

  byId("commands").replaceChildren(
    ...entry("The table", "report", ...words, ...focus, by),
    ...base ? entry("The comparison", "diff", by, ...focus, "--base", wordsOf(base).map(quoteWord).join(" "), "--new", words.map(quoteWord).join(" ")) : [],
    ...entry("The stacks, for pprof", "export", ...words, ...focus, "-o", "everprof.pb.gz"),
    ...chosen && !chosen.name.startsWith("[") ? entry("The code", "annotate", ...words, `--symbol=${chosen.name}`, ...state.assembly ? ["--assembly"] : []) : [],
    ...inner ? [element("p", "", "--focus takes every stack through that function, so it may select more than the zoomed frame.")] : [],
    ...now.isExact ? [element("p", "", "These commands take whole slices. 'everprof samples' takes exactly this range.")] : []);
}
