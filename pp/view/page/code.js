// One function's source or instructions, with the counts of the chosen range.
"use strict";

/**
 * @typedef {{text: string, isAfterGap: boolean, lines: [string, number][], samples: number,
 *   weights: [number, number]}} Instruction Its weights are those in the range and in the baseline.
 * @typedef {{listing: Listing, instructions: Map<string, Instruction>,
 *   files: Map<string, {caveat: string | null, lines: Map<number, string>}>}} Build
 * @typedef {{label: string, text: string, parts: Instruction[]}} CodeRow
 * @typedef {{builds: Build[], sums: Sums[], withCallees: boolean, remarks: string[], notes: string[]}} Code
 */

const SHORT_LISTING = 200; // in rows, like the next
const CODE_ROWS_AT_ONCE = 40;
const CODE_ROW_HEIGHT = 17;
/** What was drawn last. While it stays, so does the scrolling. */
let drawnCode = "";

/** @param {Build} build @param {Listing} listing @param {Sums} sums @param {number} side */
function addListing({ instructions, files }, listing, sums, side) {
  for (const { file, caveat, lines } of listing.files)
    files.set(file, { caveat, lines: new Map([...files.get(file)?.lines ?? [], ...lines]) });
  listing.spots.forEach(([address, text, isAfterGap, ...numbers], i) => {
    /** @type {[string, number][]} */
    const lines = numbers.flatMap((file, at) => at % 2 ? [] : [[listing.files[file].file, numbers[at + 1]]]);
    const known = instructions.get(address) ?? { text: text ?? "", isAfterGap, lines, samples: 0, weights: [0, 0] };
    known.isAfterGap = known.isAfterGap && isAfterGap;
    known.samples += side ? 0 : sums.samples[listing.first + i];
    known.weights[side] += sums.weights[listing.first + i];
    instructions.set(address, known);
  });
}

/**
 * Returns each build of the function that has samples. Lines differ between builds, so a build is
 * only compared with itself.
 * @param {View} view @param {Chosen} chosen
 */
function gatherBuilds({ now, base }, chosen) {
  /** @type {Map<string, Build>} */
  const builds = new Map();
  const sums = (base ? [now, base] : [now]).map((side, number) => {
    const { listings = [], functions, siteSpots } = side.profile;
    const counts = sum(side, listings.reduce((size, { spots }) => size + spots.length, 0), site => siteSpots[site]);
    for (const listing of listings.filter(each => isChosen(functions[each.function], chosen))) {
      if (!counts.samples.subarray(listing.first, listing.first + listing.spots.length).some(Boolean)) continue;
      const build = builds.get(listing.build) ?? { listing, instructions: new Map(), files: new Map() };
      builds.set(listing.build, build);
      addListing(build, listing, counts, number);
    }
    return counts;
  });
  return { builds: [...builds.values()], sums };
}

/**
 * Says why a frame has no code, if it is no function at all.
 * @param {Profile} profile @param {Chosen} chosen
 */
function whyNoFunction({ functions, images }, chosen) {
  const callee = functions.find(each => isChosen(each, chosen));
  if (chosen.name === "[pruned]") return "This is not a function. It stands for those that were too rare to keep apart here. A shorter range has more of them.";
  if (chosen.name === "[truncated]") return "This is not a function. It stands for the callers that could not be found.";
  if (!callee?.isUnnamed) return "";
  const { path, no_names } = images[callee.image];
  return `This code has no symbols, so its functions in ${baseName(path)} are unknown${no_names ? `: ${no_names}` : ""}.`;
}

/** @param {Profile} profile */
function codeHasCallers({ siteNodes }) {
  return siteNodes[0] > 0;
}

