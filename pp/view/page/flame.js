// The flame graph. Its root is at the top, and only frames that are wide enough are created.
"use strict";

/**
 * @typedef {{callee: number, weight: number, base: number, samples: number, nodes: number[],
 *   leaves: number[], parent: Frame | null, children: Frame[], box?: HTMLElement}} Frame
 *   The frame's stack I ends at the node leaves[I], and passes through the frame at nodes[I].
 */

const FRAME_HEIGHT = 18;
const NARROWEST_FRAME = 0.0015;
/** @type {Record<string, number[]>} */
const FRAME_COLOURS = { program: [40, 88, 66], library: [162, 42, 64], kernel: [203, 72, 73], other: [220, 6, 76] };

/** @param {number} callee @param {Frame | null} parent @returns {Frame} */
function newFrame(callee, parent) {
  return { callee, weight: 0, base: 0, samples: 0, nodes: [], leaves: [], parent, children: [] };
}

/**
 * Returns the root frame, and a function that returns a frame's children.
 * @param {View} view
 */
function growFrames(view) {
  const { parents, callees, stacks } = view.profile;
  const sums = sumBuckets(view, stacks, view.range, parents.length, id => id);
  const base = view.base && sumBuckets(view, stacks, view.base, parents.length, id => id);
  const root = { ...newFrame(0, null), weight: sums.weight, samples: sums.count, base: base?.weight ?? 0 };
  const firstChild = new Uint32Array(parents.length), sibling = new Uint32Array(parents.length);

  for (let node = parents.length - 1; node; node--) {
    if (!sums.samples[node] && !base?.samples[node]) continue;
    if (view.state.invert) {
      root.leaves.push(node);
      continue;
    }
    sibling[node] = firstChild[parents[node]];
    firstChild[parents[node]] = node;
    for (const counts of [sums.weights, sums.samples, base?.weights, base?.samples])
      if (counts) counts[parents[node]] += counts[node];
  }
  root.nodes = view.state.invert ? root.leaves : [0];

  const expand = (/** @type {Frame} */ frame) => {
    /** @type {Map<number, Frame>} */
    const found = new Map();
    const add = (/** @type {number} */ node, /** @type {number} */ leaf) => {
      const child = found.get(callees[node]) ?? newFrame(callees[node], frame);
      found.set(child.callee, child);
      child.nodes.push(node);
      child.leaves.push(leaf);
      child.weight += sums.weights[leaf];
      child.samples += sums.samples[leaf];
      child.base += base?.weights[leaf] ?? 0;
    };
    if (view.state.invert)
      frame.nodes.forEach((node, i) => (frame === root || parents[node]) && add(frame === root ? node : parents[node], frame.leaves[i]));
    else
      for (let node = firstChild[frame.nodes[0]]; node; node = sibling[node]) add(node, node);
    return frame.children = [...found.values()].filter(child => child.weight > 0).sort((a, b) => b.weight - a.weight);
  };
  return { root, expand, sums, base };
}

/**
 * Returns, for each function, whether it matches the search.
 * @param {View} view
 */
function findFunctions({ profile, state }) {
  const words = (state.search ?? "").toLowerCase();
  return profile.functions.map(([name]) => words !== "" && name.toLowerCase().includes(words));
}

/** @param {View} view @param {boolean[]} matches */
function shareOfMatches(view, matches) {
  const { parents, callees, stacks } = view.profile;
  const passes = new Uint8Array(parents.length);
  for (let node = 1; node < parents.length; node++) passes[node] = passes[parents[node]] | +matches[callees[node]];
  const sums = sumBuckets(view, stacks, view.range, 2, id => passes[id]);
  return `${showShare(sums.weights[1], sums.weight)}% of the stacks pass through a match`;
}

