// The flame graph. Its root is at the top, and only frames that are wide enough are created.
"use strict";

/**
 * @typedef {{callee: number, weight: number, base: number, samples: number, nodes: number[],
 *   leaves: number[], parent: Frame | null, children: Frame[], box?: HTMLElement}} Frame
 *   The frame's part I passes through it at nodes[I], and has the counts of the node leaves[I].
 */

const FRAME_HEIGHT = 18;
const SPARE_ROWS = 8;
const NARROWEST_FRAME = 2; // in pixels, like the next
const NARROWEST_LABEL = 24;
/** @type {Record<string, number[]>} */
const FRAME_COLOURS = { program: [40, 88, 66], library: [162, 42, 64], kernel: [203, 72, 73], other: [220, 6, 76] };
/** The zoom that was drawn last. While it stays, so does the scrolling. */
let drawnZoom = "";

/** @param {number} callee @param {Frame | null} parent @returns {Frame} */
function newFrame(callee, parent) {
  return { callee, weight: 0, base: 0, samples: 0, nodes: [], leaves: [], parent, children: [] };
}

/**
 * Returns the root frame, and a function that returns a frame's children. Functions of one name
 * with the same callers are one frame, so that they match across builds.
 * @param {View} view @param {boolean} isInverted
 */
function growFrames(view, isInverted) {
  const { parents, callees, functions } = view.now.profile;
  const [sums, base] = sumBoth(view, parents.length, id => id);
  const root = { ...newFrame(0, null), weight: sums.weight, samples: sums.count, base: base?.weight ?? 0 };
  const firstChild = new Uint32Array(parents.length), sibling = new Uint32Array(parents.length);
  const allCounts = [sums.weights, sums.samples, ...base ? [base.weights, base.samples] : []];

  for (let node = parents.length - 1; node > 0; node--) {
    if (!sums.samples[node] && !base?.samples[node]) continue;
    if (isInverted) {
      root.leaves.push(node);
      continue;
    }
    sibling[node] = firstChild[parents[node]];
    firstChild[parents[node]] = node;
    for (const counts of allCounts) counts[parents[node]] += counts[node];
  }
  root.nodes = isInverted ? root.leaves : [0];

  const expand = (/** @type {Frame} */ frame) => {
    /** @type {Map<string, Frame>} */
    const found = new Map();
    const add = (/** @type {number} */ node, /** @type {number} */ leaf) => {
      const name = functions[callees[node]].frame, child = found.get(name) ?? newFrame(callees[node], frame);
      found.set(name, child);
      if (sums.weights[leaf] > child.weight) child.callee = callees[node];
      child.nodes.push(node);
      child.leaves.push(leaf);
      child.weight += sums.weights[leaf];
      child.samples += sums.samples[leaf];
      child.base += base?.weights[leaf] ?? 0;
    };
    frame.nodes.forEach((node, i) => {
      if (!isInverted) for (let child = firstChild[node]; child; child = sibling[child]) add(child, child);
      else if (frame === root || parents[node]) add(frame === root ? node : parents[node], frame.leaves[i]);
    });
    return frame.children = [...found.values()].filter(child => child.weight > 0).sort((a, b) => b.weight - a.weight);
  };
  return { root, expand, sums, base };
}

/** @param {Side} side @param {boolean[]} matches */
function describeMatches(side, matches) {
  const { parents, callees } = side.profile;
  const passes = new Uint8Array(parents.length);
  for (let node = 1; node < parents.length; node++) passes[node] = passes[parents[node]] | +matches[callees[node]];
  const sums = sum(side, 2, id => passes[id]);
  return sums.samples[1] ? `${showShare(sums.weights[1], sums.weight)}% of the stacks pass through a match` : "No function matches";
}

/** @param {Profile} profile @param {Callee} callee */
function colourOfKind({ images }, { name, image }) {
  const [hue, saturation, lightness] = FRAME_COLOURS[images[image].kind];
  return `hsl(${hue} ${saturation}% ${lightness + (name.length * 7 + name.charCodeAt(name.length >> 1)) % 9}%)`;
}

/** @param {number} change @param {number} size What the frame has now, in the same measure. */
function colourOfChange(change, size) {
  return change ? `hsl(${change > 0 ? 28 : 203} 90% ${86 - 31 * Math.sqrt(Math.min(Math.abs(change) / size, 1))}%)` : "hsl(220 5% 80%)";
}

/** @param {Profile} profile @param {Frame} frame */
function chooseFrame({ functions }, frame) {
  const path = [];
  for (let at = frame; at.parent; at = at.parent) path.unshift(functions[at.callee].frame);
  // Another query would prune other stacks, so their remainder cannot be zoomed into.
  if (readState().invert ? path[0] === "[pruned]" : !frame.children.length && path[path.length - 1] === "[pruned]")
    return change(choosing(functions[frame.callee]));
  const isCode = functions[frame.callee].place;
  const mostlyCalls = frame.children.reduce((total, child) => total + child.weight, 0) > 0.9 * frame.weight;
  change({ zoom: path.join("\n"), ...isCode ? choosing(functions[frame.callee]) : { function: "", in: "" }, callees: isCode && mostlyCalls && !readState().invert ? "1" : "" });
}

/**
 * Laying frames out takes most of the time, so a row is added only once it comes near the screen.
 * @param {HTMLElement} sheet @param {HTMLElement[][]} rows @param {number} scrolled @param {number} height
 */
