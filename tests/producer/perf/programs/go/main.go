// Usage: workload ITERATIONS PARSE_STEPS RENDER_STEPS
package main

import (
	"fmt"
	"os"
	"strconv"
)

func mix(state uint32) uint32 {
	return (state^state>>7)*31 + 1
}

//go:noinline
func parse(state uint32, steps int) uint32 {
	for range steps {
		state = mix(state)
	}
	return state + 1
}

//go:noinline
func render(state uint32, steps int) uint32 {
	for range steps {
		state = mix(state)
	}
	return state + 2
}

// descend runs work below depth frames of 1 KiB each.
//
//go:noinline
func descend(depth int, work func()) byte {
	var padding [1024]byte
	padding[depth] = 1
	if depth == 0 {
		work()
		return 0
	}
	return padding[descend(depth-1, work)]
}

func main() {
	var counts [4]int // the optional fourth is the depth
	for i, word := range os.Args[1:] {
		counts[i], _ = strconv.Atoi(word)
	}
	state := uint32(1)
	descend(counts[3], func() {
		for range counts[0] {
			state = render(parse(state, counts[1]), counts[2])
		}
	})
	fmt.Println(state)
}
