//! `tilewright show` and `tilewright emit`.

use crate::run;

#[test]
fn show_draws_what_the_expression_is_about_without_colour_in_a_pipe() {
    for (expression, part) in [
        ("(2,3):(4,1)", "1 | 4 5 6 ."),
        ("transform(packed(2),pad(2,1,0)[0]->[0])", "0 | . 0 1"),
        ("atom(sm80_16x8x16_f32_f16,c)", " 8 |  T0V2  T0V3  T1V2"),
        ("distribution([],[[2],[3]],[[2]],[[0]],[1],[0])", "1 | T0V1 T1V1 T2V1"),
        ("bank_conflicts(32:2,4,1)", "1 | *16     *17"),
    ] {
        let outcome = run(&["show", expression], "");
        assert!(
            outcome.output.contains(part) && !outcome.output.contains('\x1b'),
            "{}",
            outcome.output
        );
    }
    let narrow = run(&["show", "(4,512):(512,1)", "--width", "40"], "").output;
    assert!(narrow.lines().all(|line| line.len() <= 40) && narrow.ends_with("2047\n"));
}

#[test]
fn an_svg_is_written_only_for_a_good_expression() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tile.svg");
    let refused = run(&["show", "size(4:1)", "--svg", path.to_str().unwrap()], "");
    assert!(
        refused.status == Some(1) && refused.errors.contains("found an integer") && !path.exists()
    );
    assert_eq!(run(&["show", "4:1", "--svg", path.to_str().unwrap()], "").status, Some(0));
    assert!(std::fs::read_to_string(&path).unwrap().ends_with("</svg>\n"));
    let unwritable = path.join("tile.svg");
    assert!(
        run(&["show", "4:1", "--svg", unwritable.to_str().unwrap()], "")
            .errors
            .contains("cannot write")
    );
}

#[test]
fn emit_prints_a_named_struct() {
    for expression in ["Sw<3,3,3> o (8,64):(64,1)", "transform(packed(2),pad(2,1,0)[0]->[0])"] {
        let outcome = run(&["emit", expression, "--name", "Smem"], "");
        assert!(
            outcome.status == Some(0) && outcome.output.contains("struct Smem {"),
            "{}",
            outcome.output
        );
    }
    let at_launch = run(&["emit", "packed(3,?5617)"], "").output;
    assert!(at_launch.contains("struct Tile {") && !at_launch.contains("5617u"), "{at_launch}");
    let refused = run(&["emit", "4:1", "--name", "a;b"], "");
    assert_eq!((refused.status, refused.output.as_str()), (Some(1), ""));
}
