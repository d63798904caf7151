use tilewright::SequenceOp::*;
use tilewright::{Sequence, sequence as seq};

const S: Sequence = seq![10, 20, 30];

#[test]
fn each_algorithm_gives_cks_answer() {
    for (got, expected) in [
        (Sequence::arithmetic(0, 7, 2), seq![0, 2, 4, 6]),
        (Sequence::arithmetic(3, -2, -2), seq![3, 1, -1]),
        (Sequence::arithmetic(4, 4, 1), seq![]),
        (Sequence::uniform(2, 5), seq![5, 5]),
        (S.push_front(1), seq![1, 10, 20, 30]),
        (S.push_back(1), seq![10, 20, 30, 1]),
        (S.concat(&S.reverse()), seq![10, 20, 30, 30, 20, 10]),
        (S.pick(&seq![2, 2, 0]), seq![30, 30, 10]),
        (S.pick_by_mask(&seq![1, 0, 1]), seq![10, 30]),
        (S.modify(&seq![2, 0], &seq![3, 1]), seq![1, 20, 3]),
        (S.combine(Sub, &seq![1, 2, 3]), seq![9, 18, 27]),
        (S.apply(Rem, 7), seq![3, 6, 2]),
        (S.apply(Div, 4), seq![2, 5, 7]),
        (S.apply(Min, 15), seq![10, 15, 15]),
        (S.inclusive_scan(Add, 1), seq![11, 31, 61]),
        (seq![2, 3, 4].reverse_inclusive_scan(Mul, 1), seq![24, 12, 4]),
        (seq![2, 3, 4].reverse_exclusive_scan(Mul, 1), seq![12, 4, 1]),
        (seq![].reverse_exclusive_scan(Mul, 1), seq![]),
        (seq![2, 0, 1].inverse(), seq![1, 2, 0]),
        (S.reorder_new_to_old(&seq![2, 0, 1]), seq![30, 10, 20]),
        (S.reorder_old_to_new(&seq![2, 0, 1]), seq![20, 30, 10]),
    ] {
        assert_eq!(got, Ok(expected));
    }
    assert_eq!((S.reduce(Max, 0), seq![].reduce(Mul, 1), S.at(1)), (Ok(30), Ok(1), Ok(20)));
    assert_eq!((S.pop_front(), S.pop_back()), (Ok((10, seq![20, 30])), Ok((30, seq![10, 20]))));
    assert_eq!(S.split(1), Ok((seq![10], seq![20, 30])));
    assert_eq!(seq![5, 1, 5, 3].sort(), (seq![1, 3, 5, 5], seq![1, 3, 0, 2]));
    assert_eq!(seq![5, 1, 5, 3].unique_sort(), (seq![1, 3, 5], seq![1, 3, 0]));
    assert!(S.equals(&S) && !seq![0].equals(&seq![0, 0]) && seq![].is_permutation());
}

#[test]
fn refusals_show_the_numbers() {
    for (result, text) in [
        (Sequence::arithmetic(0, 5, -1), "steps of -1 do not lead from 0 to 5"),
        (Sequence::arithmetic(0, 65, 1), "a sequence holds 64 entries, not 65"),
        (S.pick(&seq![-1]), "index -1 is out of range for [10,20,30]"),
        (S.slice(2..4), "[10,20,30] has no 2..4"),
        (S.combine(Add, &seq![1]), "[10,20,30] and [1] differ in size"),
        (S.apply(Div, 0), "10 / 0 has no 64-bit result"),
        (S.inclusive_scan(Mul, i64::MAX), "9223372036854775807 * 10 has no 64-bit result"),
        (S.reorder_new_to_old(&seq![0, 0, 1]), "[0,0,1] is not a permutation of 0..3"),
    ] {
        assert_eq!(result.unwrap_err().message(), text);
    }
    assert!(seq![].pop_back().is_err() && seq![-1].to_indices::<1>().is_err());
}