/** @param {Source} source @param {State} state @param {View} view @param {Chosen} chosen @param {boolean} isEmpty */
function limitsOfFile(source, state, { now }, chosen, isEmpty) {
  const { listings = [], functions, moments } = now.profile, asked = spanOf(moments, selectionsOf(source, state)[0].times);
  if (isEmpty)
    return [listings.some(listing => isChosen(functions[listing.function], chosen)) ? "Its own code has no samples in this selection."
      : "This page holds the code of the functions that had most samples themselves, and this is not one. 'everprof serve' and 'everprof annotate --symbol' show any."];
  return [
    ...state.zoom && !codeHasCallers(now.profile) ? ["These counts are from all of its callers. A page of a shorter range has the zoomed frame's."] : [],
    ...String(asked) === String(now.span) && !isExact(state.range) ? [] : [`These counts are for ${showTimes(now.profile, timesOf(moments, now.span))}. A page of a shorter range has finer ones.`],
  ];
}

/**
 * A function without samples of its own is shown with those of its callees, where that is possible.
 * @param {Source} source @param {State} state @param {Chosen} chosen @returns {Promise<Code>}
 */
async function loadCode(source, state, chosen, withCallees = source.isServed && !!state.callees) {
  const reason = chosen.name.startsWith("[") && whyNoFunction((await source.stacks(state)).now.profile, chosen);
  if (reason) return { builds: [], sums: [], withCallees: false, remarks: [reason], notes: [] };
  const view = await source.code(state, chosen, withCallees), { builds, sums } = gatherBuilds(view, chosen);
  if (!builds.length && source.isServed && !withCallees) return loadCode(source, state, chosen, true);
  const remarks = !source.isServed ? limitsOfFile(source, state, view, chosen, !builds.length)
    : builds.length ? [] : ["It has no samples in this selection."];
  return { builds, sums, withCallees, remarks, notes: view.now.profile.notes };
}

/**
 * A line's samples include those of the code that was inlined into it.
 * @param {Build} build @returns {CodeRow[]}
 */
function sourceRows({ instructions, files }) {
  /** @type {Map<string, Instruction[]>} */
  const partsAt = new Map();
  for (const part of instructions.values())
    for (const key of new Set(part.lines[0]?.[1] ? part.lines.map(String) : ["none", ...part.lines.map(String)]))
      partsAt.set(key, [...partsAt.get(key) ?? [], part]);
  const rows = [...files].flatMap(([file, { caveat, lines }]) => [
    { label: "", text: file + (caveat ? ` (${caveat})` : ""), parts: [] },
    ...[...lines].sort(([a], [b]) => a - b).flatMap(([number, text], i) => [
      ...i && !lines.has(number - 1) ? [{ label: "…", text: "", parts: [] }] : [],
      { label: String(number), text, parts: partsAt.get(String([file, number])) ?? [] },
    ]),
  ]);
  const rest = partsAt.get("none");
  return rest ? [...rows, { label: "", text: "(code without a line)", parts: rest }] : rows;
}

/** @param {Build} build @returns {CodeRow[]} */
function assemblyRows({ instructions, files }) {
  const sorted = [...instructions].sort(([a], [b]) => a.length - b.length || (a < b ? -1 : 1));
  return sorted.flatMap(([address, part], i) => {
    const [file, line] = part.lines[0] ?? ["", 0];
    return [
      ...part.isAfterGap ? [{ label: "…", text: "", parts: [] }] : [],
      ...line && String(part.lines[0]) !== String(sorted[i - 1]?.[1].lines[0])
        ? [{ label: "", text: `${baseName(file)}:${line}  ${files.get(file)?.lines.get(line)?.trim() ?? ""}`, parts: [] }] : [],
      { label: address, text: part.text, parts: [part] },
    ];
  });
}

/**
 * Laying rows out takes most of the time, so each part of a long listing is one tall, empty row until
 * it comes near the screen.
 * @param {Build} build @param {CodeRow[]} rows @param {Sums[]} sums @param {Map<HTMLElement, () => void>} waiting
 */
