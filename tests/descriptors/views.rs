//! Host views and tile windows reach the elements that their descriptor names, and no others.

use proptest::collection::vec;
use proptest::prelude::*;
use tilewright::codegen::ToCuda;
use tilewright::layout;
use tilewright::layout::descriptor::{Descriptor, Distribution, Slide};
use tilewright::tensor::{Described, DistributedTile, TileWindow};

use crate::distributions::{Spread, spread};
use crate::host_cpp::{check_random, commas};
use crate::model::{Chain, digits, launch_bits, some_coordinates, valid_chain};
use crate::printed::declare;

const PADDING: i64 = -1;

/// Small chains over little memory.
fn small_chain() -> impl Strategy<Value = Chain> {
    valid_chain(600).prop_filter("it spans too much", |chain| chain.element_space_size() < 3000)
}

/// A tensor, a tile of its rank, and an origin near or in it that often suits vectors.
fn window() -> impl Strategy<Value = (Chain, Spread, Vec<i64>)> {
    let low_rank =
        small_chain().prop_filter("its rank is high", |chain| chain.lengths().unwrap().len() < 3);
    low_rank.prop_flat_map(|chain| {
        let rank = chain.lengths().unwrap().len();
        (Just(chain), spread(rank..=rank), vec(prop_oneof![-3..5_i64, Just(0), Just(4)], rank))
    })
}

/// Each element holds its own offset.
fn offsets(descriptor: &Descriptor) -> Vec<i64> {
    (0..descriptor.element_space_size()).collect()
}

fn expected_load(chain: &Chain, distribution: &Distribution, origin: &[i64]) -> Vec<i64> {
    let lengths = chain.lengths().unwrap();
    let load = |pair: Vec<i64>| {
        let place = distribution.at(pair[0], pair[1]).unwrap();
        let u: Vec<_> = place.as_slice().iter().zip(origin).map(|(a, b)| a + b).collect();
        let is_inside = u.iter().zip(&lengths).all(|(i, &n)| (0..n).contains(i));
        is_inside.then(|| chain.offset(&u)).flatten().unwrap_or(PADDING)
    };
    some_coordinates(&[distribution.threads(), distribution.values()], i64::MAX)
        .into_iter()
        .map(load)
        .collect()
}

fn flat(tile: &DistributedTile<'_, i64>) -> Vec<i64> {
    tile.threads().flatten().copied().collect()
}

proptest! {
    #![proptest_config(crate::config(500))]

    #[test]
    fn views_read_and_write_where_the_descriptor_points(chain in small_chain()) {
        let descriptor = chain.build(0)?;
        let (all, mut data) =
            (some_coordinates(descriptor.shape(), i64::MAX), offsets(&descriptor));
        let expected: Vec<_> = all.iter().map(|u| chain.offset(u).unwrap_or(PADDING)).collect();
        let mut view = Described::new(&mut data[..], &descriptor)?;
        let mut visited = Vec::new();
        view.for_each(|element| visited.push(*element.unwrap_or(&PADDING)));
        prop_assert_eq!((&visited, &view.to_vec(PADDING)?), (&expected, &expected));
        prop_assert_eq!(view.get(&all[all.len() / 2]).copied(), chain.offset(&all[all.len() / 2]));

        let (packed, mut written): (Vec<_>, _) =
            ((5000..).take(all.len()).collect(), offsets(&descriptor));
        view.scatter(&packed)?;
        expected
            .iter()
            .zip(packed)
            .filter(|(at, _)| **at != PADDING)
            .for_each(|(&at, value)| written[at as usize] = value);
        prop_assert_eq!(data, written);
    }

    #[test]
    fn windows_load_store_sweep_and_shuffle((chain, spread, origin) in window()) {
        let (descriptor, distribution, transposed) =
            (chain.build(0)?, spread.build()?, spread.transposed().build()?);
        let mut data = offsets(&descriptor);
        let mut window =
            TileWindow::new(Described::new(&mut data[..], &descriptor)?, &distribution, &origin)?;
        let (mut tile, loaded) =
            (window.load(PADDING)?, expected_load(&chain, &distribution, &origin));
        prop_assert_eq!(&flat(&tile), &loaded);
        prop_assert_eq!(
            flat(&tile.shuffle(&transposed)?),
            expected_load(&chain, &transposed, &origin)
        );

        tile.sweep(|_, coordinate, value| {
            let u: Vec<_> = coordinate.iter().zip(&origin).map(|(a, b)| a + b).collect();
            assert_eq!(*value, descriptor.at(&u).unwrap().unwrap_or(PADDING));
            *value += 5000;
        });
        window.store(&tile)?;
        let expected = |at| if loaded.contains(&at) { at + 5000 } else { at };
        prop_assert_eq!(data, offsets(&descriptor).into_iter().map(expected).collect::<Vec<_>>());
    }

    #[test]
    fn im2col_gives_each_tap_its_element(
        [n, h, w, c] in [1..=2_i64, 1..=6, 1..=6, 1..=3],
        slides in vec((1..=3_i64, 1..=3_i64, 1..=2_i64, [0..=2_i64, 0..=2]), 2),
    ) {
        let slides: Vec<_> = slides
            .into_iter()
            .map(|(taps, stride, dilation, padding)| Slide { taps, stride, dilation, padding })
            .collect();
        let images = Descriptor::<4>::packed(&[n, h, w, c])?;
        let source =
            |s: Slide, place: i64, tap: i64| place * s.stride + tap * s.dilation - s.padding[0];
        let places = |s: Slide, length: i64| {
            (0..).take_while(|&p| source(s, p, s.taps - 1) < length + s.padding[1]).count() as i64
        };
        let (rows, columns) =
            ([n, places(slides[0], h), places(slides[1], w)], [slides[0].taps, slides[1].taps, c]);
        let patches = images.im2col(&slides);
        prop_assert_eq!(patches.is_err(), rows.contains(&0));
        if let Ok(patches) = patches {
            prop_assert_eq!(
                patches.lengths(),
                [rows, columns].map(|lengths| lengths.iter().product::<i64>())
            );
            for u in some_coordinates(patches.shape(), 200) {
                let (row, column) = (digits(u[0], &rows), digits(u[1], &columns));
                let element = [
                    row[0],
                    source(slides[0], row[1], column[0]),
                    source(slides[1], row[2], column[1]),
                    column[2],
                ];
                prop_assert_eq!(patches.at(&u)?, images.at(&element)?);
            }
        }
    }
}

