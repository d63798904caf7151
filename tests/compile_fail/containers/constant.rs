use tilewright::{Sequence, expect, sequence, static_for};

const INVERSE: Sequence = expect(sequence![0, 2, 2].inverse());

fn main() {
    static_for!(#[up_to(8)] I in (0, 7, 2) => { println!("{I} {INVERSE:?}") });
}