/** @param {View} view @param {Frame} frame @param {number} points @param {number} share */
function frameColour({ profile, base }, frame, points, share) {
  const [hue, saturation, lightness] = FRAME_COLOURS[profile.images[profile.functions[frame.callee][1]][1]];
  const strength = Math.sqrt(Math.min(Math.abs(points) / share, 1));
  if (!base) return `hsl(${hue} ${saturation}% ${lightness + frame.callee * 7 % 9}%)`;
  return points ? `hsl(${points > 0 ? 28 : 203} 90% ${88 - 33 * strength}%)` : "hsl(220 5% 84%)";
}

/** @param {Frame} frame @returns {number[]} */
function pathTo(frame) {
  return frame.parent ? [...pathTo(frame.parent), frame.callee] : [];
}

/** @param {View} view */
function drawFlame(view) {
  const { profile, state } = view;
  const { root, expand, sums, base } = growFrames(view);
  const matches = findFunctions(view);
  const sheet = element("div", "");
  let top = root, deepest = 0;

  for (const callee of (state.zoom ?? "").split(".").filter(Boolean).map(Number)) {
    const child = expand(top).find(frame => frame.callee === callee);
    if (!child) break;
    top.children = [child];
    top = child;
  }
  let cursor = top;
  const pointsOf = (/** @type {Frame} */ frame) => base ? changeOfShare(frame.weight, frame.base, sums, base) : 0;
  const choose = (/** @type {Frame} */ frame) => change({ zoom: pathTo(frame).join("."), function: String(frame.callee || "") });
  const point = (/** @type {Frame} */ frame) => {
    const [name, image] = profile.functions[frame.callee];
    cursor.box?.classList.remove("cursor");
    (cursor = frame).box?.classList.add("cursor");
    byId("frame").textContent = `${showShare(frame.weight, root.weight)}%, ${showCount(frame.samples)} samples` +
      (base ? `, ${showShare(frame.base, root.base)}% in the baseline` : "") + `: ${name}  ${profile.images[image][0]}`;
  };
  const place = (/** @type {Frame} */ frame, /** @type {number} */ left, /** @type {number} */ depth, /** @type {boolean} */ isAbove) => {
    const width = Math.min(frame.weight / top.weight, 1), points = pointsOf(frame);
    const box = frame.box = element("div", matches[frame.callee] ? "match" : isAbove ? "above" : "",
      width > 0.012 ? `${profile.functions[frame.callee][0]} ${showChange(points)}`.trim() : "");
    box.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${depth * FRAME_HEIGHT}px;background:${frameColour(view, frame, points, 100 * frame.weight / root.weight)}`;
    box.onclick = () => choose(frame);
    box.onpointerenter = () => point(frame);
    sheet.append(box);
    deepest = Math.max(deepest, depth);
    for (const child of isAbove ? frame.children : expand(frame)) {
      if (child.weight / top.weight < NARROWEST_FRAME) break;
      place(child, left, depth + 1, isAbove && child !== top);
      left += child.weight / top.weight;
    }
  };

  if (root.weight) place(root, 0, 0, root !== top);
  sheet.style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
  byId("flame").replaceChildren(root.weight ? sheet : "No samples in this range.");
  point(top);
  byId("matched").textContent = state.search ? shareOfMatches(view, matches)
    : base ? "Orange has gained share since the baseline, blue has lost, and grey is within the noise"
      : "Orange is a program, green a library, blue the kernel. Click to zoom and see the code";
  byId("flame").onkeydown = event => {
    const peers = cursor.parent?.children ?? [], at = peers.indexOf(cursor);
    const next = new Map([["ArrowUp", cursor.parent], ["ArrowDown", cursor.children[0]], ["ArrowLeft", peers[at - 1]], ["ArrowRight", peers[at + 1]]]).get(event.key);
    if (event.key.startsWith("Arrow")) event.preventDefault();
    if (event.key === "Enter") choose(cursor);
    if (!next?.box) return;
    point(next);
    next.box.scrollIntoView({ block: "nearest" });
  };
}
