// The callers and the callees of the chosen function.
"use strict";

const MAX_CALLS = 50;

/**
 * Returns, for the stack that ends at each node, who called the function and what it called. Each
 * is a function's number, or one past the last for a stack without the function. With recursion,
 * they are the caller of the outermost call and the callee of the innermost. For a sample in the
 * function itself, the callee is the root's function, 0.
 * @param {Profile} profile @param {Chosen} chosen
 */
function findNeighbours({ parents, callees, functions }, chosen) {
  const none = functions.length, matches = functions.map(callee => isChosen(callee, chosen));
  const above = new Uint32Array(parents.length).fill(none), below = above.slice();

  for (let node = 1; node < parents.length; node++) {
    const parent = parents[node], isIt = matches[callees[node]];
    above[node] = isIt && above[parent] === none ? callees[parent] : above[parent];
    below[node] = isIt ? 0 : below[parent] || callees[node];
  }
  return { above, below };
}

/** @param {string} id @param {State} state @param {View} view @param {Uint32Array} neighbours */
function drawNeighbours(id, state, view, neighbours) {
  const { functions } = view.now.profile;
  const [sums, base] = sumBoth(view, functions.length + 1, node => neighbours[node]);
  const total = sums.weight - sums.weights[functions.length];
  const rows = [...functions.keys()].filter(row => sums.samples[row] || base?.samples[row]).sort((a, b) => sums.weights[b] - sums.weights[a]);
  const lines = rows.slice(0, MAX_CALLS).map(row => titled(element("tr", "",
    shareCell(sums.weights[row], total),
    ...base ? [changeCell(measureOfChange(state)(sums.weights[row], base.weights[row], sums, base))] : [],
    nameCell(row ? functions[row].label : "(itself)", functions[row].place ? () => change(choosing(functions[row])) : null),
  ), `${showCount(sums.samples[row])} samples`));
  const heads = ["%", ...base ? ["change"] : []].map(title => element("th", "number", title));

  byId(id).replaceChildren(element("thead", "", element("tr", "", ...heads, element("th", "", rows.length ? id : `no ${id}`))), element("tbody", "", ...lines));
}

/** @param {State} state @param {View} view @param {Chosen | null} chosen */
function drawCalls(state, { now, base }, chosen) {
  if (!chosen) {
    for (const id of ["callers", "callees"]) byId(id).replaceChildren(element("thead", "", element("tr", "", element("th", "", `no ${id}`))));
    return;
  }
  const view = { now: zoomed(now, state), base: base && zoomed(base, state) };
  const { above, below } = findNeighbours(now.profile, chosen);
  drawNeighbours("callers", state, view, above);
  drawNeighbours("callees", state, view, below);
}
