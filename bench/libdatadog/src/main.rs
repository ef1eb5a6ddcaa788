//! The peer for plain stacks: `libdatadog-peer SAMPLES ROUNDS` prints the CPU time of each round.
//!
//! It uses the interning interface, the crate's fastest, and is handed each distinct string and
//! frame, label and label set once. Lines of SAMPLES refer to other lines by their index:
//!
//! - `v VALUE_COUNT`, the number of sample types
//! - `t TEXT`, a string
//! - `f NAME FILE LINE`, a frame
//! - `l KEY 1 TEXT` or `l KEY 0 NUMBER`, a label
//! - `g LABEL...`, a label set
//! - `s LABEL_SET VALUE... FRAME...`, a sample

use libdd_profiling::api::ValueType;
use libdd_profiling::internal::Profile;
use libdd_profiling::internal::interning_api::GenerationalId;
use std::error::Error;
use std::num::ParseIntError;
use std::str::FromStr;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Default)]
struct Input<'a> {
    strings: Vec<&'a str>,
    value_count: usize,
    frames: Vec<Vec<usize>>,
    labels: Vec<Vec<usize>>,
    label_sets: Vec<Vec<usize>>,
    samples: Vec<Vec<i64>>,
}

fn parse_numbers<T: FromStr<Err = ParseIntError>>(text: &str) -> Result<Vec<T>> {
    text.split_whitespace()
        .map(|word| Ok(word.parse()?))
        .collect()
}

fn parse_input(text: &str) -> Result<Input<'_>> {
    let mut input = Input::default();
    for line in text.lines() {
        let (kind, rest) = line.split_at(2);
        match kind {
            "v " => input.value_count = rest.parse()?,
            "t " => input.strings.push(rest),
            "f " => input.frames.push(parse_numbers(rest)?),
            "l " => input.labels.push(parse_numbers(rest)?),
            "g " => input.label_sets.push(parse_numbers(rest)?),
            _ => input.samples.push(parse_numbers(rest)?),
        }
    }
    Ok(input)
}

/// Ids are plain numbers, which the crate's C callers copy, but it does not mark them `Copy`.
fn copy_id<T: Copy>(id: &GenerationalId<T>) -> GenerationalId<T> {
    // SAFETY: the struct is `repr(C)`, holds two `Copy` fields and has no destructor.
    unsafe { std::ptr::read(id) }
}

fn serialize_profile(input: &Input) -> Result<usize> {
    let types = vec![ValueType::new("sample", "count"); input.value_count];
    let mut profile = Profile::try_new(&types, None)?;
    let mut strings: Vec<_> = input
        .strings
        .iter()
        .map(|_| Profile::INTERNED_EMPTY_STRING)
        .collect();
    profile.intern_strings(&input.strings, &mut strings)?;

    let mut locations = Vec::with_capacity(input.frames.len());
    for frame in &input.frames {
        let (name, file) = (copy_id(&strings[frame[0]]), copy_id(&strings[frame[1]]));
        let function = profile.intern_function(name, Profile::INTERNED_EMPTY_STRING, file)?;
        locations.push(profile.intern_location(None, function, 0, frame[2] as i64)?);
    }

    let mut labels = Vec::with_capacity(input.labels.len());
    for label in &input.labels {
        let key = copy_id(&strings[label[0]]);
        labels.push(match label[1] {
            0 => profile.intern_label_num(key, label[2] as i64, Profile::INTERNED_EMPTY_STRING)?,
            _ => profile.intern_label_str(key, copy_id(&strings[label[2]]))?,
        });
    }

    let mut label_sets = Vec::with_capacity(input.label_sets.len());
    let mut members = Vec::new();
    for label_set in &input.label_sets {
        members.clear();
        members.extend(label_set.iter().map(|&label| copy_id(&labels[label])));
        label_sets.push(profile.intern_labelset(&members)?);
    }

    let mut stack = Vec::new();
    for sample in &input.samples {
        let (values, frames) = sample[1..].split_at(input.value_count);
        stack.clear();
        stack.extend(
            frames
                .iter()
                .map(|&frame| copy_id(&locations[frame as usize])),
        );
        let trace = profile.intern_stacktrace(&stack)?;
        profile.intern_sample(
            trace,
            values,
            copy_id(&label_sets[sample[0] as usize]),
            None,
        )?;
    }
    Ok(profile
        .serialize_into_compressed_pprof(None, None)?
        .buffer
        .len())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let text = std::fs::read_to_string(&arguments[1])?;
    let input = parse_input(&text)?;
    let mut millis = Vec::new();
    for _ in 0..arguments[2].parse::<usize>()? + 5 {
        let start = cpu_time::ProcessTime::now();
        std::hint::black_box(serialize_profile(&input)?);
        millis.push(start.elapsed().as_secs_f64() * 1e3);
    }
    println!("{{\"all\":{:?}}}", &millis[5..]);
    Ok(())
}
