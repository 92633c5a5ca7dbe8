"""Reaches spin() in every way that matters, again and again. The same is written in each language.
With an argument, it does that many rounds of the plain way."""

import asyncio
import os
import sys
import threading

try:
    import greenlet
except ImportError:
    greenlet = None


def spin():
    total = 0
    for number in range(60000):  # /* LOOP */
        total += number * number  # /* HOT */
    return total


class Invoice:
    def render(self):
        return spin()  # /* CALL */


def weigh(_):
    return spin()


def callback():
    sorted([1], key=weigh)


def produce():
    yield spin()


def generator():
    for _ in produce():
        pass


async def task():
    await asyncio.sleep(0)
    spin()


async def handler():
    await task()


def deep(depth):
    return deep(depth - 1) if depth else spin()


def in_thread():
    spin()


def in_child():
    spin()
    os._exit(0)


def in_greenlet():
    spin()


def größe():
    spin()


def even(function):
    function()


def odd(function):
    function()


def recycle(number):
    names = {"spin": spin}
    exec(compile(f"def made_{number}():\n    spin()", f"made_{number}", "exec"), names)
    (odd if number % 2 else even)(names.pop(f"made_{number}"))


def main():
    loop = asyncio.new_event_loop()
    for number in range(0, 10**9, 3):
        Invoice().render()
        callback()
        generator()
        loop.run_until_complete(handler())
        deep(200)
        größe()
        thread = threading.Thread(target=in_thread)
        thread.start()
        thread.join()
        os.waitpid(os.fork() or in_child(), 0)
        if greenlet:
            greenlet.greenlet(in_greenlet).switch()
        for made in range(number, number + 3):
            recycle(made)


if len(sys.argv) > 1:
    for _ in range(int(sys.argv[1])):
        Invoice().render()
else:
    main()
