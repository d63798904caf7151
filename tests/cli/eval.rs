//! `tilewright eval`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::run;

/// Expressions and their answers, which call every function.
pub fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("examples.tsv").lines().map(|line| line.split_once('\t').unwrap())
}

#[test]
fn every_function_answers() {
    let outcome =
        run(&["eval"], examples().map(|(line, _)| format!("{line}\n")).collect::<String>());
    for ((line, expected), answer) in examples().zip(outcome.output.lines()) {
        assert_eq!(answer, expected, "{line}");
    }
    assert_eq!((outcome.output.lines().count(), outcome.status), (examples().count(), Some(0)));
    let help = run(&["eval", "--help"], "").output;
    for (name, _) in help
        .split_once("Layouts:")
        .unwrap()
        .1
        .split_whitespace()
        .filter_map(|word| word.split_once('('))
    {
        assert!(
            examples().any(|(line, _)| line
                .to_lowercase()
                .replace(' ', "")
                .contains(&format!("{name}("))),
            "{name}"
        );
    }
}

#[test]
fn each_line_gets_one_line_and_an_error_sets_the_status() {
    let outcome = run(&["eval"], b"\xef\xbb\xbfsize(4:1)\r\n\r\n \t\nsize(\xff)\nsize(6:1)");
    assert!(
        outcome.output.starts_with("4\n\n\nerror: column 6: ") && outcome.output.ends_with("\n6\n")
    );
    assert_eq!((outcome.output.lines().count(), outcome.status), (5, Some(1)));
    let outcome = run(&["eval", "size(4:1)", "", "size(\n6:1)"], "size(9:1)");
    assert_eq!((outcome.output.as_str(), outcome.status), ("4\n\n6\n", Some(0)));
}

#[test]
fn errors_name_the_place_and_the_cause() {
    for (line, message) in [
        ("size(coalese(4:1))", "column 6: unknown function `coalese`; the nearest is `coalesce`"),
        ("atom(sm80_16x8x61_f32_f16,a)", "the nearest is `sm80_16x8x16_f32_f16`"),
        ("atom(ldmatrix_x4,dest)", "unknown part `dest`; the nearest is `dst`"),
        ("size(4:1", "column 9: expected `,` or `)`, found the end of the text"),
        ("size(4:1) 4", "column 11: expected the end of the text, found `4`"),
        ("size(4:1,)", "column 10: expected a layout, a number, a list or a call, found `)`"),
        ("(4,8)", "column 6: expected `:` and a stride"),
        ("composition(4:1)", "column 1: composition(A,TILER) cannot take 1 argument"),
        ("zipped_divide((4,4):(1,4),(2,2))", "a tiler such as [8,4:2], as argument 2, not a tuple"),
        ("lengths(transform(packed(3),pad(3,1,1)))", "column 39: expected the lower dimensions"),
        ("4:1\r6:1", "use LF or CRLF"),
        ("size(\u{fffd})", "not UTF-8"),
        ("packed(4,9)", "ask for its lengths"),
        ("right_inverse(Sw<1,0,1> o 4:1)", "is not a plain layout"),
        ("bank_conflicts(32:6,4,4)", "thread 1 starts a vector at element 6"),
        ("bank_conflicts(16:1,4,1)", "has 16 lanes, not 32"),
        ("tma((64,9):(9,1),2)", "18 bytes"),
    ] {
        let outcome = run(&["eval", line], "");
        assert!(
            outcome.output.starts_with("error: ") && outcome.output.contains(message),
            "{}",
            outcome.output
        );
        assert_eq!(outcome.status, Some(1));
    }
}

#[test]
fn past_a_limit_the_answer_is_an_error_and_the_next_line_is_read() {
    for (line, message) in [
        (" ".repeat(10 << 20) + "4:1", "at most 65536 bytes"),
        ("flatten(".repeat(5000), "nest at most 64 deep"),
        ("[".repeat(60_000), "nest at most 64 deep"),
        ("(".repeat(60_000), "16 nested tuples"),
        (format!("size(({0}1):({0}1))", "1,".repeat(32)), "32 leaves"),
        (format!("make_layout({}4:1)", "mode(4:1,0),".repeat(2000)), "1024 calls"),
        ("offsets(1000000000000:1)".into(), "the limit is 1048576"),
        ("offsets(packed(1000000,1000000))".into(), "the limit is 1048576"),
        ("curve([1000000000000],[0],[1],0)".into(), "the limit is 1048576"),
    ] {
        let output = run(&["eval"], line + "\nsize(7:1)\n").output;
        let (first, second) = output.split_once('\n').unwrap();
        assert!(
            first.starts_with("error: ") && first.contains(message) && second == "7\n",
            "{output}"
        );
    }
    assert_eq!(run(&["eval"], " ".repeat((1 << 16) - 3) + "4:1\r\n").output, "4:1\n");
}

#[test]
fn it_answers_before_its_input_ends_and_stops_quietly_with_its_reader() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
    let mut child = command
        .arg("eval")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, mut answer) = (child.stdin.take().unwrap(), String::new());
    writeln!(stdin, "size(4:1)").unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut answer).unwrap();
    writeln!(stdin, "offsets(100000:1)").unwrap();
    drop(stdin);
    let done = child.wait_with_output().unwrap();
    assert_eq!((answer.as_str(), done.status.code(), done.stderr), ("4\n", Some(0), Vec::new()));
}
