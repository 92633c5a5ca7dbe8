// The tables by symbol, image, application and cgroup.
"use strict";

/**
 * @typedef {{names: string[], keyOf: (callee: number, who: number) => number,
 *   choose: (row: number) => State}} Grouping
 * @typedef {{title: string, value: (row: number) => number | string,
 *   cell: (row: number) => HTMLElement}} Column
 */

const MAX_ROWS = 300;
const TABLES = ["symbol", "image", "app", "cgroup"];

/** @param {View} view @param {string} table @returns {Grouping} */
function grouping({ profile, state }, table) {
  const { functions, images, whos } = profile;
  if (table === "symbol")
    return { names: functions.map(([name]) => name), keyOf: callee => callee, choose: row => ({ function: String(row) }) };
  if (table === "image")
    return { names: images.map(([path]) => path), keyOf: callee => functions[callee][1], choose: row => ({ image: images[row][0], table: "" }) };
  const values = whos.map(who => who[table === "app" ? 0 : 1]), names = [...new Set(values)];
  const rows = values.map(value => names.indexOf(value));
  return { names, keyOf: (_, who) => rows[who], choose: row => ({ [table]: state[table === "app" ? "app" : "cgroup"] ? "" : names[row], zoom: "" }) };
}

/** @param {View} view @param {string} table @param {Grouping} by @param {Sums} sums @param {Sums | null} base */
function listColumns({ profile }, table, by, sums, base) {
  /** @type {(title: string, value: (row: number) => number, show: (value: number) => string) => Column} */
  const numbers = (title, value, show) => ({ title, value, cell: row => element("td", "number", show(value(row))) });
  const rate = (/** @type {Sums} */ of) => (/** @type {number} */ row) => of.weights[row] * profile.unit / (of.seconds || 1);
  const imageOf = (/** @type {number} */ row) => baseName(profile.images[profile.functions[row][1]][0]);
  const columns = [
    numbers("samples", row => sums.samples[row], showCount),
    numbers("%", row => sums.weights[row], weight => showShare(weight, sums.weight)),
    numbers(rateName(profile), rate(sums), showRate),
  ];

  if (base) {
    const points = (/** @type {number} */ row) => changeOfShare(sums.weights[row], base.weights[row], sums, base);
    columns.push(numbers("baseline", rate(base), showRate), { title: "points", value: points, cell: row => changeCell(points(row)) });
  }
  columns.push({ title: table, value: row => by.names[row], cell: row => element("td", "", button(by.names[row], () => change(by.choose(row)))) });
  if (table === "symbol") columns.push({ title: "image", value: imageOf, cell: row => element("td", "aside", imageOf(row)) });
  return columns;
}

/**
 * Draws the table. In the table by symbol, returns the first function whose code the page has.
 * @param {View} view
 */
function drawTable(view) {
  const { profile, state } = view;
  const table = TABLES.find(name => name === state.table) ?? "symbol";
  const by = grouping(view, table);
  const [sums, base] = [view.range, view.base].map(span => span && sumBuckets(view, profile.flat, span, by.names.length, by.keyOf));
  const all = /** @type {Sums} */ (sums);
  const columns = listColumns(view, table, by, all, base);
  const sorted = columns.find(column => column.title === state.sort?.replace(/^-/, "")) ?? columns[base ? 4 : 1];
  const isAscending = state.sort === sorted.title;
  const matches = findFunctions(view);
  const isListed = (/** @type {number} */ row) => table !== "symbol" ||
    (!state.search || matches[row]) && (!state.image || profile.images[profile.functions[row][1]][0] === state.image);
  const rows = [...by.names.keys()].filter(row => (all.samples[row] || base?.samples[row]) && isListed(row))
    .map(row => ({ row, value: sorted.value(row) }))
    .sort((a, b) => (+(a.value > b.value) - +(a.value < b.value)) * (isAscending ? 1 : -1) || all.weights[b.row] - all.weights[a.row]);

  const heads = columns.map(column => {
    const isText = typeof column.value(0) === "string";
    const ascends = column === sorted ? !isAscending : isText;
    const head = element("th", isText ? "" : "number", button(column.title, () => change({ sort: (ascends ? "" : "-") + column.title })));
    if (column === sorted) head.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    return head;
  });
  const lines = rows.slice(0, MAX_ROWS).map(({ row }) =>
    element("tr", table === "symbol" && String(row) === state.function ? "chosen" : "", ...columns.map(column => column.cell(row))));
  byId("table").replaceChildren(element("thead", "", element("tr", "", ...heads)), element("tbody", "", ...lines));
  byId("tabs").replaceChildren(
    ...TABLES.map(name => button(`By ${name}`, () => change({ table: name, sort: "" }), name === table)),
    .../** @type {const} */ (["app", "cgroup", "image"]).flatMap(name => state[name] ? [button(`${baseName(state[name] ?? "")} ×`, () => change({ [name]: "" }))] : []),
    element("span", "aside", rows.length > MAX_ROWS ? `the first ${MAX_ROWS} of ${showCount(rows.length)}; search narrows them` : ""));
  return table === "symbol" ? rows.find(({ row }) => profile.listings.some(listing => listing.function === row))?.row : undefined;
}
