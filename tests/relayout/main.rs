//! The GPU copy's planner, without a GPU: its launches run on a model of the kernels.

mod banks;
mod block;
mod cases;
mod choices;
mod model;

use proptest::prelude::*;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tilewright::half::bf16;
use tilewright::kernels::specs::relayout::{Element, Request};
use tilewright::layout::{Properties, Strided};

use model::{Memory, resize};

/// Bytes before and after the destination.
const GUARD: usize = 128;

fn elements() -> impl Strategy<Value = Element> {
    let casts = vec![
        Element::cast::<f32, bf16>(),
        Element::cast::<u8, f32>(),
        Element::cast::<f64, i8>(),
        Element::cast::<bf16, f64>(),
    ];
    prop_oneof![
        5 => (0..5).prop_map(|bits| Element::Bytes(1_usize << bits)),
        1 => (1..=16_usize).prop_map(Element::Bytes),
        2 => prop::sample::select(casts),
    ]
}

/// Runs the request's launches on the model, and compares every byte with a plain loop's.
fn check(request: &Request, multiprocessors: u32) {
    let mut card = Properties::H100;
    card.multiprocessors = multiprocessors;
    let ((from, to), [src_lead, dst_lead]) =
        (request.element.sizes(), request.addresses.map(|a| a as usize));
    let mut src = vec![0; src_lead + request.src.span().end * from];
    SmallRng::seed_from_u64(1).fill_bytes(&mut src);
    let mut dst = vec![0xA5; GUARD + dst_lead + request.dst.span().end * to + GUARD];
    let (mut expected, padding) = (dst.clone(), Vec::from_iter(1..=to as u8));
    cases::plain_loop(&request.src, &request.dst, |read, written| {
        let value = read.map_or(&padding[..], |offset| &src[src_lead + offset * from..][..from]);
        resize(value.iter().copied(), &mut expected[GUARD + dst_lead + written * to..][..to]);
    });
    let mut memory = Memory { src: &src, dst: &mut dst };
    for launch in request.plan(&card).unwrap() {
        memory.run(&launch.bind([0, GUARD as u64], &padding));
    }
    assert_eq!(dst.iter().zip(&expected).position(|(a, b)| a != b), None, "the first wrong byte");
}

/// Odd rows of bytes, which only a fold, a halo or single stores can write.
#[test]
fn ragged_permutes_agree_with_a_plain_loop() {
    for (src, dst) in cases::ragged_permutes() {
        check(&Request { src, dst, element: Element::Bytes(1), addresses: [0; 2] }, 1);
        check(&Request { src, dst, element: Element::cast::<bf16, f32>(), addresses: [2, 4] }, 1);
    }
}

/// These rows end less than a sector after a tile does, which a chain of them must not pass.
#[test]
fn a_short_last_tile_agrees_with_a_plain_loop() {
    let src = Strided::column_major(&[79, 25, 144]).unwrap();
    let (src, dst) = (src.into(), Strided::row_major(src.lengths()).unwrap().into());
    check(&Request { src, dst, element: Element::Bytes(1), addresses: [6, 2] }, 1);
}

proptest! {
    #![proptest_config(cases::config(600))]

    #[test]
    fn launches_agree_with_a_plain_loop(
        (src, dst) in cases::views(120_000),
        element in elements(),
        leads in prop_oneof![Just([0, 0]), [0..16_u64, 0..16_u64]],
        multiprocessors in prop_oneof![Just(1), Just(132)],
    ) {
        // A scalar is aligned to its size, but an array of bytes is not.
        let (from, to) = if let Element::Cast(_) = element { element.sizes() } else { (1, 1) };
        let addresses = [leads[0] * from as u64, leads[1] * to as u64];
        check(&Request { src, dst, element, addresses }, multiprocessors);
    }
}
