//! Usage: workload ITERATIONS PARSE_STEPS RENDER_STEPS

#[inline(always)]
fn mix(state: u32) -> u32 {
    (state ^ (state >> 7)).wrapping_mul(31).wrapping_add(1)
}

#[inline(never)]
fn parse(state: u32, steps: u64) -> u32 {
    (0..steps).fold(state, |state, _| mix(state)) ^ 1
}

#[inline(never)]
fn render(state: u32, steps: u64) -> u32 {
    (0..steps).fold(state, |state, _| mix(state)) ^ 2
}

fn main() {
    let counts: Vec<u64> = std::env::args()
        .skip(1)
        .flat_map(|word| word.parse())
        .collect();
    let state = (0..counts[0]).fold(1, |state, _| render(parse(state, counts[1]), counts[2]));
    println!("{state}");
}
