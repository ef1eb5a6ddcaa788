// A benchmark with a known split of work. See ../../profilers.js.
package workload

import (
	"flag"
	"testing"
)

var (
	parseSteps  = flag.Int("parse-steps", 0, "loop steps in each call of parse")
	renderSteps = flag.Int("render-steps", 0, "loop steps in each call of render")
)

func mix(state uint32) uint32 { return (state^state>>7)*31 + 1 }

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

func BenchmarkWorkload(b *testing.B) {
	state := uint32(1)
	for b.Loop() {
		state = render(parse(state, *parseSteps), *renderSteps)
	}
}