function codeTable({ instructions }, rows, [sums, base], waiting) {
  const weightOf = (/** @type {Instruction[]} */ parts, side = 0) => parts.reduce((total, part) => total + part.weights[side], 0);
  const [whole, before] = [0, 1].map(side => weightOf([...instructions.values()], side));
  const weights = rows.map(row => weightOf(row.parts)), hottest = weights.reduce((most, weight) => Math.max(most, weight), 0);
  const hottestAt = weights.indexOf(hottest);
  const titles = ["samples", "%", ...before ? ["change"] : [], ""].map(title => titled(element("th", "number", title), title === "%" ? "Of this function" : ""));
  const table = element("table", "", element("thead", "", element("tr", "", ...titles, element("th", ""))));
  const lineOf = (/** @type {CodeRow} */ { label, text, parts }) => {
    const weight = weightOf(parts), samples = parts.reduce((total, part) => total + part.samples, 0);
    const line = element("tr", weight && weight === hottest ? "hottest" : "",
      element("td", "number", samples ? showCount(samples) : ""),
      element("td", "number", samples ? showShare(weight, whole) : ""),
      ...before ? [changeCell(changeOfRate(weight, weightOf(parts, 1), sums, base))] : [],
      element("td", "number aside", label), element("td", label ? "" : "aside", text));
    if (weight) line.style.background = `rgb(var(--heat) / ${0.06 + 0.4 * weight / hottest})`;
    return line;
  };

  for (let first = 0; first < rows.length; first += CODE_ROWS_AT_ONCE) {
    const some = rows.slice(first, first + CODE_ROWS_AT_ONCE), spacer = element("tr", "", element("td", "")), body = element("tbody", "", spacer);
    const fill = () => body.replaceChildren(...some.map(lineOf));
    spacer.style.height = `${some.length * CODE_ROW_HEIGHT}px`;
    if (rows.length <= SHORT_LISTING || (first <= hottestAt && hottestAt < first + some.length)) fill();
    else waiting.set(body, fill);
    table.append(body);
  }
  return table;
}

/** @param {Map<HTMLElement, () => void>} waiting */
function fillCodeInSight(waiting) {
  const { top, bottom } = byId("listing").getBoundingClientRect(), margin = SPARE_ROWS * CODE_ROW_HEIGHT;
  const near = [...waiting].filter(([body]) => {
    const box = body.getBoundingClientRect();
    return box.bottom > top - margin && box.top < bottom + margin;
  });
  for (const [body, fill] of near) {
    waiting.delete(body);
    fill();
  }
}

/** @param {State} state @param {Chosen | null} chosen @param {Code | null} code */
function drawCode(state, chosen, code) {
  const pane = byId("listing"), scrolled = code ? pane.scrollTop : 0;
  const remarks = new Set(code?.remarks ?? ["Choose a function in the flame graph or the table."]);
  /** @type {Map<HTMLElement, () => void>} */
  const waiting = new Map();
  const parts = code?.builds.flatMap(build => {
    const { no_code, no_lines } = build.listing, lack = state.assembly ? no_code : no_lines;
    if (lack) remarks.add(asSentence(lack));
    return [
      ...code.builds.length > 1 ? [element("h3", "", build.listing.build)] : [],
      codeTable(build, no_lines || (state.assembly && !no_code) ? assemblyRows(build) : sourceRows(build), code.sums, waiting),
    ];
  }) ?? [];
  const drawn = JSON.stringify([chosen, state.assembly, state.range, code?.withCallees]);

  byId("with-callees").setAttribute("aria-pressed", String(!!code?.withCallees));
  byId("remarks").replaceChildren(...[...remarks].map(remark => element("p", "", remark)));
  pane.replaceChildren(...parts);
  if (!code) { // measuring would lay the whole page out
    drawnCode = drawn;
    pane.onscroll = null;
    return;
  }
  const hottest = pane.querySelector(".hottest");
  const offset = hottest ? hottest.getBoundingClientRect().top - pane.getBoundingClientRect().top + pane.scrollTop : 0;
  pane.scrollTop = drawn === drawnCode ? scrolled : offset < pane.clientHeight - 60 ? 0 : offset - pane.clientHeight / 2;
  drawnCode = drawn;
  (pane.onscroll = () => fillCodeInSight(waiting))();
}
