use proptest::prelude::*;
use tilewright::layout::Strided;
use tilewright::picks;
use tilewright::tensor::{Guarded, View, ViewMut};

use crate::support::*;

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn walks_reach_each_coordinate_once(layout in layout(true), skip in 0..9_usize) {
        let (data, mut expected) = (numbered(&layout), offsets(&layout));
        let view = View::new(&data, layout)?;
        prop_assert_eq!(&view.to_vec(), &expected);
        prop_assert!(view.iter().eq(&expected));
        prop_assert_eq!(view.iter().len(), expected.len());
        let mix = |all: usize, x: &usize| all.wrapping_mul(31) ^ x;
        prop_assert_eq!(view.fold(0, mix), expected.iter().fold(0, mix));
        prop_assert_eq!(view.iter().skip(skip).fold(0, mix), expected.iter().skip(skip).fold(0, mix));

        let mut indexed = Vec::new();
        view.for_each_indexed(|at, element| indexed.push((at.to_vec(), *element)));
        indexed.sort();
        prop_assert!(indexed.into_iter().eq(coordinates(layout.lengths()).zip(expected.clone())));

        let mut seen = Vec::new();
        view.for_each(|element| seen.push(*element));
        seen.sort();
        expected.sort();
        prop_assert_eq!(seen, expected);
    }

    #[test]
    fn zip_pairs_equal_coordinates((dst, src) in pair()) {
        let mut output = Guarded::<usize>::output(dst.span().end);
        output.view_mut(dst)?.zip(&View::new(&numbered(&src), src)?, |to, from| *to = *from)?;
        prop_assert_eq!(output.view(dst)?.to_vec(), offsets(&src));
        output.check_outside(&dst)?;
    }
}

#[test]
fn a_view_must_fit_its_buffer() {
    let layout = Strided::new(&[2, 3], &[4, 1], 1).unwrap();
    assert!(View::new(&[0; 8], layout).is_ok());
    let text = refusal(View::new(&[0; 7], layout));
    assert_eq!(text, "[2,3]:[4,1]+1 needs a buffer of 8 elements, but has one of 7");
    assert!(refusal(View::row_major(&[0; 7], &[2, 3])).contains("need 6 elements"));
    assert!(View::<u8>::new(&[], Strided::new(&[3, 0], &[9, -9], 5).unwrap()).is_ok());
}

#[test]
fn picks_permute_a_view() {
    let data: Vec<_> = (0..24).collect();
    let view = View::row_major(&data, &[2, 3, 4]).unwrap().pick(picks![2, 0, 1]).unwrap();
    assert_eq!((view.lengths(), view[[3, 1, 2]]), ([4, 2, 3].as_slice(), 23));
    assert_eq!((view.get(&[4, 0, 0]), view.get(&[0, 0])), (None, None));
    assert!(view.pick(picks![1, 0]).is_err());
}

#[test]
#[should_panic = "a view of lengths [2,2] has no element at [0,2]"]
fn indexing_out_of_range_panics() {
    let _ = View::row_major(&[0; 4], &[2, 2]).unwrap()[[0, 2]];
}

#[test]
fn the_halves_of_a_split_go_to_two_threads_unless_they_overlap() {
    let mut data = [0; 6];
    let (mut left, mut right) =
        ViewMut::row_major(&mut data, &[2, 3]).unwrap().split_at(1, 1).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| left.fill(1));
        right.fill(2);
    });
    assert_eq!(data, [1, 2, 2, 1, 2, 2]);
    let rows = ViewMut::from(data.as_mut_slice()).broadcast(&[2, 6]).unwrap();
    assert!(refusal(rows.split_at(0, 1)).contains("may share an address"));
}

#[test]
fn guards_show_stray_reads_and_writes() {
    let input = Guarded::input(&[1.0_f32, 2.0]);
    let past = input.range().end;
    assert!(input.whole()[past].is_nan() && input[..] == [1.0, 2.0] && input.check().is_ok());

    let mut output = Guarded::<f32>::output(2);
    assert!(output.iter().all(|x| x.is_nan()));
    output.whole_mut()[past] = input.whole()[past];
    assert!(refusal(output.check()).contains("the first, at offset 2, holds NaN"));
    output.whole_mut()[Guarded::<f32>::MARGIN - 1] = 5.0;
    assert!(refusal(output.check()).contains("at offset -1, holds 5.0"));
}
