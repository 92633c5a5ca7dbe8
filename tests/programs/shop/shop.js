// See shop.py.
'use strict';
const {Worker, isMainThread} = require('worker_threads');

function spin() {
  let total = 0;
  for (let number = 0; number < 400000; number++) { /* LOOP */
    total = (total + number * 31) % 1000003; /* HOT */
  }
  return total;
}

class Invoice {
  render() {
    return spin() + 1; /* CALL */
  }
}

function weigh() { return spin(); }
function callback() { require('./shop.node')(weigh); }
function compare() { return spin(); }
function builtin() { return [1, 2].sort(compare); }
function* produce() { yield spin(); }
function generator() { return [...produce()]; }
function deep(depth) { return 1 + (depth ? deep(depth - 1) : spin()); }
function größe() { return spin(); }
function inThread() { for (;;) spin(); }
function even(made) { return made(); }
function odd(made) { return made(); }

async function task() {
  await null;
  return spin();
}

function closure(number) {
  const fresh = () => spin() + number;
  return fresh;
}

function recycle(number) {
  const made = new Function('spin', `return function made_${number}() { return spin() }`)(spin);
  return number % 2 ? odd(made) : even(made);
}

function round(number) {
  new Invoice().render();
  callback();
  builtin();
  generator();
  deep(200);
  größe();
  closure(number)();
  for (let made = number; made < number + 3; made++) recycle(made);
  global.gc();
  task().then(() => setImmediate(round, number + 3));
}

if (isMainThread) {
  new Worker(__filename);
  setImmediate(round, 0);
} else {
  setImmediate(inThread);
}
