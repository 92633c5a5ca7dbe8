// One function's source or instructions, with the counts of the chosen range.
"use strict";

/** @typedef {{label: string, text: string, spots: number[]}} CodeRow */

/**
 * A line's samples include those of the code that was inlined into it.
 * @param {Listing} listing @returns {CodeRow[]}
 */
function sourceRows(listing) {
  /** @type {Map<string, Set<number>>} */
  const spotsAt = new Map();
  listing.spots.forEach(([, , , ...lines], spot) => {
    for (let i = 0; i < Math.max(lines.length, 1); i += 2) {
      const key = lines[i + 1] ? `${lines[i]}:${lines[i + 1]}` : i ? "" : "none";
      spotsAt.set(key, (spotsAt.get(key) ?? new Set()).add(spot));
    }
  });
  const rows = listing.files.flatMap(({ file, caveat, lines }, f) => [
    { label: "", text: file + (caveat ? ` (${caveat})` : ""), spots: [] },
    ...lines.flatMap(([number, text], i) => [
      ...i && lines[i - 1][0] + 1 < number ? [{ label: "…", text: "", spots: [] }] : [],
      { label: String(number), text, spots: [...spotsAt.get(`${f}:${number}`) ?? []] },
    ]),
  ]);
  const rest = spotsAt.get("none");
  return rest ? [...rows, { label: "", text: "(code without a line)", spots: [...rest] }] : rows;
}

/** @param {Listing} listing @returns {CodeRow[]} */
function assemblyRows({ spots, files }) {
  return spots.flatMap(([address, text, isAfterGap, file, line], i) => [
    ...isAfterGap ? [{ label: "…", text: "", spots: [] }] : [],
    ...line && (!i || file !== spots[i - 1][3] || line !== spots[i - 1][4])
      ? [{ label: "", text: `${baseName(files[file].file)}:${line}  ${files[file].lines.find(([number]) => number === line)?.[1].trim() ?? ""}`, spots: [] }] : [],
    { label: address, text: text ?? "", spots: [i] },
  ]);
}

/**
 * Shares are relative to all samples in the range, as in the tables.
 * @param {Listing} listing @param {CodeRow[]} rows @param {Sums} sums @param {Sums | null} base
 */
function codeTable(listing, rows, sums, base) {
  const add = (/** @type {Float64Array} */ counts, /** @type {CodeRow} */ row) => row.spots.reduce((sum, spot) => sum + counts[listing.first + spot], 0);
  const hottest = rows.reduce((most, row) => Math.max(most, add(sums.weights, row)), 0);
  const titles = ["samples", "%", ...base ? ["points"] : [], ""].map(title => element("th", "number", title));

  return element("table", "", element("tr", "", ...titles, element("th", "")), ...rows.map(row => {
    const weight = add(sums.weights, row);
    const line = element("tr", weight && weight === hottest ? "hottest" : "",
      element("td", "number", weight ? showCount(add(sums.samples, row)) : ""),
      element("td", "number", weight ? showShare(weight, sums.weight) : ""),
      ...base ? [changeCell(changeOfShare(weight, add(base.weights, row), sums, base))] : [],
      element("td", "number aside", row.label), element("td", row.label ? "" : "aside", row.text));
    if (weight) line.style.background = `rgb(var(--heat) / ${0.06 + 0.4 * weight / hottest})`;
    return line;
  }));
}

/** @param {View} view @param {number} callee */
function drawCode(view, callee) {
  const { profile, state } = view;
  const last = profile.listings[profile.listings.length - 1];
  const [sums, base] = [view.range, view.base].map(span => {
    if (!span) return null;
    const { weight, count } = sumBuckets(view, profile.flat, span, 1, () => 0);
    return { ...sumBuckets(view, profile.spots, span, last ? last.first + last.spots.length : 0, id => id), weight, count };
  });
  const has = (/** @type {Listing} */ listing, /** @type {Sums | null} */ of) => of?.samples.subarray(listing.first, listing.first + listing.spots.length).some(Boolean);
  const builds = profile.listings.filter(listing => listing.function === callee);
  const parts = builds.filter(listing => has(listing, sums)).flatMap(listing => {
    const lack = state.assembly ? listing.no_code : listing.no_lines;
    const isSourceOnly = listing.no_code && !listing.no_lines;
    return [
      ...builds.length > 1 ? [element("h3", "", listing.build)] : [],
      ...lack ? [element("p", "aside", lack)] : [],
      // Lines differ between builds, so a build is only compared with itself.
      codeTable(listing, (state.assembly && !isSourceOnly) || listing.no_lines ? assemblyRows(listing) : sourceRows(listing), /** @type {Sums} */ (sums), has(listing, base) ? base : null),
    ];
  });
  const code = byId("code");

  byId("code-title").textContent = callee ? profile.functions[callee][0] : "Code";
  code.replaceChildren(...parts.length ? parts : [element("p", "aside", !callee ? "Choose a function."
    : builds.length ? "Its own code has no samples in this range."
      : "This page holds the code of the functions that used most CPU themselves, and this is not one. 'everprof annotate --symbol' shows any.")]);
  const hottest = code.querySelector(".hottest");
  if (hottest) code.scrollTop += hottest.getBoundingClientRect().top - code.getBoundingClientRect().top - code.clientHeight / 2;
}
