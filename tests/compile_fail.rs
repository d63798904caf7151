//! The messages that users get from the compiler. `TRYBUILD=overwrite` records new ones.

/// These fail `cargo check`, which is all that trybuild runs when no case is meant to pass.
#[test]
fn mistakes_fail_the_check_with_their_numbers() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*/*.rs");
}
