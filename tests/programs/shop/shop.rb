# See shop.py.
def spin
  total = number = 0
  while (number += 1) < 200_000 # /* LOOP */
    total += number * number # /* HOT */
  end
  total
end

module Shop
  class Invoice
    def render
      spin # /* CALL */
    end

    def self.build = spin
  end
end

def weigh = spin
def callback = [1, 2].sort { weigh }
def in_fiber = spin
def deep(depth) = depth.zero? ? spin : deep(depth - 1)
def in_thread = spin
def größe = spin
def even(name) = __send__(name)
def odd(name) = __send__(name)

def in_child
  spin
  exit!(0)
end

def recycle(number)
  name = "made_#{number}"
  Object.class_eval("def #{name} = spin", name)
  number.odd? ? odd(name) : even(name)
  Object.remove_method(name)
end

def main
  number = 0
  while (number += 3)
    Shop::Invoice.new.render
    Shop::Invoice.build
    callback
    Fiber.new { in_fiber }.resume
    deep(200)
    größe
    Thread.new { in_thread }.join
    Process.wait(fork || in_child)
    recycle(number)
    recycle(number + 1)
    recycle(number + 2)
    GC.start if (number % 30).zero?
  end
end

ARGV.empty? ? main : ARGV[0].to_i.times { Shop::Invoice.new.render }
