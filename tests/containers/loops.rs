use tilewright::*;

#[test]
fn static_for_steps_in_both_directions() {
    let mut seen = Vec::new();
    static_for!(I in 2..4 => { seen.push(Number::<I>.value()) });
    static_for!(I in (6, -3, -3) => { seen.push(I) });
    static_for!(I in 5..5 => { seen.push(I) });
    assert_eq!(seen, [2, 3, 6, 3, 0]);
}

#[test]
fn static_loops_nest_and_run_in_constants() {
    const TRIANGLE: StaticallyIndexedArray<usize, 4> = {
        let mut sums = StaticallyIndexedArray::splat(0);
        static_for!(#[up_to(8)] I in 0..4 => {
            static_for!(#[up_to(8)] J in 0..I + 1 => { *sums.at_mut::<I>() += J });
        });
        sums
    };
    assert_eq!(TRIANGLE, [0, 1, 3, 6]);

    let mut sum = 0;
    static_for!(#[up_to(1024)] I in 0..100 => { sum += I });
    assert_eq!(sum, 4950);
}

#[test]
fn both_fords_follow_the_order() {
    let (mut fixed, mut running) = (Vec::new(), Vec::new());
    static_ford!([I, J, K] in [2, 3, 2], order [1, 2, 0] => { fixed.push([I, J, K]) });
    ford([2, 3, 2], picks![1, 2, 0], |index| running.push(index.data));
    assert_eq!(fixed[..5], [[0, 0, 0], [1, 0, 0], [0, 0, 1], [1, 0, 1], [0, 1, 0]]);
    assert_eq!((fixed.len(), &fixed), (12, &running));

    let mut plain = Vec::new();
    static_ford!(#[up_to(8)] [I, J] in [2, 2] => { plain.push((I, J)) });
    static_ford!(#[up_to(8)] [I, J] in [2, 0] => { plain.push((I, J)) });
    assert_eq!(plain, [(0, 0), (0, 1), (1, 0), (1, 1)]);
}