#[test]
fn the_cuda_window_agrees_with_the_host() {
    // The templates make each case take a hundred times as long to compile as any other.
    check_random(
        crate::cases(16).min(200),
        (window(), launch_bits()),
        |program, ((chain, spread, origin), at_launch)| {
            let (descriptor, distribution) =
                (chain.build(at_launch).unwrap(), spread.build().unwrap());
            let (transposed, size) =
                (spread.transposed().build().unwrap(), descriptor.element_space_size());
            let declarations = declare(&descriptor, &descriptor).unwrap()
                + &distribution.to_cuda("S").unwrap()
                + &transposed.to_cuda("Transposed").unwrap();
            let body = format!(
                "alignas(16) static int source[{size}], target[{size}];
             for (int i = 0; i < {size}; ++i) source[i] = i;
             for (int thread = 0; thread < S::threads; ++thread) {{
                 const int* data = source;
                 auto tile = tw::tile_window<S>(data, d, thread, {origin}).load({PADDING});
                 for (int value : tile.shuffle<Transposed>().values.data) put(value);
                 tile.sweep(thread, [](int& value, auto... c) {{ value = (1 + ... + c); }});
                 tw::tile_window<S>(target, d, thread, {origin}).store(tile);
             }}
             for (int value : target) put(value != 0);",
                origin = commas(&origin)
            );
            let loaded = expected_load(&chain, &transposed, &origin);
            let stored: Vec<_> = (0..size).map(|at| i64::from(loaded.contains(&at))).collect();
            program.case(&declarations, &body, loaded.into_iter().chain(stored));
        },
    );
}

#[test]
fn a_view_with_negative_offsets_starts_at_the_lowest() {
    let reversed = Descriptor::<2>::from_layout(&layout!((2, 3) : (3, -1))).unwrap();
    let mut view = Described::new(vec![0, 1, 2, 3, 4, 5], &reversed).unwrap();
    *view.get_mut(&[1, 2]).unwrap() = 9;
    assert_eq!(view.to_vec(0).unwrap(), [2, 1, 0, 5, 4, 9]);
}

#[test]
fn buffers_of_the_wrong_size_are_refused_before_anything_is_written() {
    let (matrix, mut data) = (Descriptor::<2>::aligned(&[2, 3], 4).unwrap(), [0; 7]);
    let error = Described::new(&data[1..], &matrix).unwrap_err();
    assert_eq!(
        error.message(),
        "a descriptor of lengths [2,3] over 7 elements does not fit a buffer of 6"
    );
    let error = Described::new(&mut data[..], &matrix).unwrap().scatter(&[1; 7]).unwrap_err();
    assert_eq!((error.message(), data), ("lengths [2,3] need 6 packed elements, not 7", [0; 7]));
    let endless = Descriptor::<1>::strided(&[1 << 62], &[0]).unwrap();
    assert!(Described::new(&data[..], &endless).unwrap().to_vec(0).is_err());
    let far = matrix.window(&[i64::MIN, i64::MAX], &[2, 2]).unwrap();
    assert_eq!(Described::new(&data[..], &far).unwrap().to_vec(9).unwrap(), [9; 4]);
}
