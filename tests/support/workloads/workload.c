/* Usage: workload ITERATIONS PARSE_STEPS RENDER_STEPS. See ../profilers.js. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static inline __attribute__((always_inline)) uint32_t mix(uint32_t state)
{
	return (state ^ state >> 7) * 31 + 1;
}

static __attribute__((noinline)) uint32_t parse(uint32_t state, long steps)
{
	while (steps--)
		state = mix(state);
	return state + 1;
}

static __attribute__((noinline)) uint32_t render(uint32_t state, long steps)
{
	while (steps--)
		state = mix(state);
	return state + 2;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	long parse_steps = strtol(argv[2], nullptr, 10),
	     render_steps = strtol(argv[3], nullptr, 10);
	uint32_t state = 1;
	for (long count = strtol(argv[1], nullptr, 10); count--;)
		state = render(parse(state, parse_steps), render_steps);
	printf("%u\n", state);
	return 0;
}
