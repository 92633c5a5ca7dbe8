<?php
// See shop.py.
namespace Shop;

function spin()
{
    $total = 0;
    for ($number = 0; $number < 400000; $number++) { /* LOOP */
        $total = ($total + $number * $number) % 1000003; /* HOT */
    }
    return $total;
}

class Invoice
{
    public function render()
    {
        return spin(); /* CALL */
    }
}

function weigh() { return spin(); }
function callback() { $list = [1, 2]; usort($list, 'Shop\weigh'); }
function produce() { yield spin(); }
function generator() { foreach (produce() as $unused); }
function in_fiber() { spin(); }
function deep($depth) { return $depth ? deep($depth - 1) : spin(); }
function größe() { spin(); }
function even($function) { $function(); }
function odd($function) { $function(); }
function in_child() { spin(); pcntl_exec('/bin/true'); }

// A named function cannot be dropped, so a closure's first line tells which one it is.
function recycle($number)
{
    $function = eval(str_repeat("\n", $number % 100) . 'return function () { \Shop\spin(); };');
    $number % 2 ? odd($function) : even($function);
}

function main()
{
    for ($number = 0;; $number += 3) {
        (new Invoice())->render();
        callback();
        generator();
        (new \Fiber('Shop\in_fiber'))->start();
        deep(200);
        größe();
        if (function_exists('pcntl_fork')) {
            pcntl_waitpid(pcntl_fork() ?: in_child(), $status);
        }
        recycle($number);
        recycle($number + 1);
        recycle($number + 2);
    }
}

if ($argc > 1) {
    for ($round = 0; $round < $argv[1]; $round++) {
        (new Invoice())->render();
    }
} else {
    main();
}
