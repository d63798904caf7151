//! Mutated expressions. `FUZZ_LINES` raises their number.

use rand::prelude::*;

use crate::eval::examples;
use crate::run;

const NUMBERS: [&str; 14] = [
    "0",
    "1",
    "-1",
    "2",
    "3",
    "16",
    "32",
    "61",
    "1024",
    "4294967296",
    "4611686018427387904",
    "9223372036854775807",
    "-9223372036854775807",
    "-9223372036854775808",
];

fn mutate(line: &mut Vec<u8>, other: &[u8], random: &mut StdRng) {
    let at = random.random_range(0..=line.len());
    let end = (at + random.random_range(0..4)).min(line.len());
    let piece = match random.random_range(0..10) {
        0 => vec![random.random()],
        1 => vec![*b"()[],:_-<>o ".choose(random).unwrap()],
        2 => other[random.random_range(0..other.len())..].iter().take(12).copied().collect(),
        3 => {
            // Another function, on the same arguments.
            let open = |text: &[u8]| text.iter().position(|&byte| byte == b'(').unwrap_or(0);
            line.splice(..open(line), other[..open(other)].iter().copied());
            return;
        }
        _ => {
            // Text that still parses reaches the arithmetic.
            let Some(first) = (at..line.len()).find(|&i| line[i].is_ascii_digit()) else { return };
            let digits = line[first..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            line.splice(first..first + digits, NUMBERS.choose(random).unwrap().bytes());
            return;
        }
    };
    line.splice(at..end, piece.into_iter().filter(|&byte| byte != b'\n'));
}

#[test]
fn no_line_ends_the_program() {
    let count = std::env::var("FUZZ_LINES").map_or(20_000, |count| count.parse().unwrap());
    let (seeds, mut random) =
        (Vec::from_iter(examples().map(|(line, _)| line)), StdRng::seed_from_u64(1));
    let lines = Vec::from_iter((0..count).map(|_| {
        let mut line = seeds.choose(&mut random).unwrap().as_bytes().to_vec();
        for _ in 0..random.random_range(1..5) {
            mutate(&mut line, seeds.choose(&mut random).unwrap().as_bytes(), &mut random);
        }
        [line, vec![b'\n']].concat()
    }));
    let mut answers = 0;
    for batch in lines.chunks(10_000) {
        let outcome = run(&["eval"], batch.concat());
        let last =
            batch.get(outcome.output.lines().count()).map(|line| String::from_utf8_lossy(line));
        assert_eq!((outcome.status, last, outcome.errors), (Some(1), None, String::new()));
        assert_eq!(outcome.output.lines().count(), batch.len());
        answers += outcome.output.lines().filter(|line| !line.starts_with("error: ")).count();
    }
    assert!(answers > count / 10, "only {answers} lines were answered");
}
