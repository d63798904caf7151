use tilewright::*;

const A: StaticallyIndexedArray<i32, 3> = StaticallyIndexedArray::new([1, 2, 3]);

#[test]
fn picks_reorder_omit_and_repeat() {
    let picker = A.pick(picks![2, 0, 2, 2]);
    assert_eq!((picker.size(), *picker.at::<0>(), picker[Number::<1>]), (4, 3, 1));
    assert_eq!(format!("{picker:?}"), "[3, 1, 3, 3]");
    assert_eq!(A.pick(picks![]).gather().size(), 0);
    assert_eq!(size_of_val(&picker), size_of::<usize>());
}

#[test]
fn with_repeats_the_last_write_wins_and_sums_accumulate() {
    let mut a = A;
    a.pick_mut(picks![1, 1, 0]).assign([7, 8, 9]);
    assert_eq!(a, [9, 8, 3]);

    a = A;
    let mut twice = a.pick_mut(picks![1, 1]);
    twice += StaticallyIndexedArray::new([10, 100]);
    assert_eq!(twice.gather(), [112, 112]);
    twice -= A.pick(picks![2, 0]);
    assert_eq!(a, [1, 108, 3]);
}

#[test]
fn a_picker_views_another() {
    const INNER: [i32; 2] = A.pick(picks![2, 0, 1]).pick(picks![2, 0]).gather().data;
    assert_eq!(INNER, [2, 3]);

    let mut a = A;
    let mut outer = a.pick_mut(picks![2, 1, 0]);
    let mut inner = outer.pick_mut(picks![0, 2]);
    inner[Number::<0>] = 30;
    *inner.at_mut::<1>() = 10;
    assert!(outer.pick(picks![1, 0]).pick(picks![1]).iter().eq(&[30]));
    assert_eq!(a, [10, 2, 30]);
}

#[test]
fn assigning_a_copy_of_itself_swaps() {
    let (mut a, mut b) = (A, A);
    a.pick_mut(picks![1, 0]).assign(b.pick_mut(picks![0, 1]));
    assert_eq!(a, [2, 1, 3]);
}

#[test]
fn both_reorders() {
    assert_eq!(A.reorder_new_to_old(picks![2, 0, 1]), [3, 1, 2]);
    assert_eq!(A.reorder_old_to_new(picks![2, 0, 1]), [2, 3, 1]);
    const MAP: Sequence = picks![2, 0, 1].to_sequence();
    assert_eq!(A.reorder_new_to_old(picks![..expect(MAP.inverse())]), [2, 3, 1]);
}

#[test]
fn generic_code_repeats_one_bound() {
    fn twice<const I: usize, const N: usize>(a: &StaticallyIndexedArray<i32, N>) -> i32
    where
        Number<I>: InRange<N>,
    {
        a.at::<I>() + a.pick_large(picks![I]).at::<0>()
    }
    assert_eq!(twice::<2, 3>(&A), 6);
}