function showRows(sheet, rows, scrolled, height) {
  const flame = byId("flame");
  let shown = 0;
  const reach = (/** @type {number} */ pixels) => {
    for (; shown < Math.min(rows.length, pixels / FRAME_HEIGHT + SPARE_ROWS); shown++) sheet.append(...rows[shown]);
  };

  sheet.style.height = `${rows.length * FRAME_HEIGHT}px`;
  reach(scrolled + height);
  flame.replaceChildren(sheet);
  flame.scrollTop = scrolled;
  (flame.onscroll = () => reach(flame.scrollTop + flame.clientHeight))();
}

/** @param {Frame} top @param {(frame: Frame) => void} point @param {(frame: Frame) => void} choose */
function listenToFlame(top, point, choose) {
  let cursor = top;
  byId("flame").onkeydown = event => {
    const peers = cursor.parent?.children ?? [], at = peers.indexOf(cursor);
    const next = new Map([["ArrowUp", cursor.parent], ["ArrowDown", cursor.children[0]], ["ArrowLeft", peers[at - 1]], ["ArrowRight", peers[at + 1]]]).get(event.key);
    if (event.altKey) return;
    if (event.key.startsWith("Arrow")) event.preventDefault();
    if (event.key === "Enter") choose(cursor);
    if (!next?.box) return;
    cursor.box?.classList.remove("cursor");
    (cursor = next).box?.classList.add("cursor");
    point(next);
    next.box.scrollIntoView({ block: "nearest" });
    byId("flame").dispatchEvent(new Event("scroll")); // the next key may come before the browser's own
  };
  top.box?.classList.add("cursor");
  point(top);
}

/** @param {Source} source @param {State} state @param {View} view */
function drawFlame(source, state, view) {
  const { profile } = view.now, { functions } = profile, flame = byId("flame"), { scrollTop, clientHeight } = flame;
  const { root, expand, sums, base } = growFrames(view, !!state.invert);
  const search = searchOf(state), matches = functions.map(({ label }) => !!search?.(label));
  const sheet = element("div", search ? "searched" : ""), pixels = Math.max(flame.clientWidth, 100);
  const path = state.zoom?.split("\n") ?? [], unit = rateName(eventOf(source, state));
  /** @type {Frame | undefined} */
  let zoom = root;
  /** @type {HTMLElement[][]} */
  const rows = [];

  for (const name of path) {
    /** @type {Frame | undefined} */
    const child = zoom && expand(zoom).find(frame => functions[frame.callee].frame === name);
    if (zoom && child) zoom.children = [child];
    zoom = child;
  }
  const top = zoom;
  byId("matched").textContent = byId("matched").title = search ? describeMatches(zoomed(view.now, state), matches)
    : base ? "Orange grew, blue shrank, grey is noise"
      : "Orange is a program, green a library, blue the kernel";
  if (!top?.weight) {
    flame.replaceChildren(element("p", "empty", root.weight ? "The zoomed frame has no samples here. Zoom out to see the others." : "No samples match this range and these filters."));
    flame.onscroll = flame.onkeydown = byId("frame").textContent = null;
    return;
  }

  const point = (/** @type {Frame} */ frame) => {
    const { label, image } = functions[frame.callee];
    byId("frame").textContent = `${showShare(frame.weight, root.weight)}%, ${showCount(frame.samples)} samples, ${showRate(rateOf(frame.weight, sums))} ${unit}` +
      (base ? ` (baseline ${showShare(frame.base, root.base)}%, ${showRate(rateOf(frame.base, base))})` : "") + `: ${label}  ${profile.images[image].path}`;
  };
  /** @type {(className: string, label: string, left: number, weight: number, depth: number) => HTMLElement} */
  const addBox = (className, label, left, weight, depth) => {
    const width = Math.min(weight / top.weight, 1), box = element("div", className, width * pixels >= NARROWEST_LABEL ? label : "");
    box.style.cssText = `left:${100 * left / top.weight}%;width:${100 * width}%;top:${depth * FRAME_HEIGHT}px`;
    (rows[depth] = rows[depth] ?? []).push(box);
    return titled(box, label);
  };
  // A stack can be deeper than a recursion may go.
  const waiting = [{ frame: root, left: 0, depth: 0 }];
  for (const { frame, left, depth } of waiting) {
    const callee = functions[frame.callee], change = base ? measureOfChange(state)(frame.weight, frame.base, sums, base) : 0;
    const box = frame.box = addBox(matches[frame.callee] ? "match" : depth < path.length ? "above" : "", `${callee.label} ${showChange(change)}`.trim(), left, frame.weight, depth);
    const children = depth < path.length ? frame.children : expand(frame);
    const narrow = children.filter(child => child.weight / top.weight * pixels < NARROWEST_FRAME);
    const rest = narrow.reduce((total, child) => total + child.weight, 0);
    let at = left;

    box.style.setProperty("--fill", base ? colourOfChange(change, state.measure ? 100 * frame.weight / root.weight : rateOf(frame.weight, sums)) : colourOfKind(profile, callee));
    box.onclick = () => chooseFrame(profile, frame);
    box.onpointerenter = () => point(frame);
    for (const child of children.slice(0, children.length - narrow.length)) {
      waiting.push({ frame: child, left: at, depth: depth + 1 });
      at += child.weight;
    }
    if (rest / top.weight * pixels >= NARROWEST_FRAME) addBox("rest", `${showCount(narrow.length)} narrower frames`, at, rest, depth + 1);
  }
  showRows(sheet, rows, drawnZoom === (state.zoom ?? "") ? scrollTop : Math.max(path.length - 3, 0) * FRAME_HEIGHT, clientHeight);
  drawnZoom = state.zoom ?? "";
  listenToFlame(top, point, frame => chooseFrame(profile, frame));
}
