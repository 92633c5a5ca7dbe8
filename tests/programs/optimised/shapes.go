// A hot call through an interface, which the compiler resolves only with a profile.
package main

type shape interface{ area(scale int) int }

type square struct{ side int }

type circle struct{ radius int }

func (s *square) area(scale int) int {
	sum := 0
	for i := 0; i < 50; i++ {
		sum += (s.side*scale + i) % 7
	}
	return sum
}

func (c *circle) area(scale int) int { return 3 * c.radius * c.radius * scale }

var shapes = []shape{&square{2}, &square{3}, &square{4}, &circle{1}}

func measure(each shape, round int) int {
	return each.area(round) /* hot */
}

//go:noinline
func total(rounds int) (sum int) {
	for round := 0; round < rounds; round++ {
		sum += measure(shapes[round%len(shapes)], round)
	}
	return sum
}

func main() {
	println(total(5_000_000))
}
