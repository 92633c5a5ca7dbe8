// The table by symbol, or by one of the keys that can be filtered by.
"use strict";

/**
 * @typedef {{names: string[], keyOf: (id: number, who: number) => number,
 *   choose: (row: number) => State}} Grouping
 * @typedef {{title: string, hint?: string, isOptional?: boolean, value: (row: number) => number | string,
 *   cell: (row: number) => HTMLElement}} Column
 */

const FIRST_ROWS = 40; // the others are added once the table is scrolled
const MAX_ROWS = 300;

/** @param {Source} source @param {State} state @returns {Key | "symbol"} */
function tableOf({ keys }, state) {
  return keys.find(key => key === state.table) ?? "symbol";
}

/** @param {Side} side @param {State} state @param {Key | "symbol"} key @returns {Grouping} */
function grouping(side, state, key) {
  const { functions, images, whos } = side.profile, callee = calleeOf(side);
  if (key === "symbol") return { names: functions.map(({ label }) => label), keyOf: callee, choose: row => choosing(functions[row]) };
  const values = key === "image" ? images.map(({ path }) => path) : whos.map(who => who[key]);
  const names = [...new Set(values)], numbers = new Map(names.map((name, row) => [name, row]));
  const rows = values.map(value => numbers.get(value) ?? 0);
  return {
    names,
    keyOf: key === "image" ? id => rows[functions[callee(id)].image] : (_, who) => rows[who],
    choose: row => state[key] === names[row] ? { [key]: "" } : { [key]: names[row], table: "" },
  };
}

/**
 * A change sorts by its size, whether it is up or down.
 * @param {string} unit @param {Sums} sums @param {Sums | null} base @returns {Column[]}
 */
function countColumns(unit, sums, base) {
  /** @type {(title: string, value: (row: number) => number, show: (value: number) => string, isOptional: boolean) => Column} */
  const numbers = (title, value, show, isOptional) => ({ title, isOptional, value, cell: row => element("td", "number", show(value(row))) });
  /** @type {(title: string, hint: string, measure: typeof changeOfRate, of: Sums) => Column} */
  const changes = (title, hint, measure, of) => {
    const change = (/** @type {number} */ row) => measure(sums.weights[row], of.weights[row], sums, of);
    return { title, hint, isOptional: title === "points", value: row => Math.abs(change(row)), cell: row => changeCell(change(row)) };
  };
  return [
    numbers("samples", row => sums.samples[row], showCount, true),
    { title: "%", value: row => sums.weights[row], cell: row => shareCell(sums.weights[row], sums.weight) },
    numbers(unit, row => rateOf(sums.weights[row], sums), showRate, !!base),
    ...base ? [
      numbers("baseline", row => rateOf(base.weights[row], base), showRate, true),
      changes("change", `The change in ${unit}, unless it is within the noise`, changeOfRate, base),
      changes("points", "The change of the share, unless it is within the noise", changeOfShare, base),
    ] : [],
  ];
}

/** @param {Column} column @param {Column} sorted @param {boolean} isAscending */
function columnHead(column, sorted, isAscending) {
  const isText = typeof column.value(0) === "string", ascends = column === sorted ? !isAscending : isText;
  const head = element("th", isText ? "" : "number", button(column.title, () => change({ sort: (ascends ? "" : "-") + column.title })));
  if (column === sorted) head.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
  return titled(head, column.hint ?? "");
}

/**
 * Returns the table's columns, and its rows in order.
 * @param {Source} source @param {State} state @param {View} view @param {Key | "symbol"} key
 */
function arrangeTable(source, state, view, key) {
  const { functions, images } = view.now.profile, by = grouping(view.now, state, key), search = key === "symbol" && searchOf(state);
  const [sums, base] = sumBoth(view, by.names.length, by.keyOf);
  const imageOf = (/** @type {number} */ row) => functions[row] ? images[functions[row].image].path : "";
  /** @type {Column[]} */
  const columns = [
    ...countColumns(rateName(eventOf(source, state)), sums, base),
    { title: key, value: row => by.names[row] ?? "", cell: row => nameCell(by.names[row] || "(none)", by.names[row] ? () => change(by.choose(row)) : null) },
  ];
  if (key === "symbol")
    columns.push({ title: "image", isOptional: true, value: row => baseName(imageOf(row)), cell: row => titled(element("td", "place", baseName(imageOf(row))), imageOf(row)) });
  const titledAs = (/** @type {string | undefined} */ title) => columns.find(column => column.title === title);
  const sorted = titledAs(state.sort?.replace(/^-/, "")) ?? titledAs(state.measure ? "points" : "change") ?? columns[1];
  const isAscending = state.sort === sorted.title;
  const size = (/** @type {number} */ row) => Math.max(rateOf(sums.weights[row], sums), base ? rateOf(base.weights[row], base) : 0);
  const rows = [...by.names.keys()].filter(row => (sums.samples[row] || base?.samples[row]) && (!search || search(by.names[row])))
    .map(row => ({ row, value: sorted.value(row) }))
    .sort((a, b) => (+(a.value > b.value) - +(a.value < b.value)) * (isAscending ? 1 : -1) || size(b.row) - size(a.row))
    .map(({ row }) => row);
  return { columns, sorted, isAscending, rows, sums, names: by.names };
}

/** @param {Source} source @param {State} state @param {View} view @param {Chosen | null} chosen */
function drawTable(source, state, view, chosen) {
  const key = tableOf(source, state), { columns, sorted, isAscending, rows, sums, names } = arrangeTable(source, state, view, key);
  const line = (/** @type {string} */ className, /** @type {(column: Column) => HTMLElement} */ cellOf) =>
    element("tr", className, ...columns.map(column => {
      const cell = cellOf(column);
      cell.classList.toggle("optional", !!column.isOptional);
      return cell;
    }));
  const isMarked = (/** @type {number} */ row) => key === "symbol" ? isChosen(view.now.profile.functions[row], chosen) : names[row] === state[key];
  const body = element("tbody", ""), scroller = /** @type {HTMLElement} */ (byId("table").parentElement);
  const reach = (/** @type {number} */ count) =>
    body.append(...rows.slice(body.children.length, count).map(row => line(isMarked(row) ? "chosen" : "", column => column.cell(row))));

  reach(scroller.scrollTop || scroller.clientHeight > FIRST_ROWS * 16 ? MAX_ROWS : FIRST_ROWS);
  scroller.onscroll = () => body.children.length < Math.min(rows.length, MAX_ROWS) && keepingFocus(() => reach(MAX_ROWS));
  byId("table").replaceChildren(element("thead", "", line("", column => columnHead(column, sorted, isAscending))), body);
  byId("table-note").textContent = rows.length > MAX_ROWS ? `The first ${MAX_ROWS} of ${showCount(rows.length)}${key === "symbol" ? "; a search narrows them" : ""}` : "";
  byId("table-empty").hidden = !!rows.length;
  byId("table-empty").textContent = rows.length ? "" : sums.count ? `No function with samples of its own matches “${state.search?.trim()}”.` : "No samples match this range and these filters.";
}
