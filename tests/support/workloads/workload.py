"""Usage: python workload.py ITERATIONS PARSE_STEPS RENDER_STEPS. See ../profilers.js."""

import sys


def parse(state: int, steps: int) -> int:
    for _ in range(steps):
        state ^= state >> 7
        state = (state * 31 + 1) & 0xFFFFFF
    return state


def render(state: int, steps: int) -> int:
    for _ in range(steps):
        state ^= state >> 7
        state = (state * 31 + 1) & 0xFFFFFF
    return state


def main() -> None:
    iterations, parse_steps, render_steps = map(int, sys.argv[1:])
    state = 1
    for _ in range(iterations):
        state = render(parse(state, parse_steps), render_steps)
    print(state)


main()
