//! Descriptors, adaptors, coordinates and visits agree with the model.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use proptest::collection::vec;
use proptest::prelude::*;
use tilewright::layout::descriptor::*;
use tilewright::{Error, ErrorKind, MultiIndex, expect, picks, static_descriptor, tri};

use crate::model::{any_chain, digits, launch_bits, some_coordinates, valid_chain};

proptest! {
    #![proptest_config(crate::config(4000))]

    #[test]
    fn a_chain_is_right_or_breaks_a_rule(chain in any_chain(), at_launch in launch_bits()) {
        let (built, lengths) = (chain.build(at_launch), chain.lengths());
        prop_assert_eq!(
            built.as_ref().ok().map(|built| built.shape().to_vec()),
            lengths.clone(),
            "{:?}",
            built.err()
        );
        if let (Ok(descriptor), Some(lengths)) = (built, lengths) {
            prop_assert_eq!(descriptor.element_space_size(), chain.element_space_size());
            for coordinate in some_coordinates(&lengths, 100) {
                prop_assert_eq!(
                    descriptor.at(&coordinate)?,
                    chain.offset(&coordinate),
                    "at {:?}",
                    coordinate
                );
            }
        }
    }

    #[test]
    fn a_walk_is_where_its_steps_add_up_to(
        chain in valid_chain(i64::MAX),
        steps in vec(vec(-2..=3_i64, 16), 12),
    ) {
        let descriptor = chain.build(0)?;
        let mut index = vec![0; descriptor.rank()];
        let mut coordinate = descriptor.coordinate_at(&index)?;
        for step in steps {
            // Mostly one dimension at a time, and back towards the tensor once it is left.
            let towards = |(&by, &at): (&i64, &i64)| {
                if at < 0 {
                    -at
                } else if by == 3 {
                    -at / 2
                } else {
                    by / 2
                }
            };
            let step: Vec<_> = step.iter().zip(&index).map(towards).collect();
            coordinate.move_by(&descriptor.step_by(&step)?)?;
            index.iter_mut().zip(step).for_each(|(index, by)| *index += by);
            let is_inside = index.iter().zip(descriptor.shape()).all(|(i, &n)| (0..n).contains(i));
            prop_assert_eq!(coordinate.is_inside(), is_inside);
            prop_assert_eq!(coordinate.offset(), is_inside.then(|| chain.offset(&index)).flatten());
        }
    }

    #[test]
    fn a_visit_meets_every_coordinate_in_order(
        chain in valid_chain(2000),
        at_launch in launch_bits(),
    ) {
        let (descriptor, mut visited) = (chain.build(at_launch)?, Vec::new());
        descriptor.for_each(|offset| visited.push(offset));
        let all = some_coordinates(descriptor.shape(), 2000);
        prop_assert_eq!(visited, all.iter().map(|u| descriptor.at(u).unwrap()).collect::<Vec<_>>());
    }

    #[test]
    fn the_first_runs_of_a_large_descriptor_are_right_at_their_ends(
        chain in valid_chain(i64::MAX),
    ) {
        let (descriptor, mut runs) = (chain.build(0)?, Vec::new());
        // Only unwinding leaves a visit early.
        let is_whole = catch_unwind(AssertUnwindSafe(|| {
            descriptor.for_each_run(|run| {
                runs.push(run);
                if runs.len() == 40 {
                    resume_unwind(Box::new(()));
                }
            })
        }))
        .is_ok();
        let mut next = 0;
        for run in &runs {
            for k in [0, run.len as i64 - 1] {
                let offset = run.start.map(|start| start + k * run.stride);
                prop_assert_eq!(offset, chain.offset(&digits(next + k, descriptor.shape())));
            }
            next += run.len as i64;
        }
        prop_assert!(runs.len() == 40 || (is_whole && next == descriptor.size()?));
    }

    #[test]
    fn vectors_are_aligned_contiguous_and_all_padding_or_none(
        chain in valid_chain(i64::MAX),
        at_launch in launch_bits(),
    ) {
        let descriptor = chain.build(at_launch)?;
        for (k, length) in descriptor.shape().iter().enumerate() {
            let width = descriptor.vector_width(k);
            prop_assert_eq!(length % width, 0);
            for mut coordinate in some_coordinates(descriptor.shape(), 8) {
                coordinate[k] -= coordinate[k] % width;
                let first = descriptor.at(&coordinate)?;
                prop_assert_eq!(first.unwrap_or(0) % width, 0);
                for lane in 1..width {
                    coordinate[k] += 1;
                    prop_assert_eq!(descriptor.at(&coordinate)?, first.map(|first| first + lane));
                }
            }
        }
    }

    #[test]
    fn a_cluster_on_a_descriptor_renumbers_it(chain in valid_chain(500), turn in 0..8_usize) {
        let descriptor = chain.build(0)?;
        let mut order: Vec<_> = (0..descriptor.rank()).collect();
        order.rotate_left(turn % descriptor.rank());
        let cluster = Adaptor::<1>::cluster(descriptor.shape(), &order)?;
        let flat = descriptor.adapt(&cluster)?;
        let ordered: Vec<_> = order.iter().map(|&k| descriptor.shape()[k]).collect();
        for thread in 0..descriptor.size()? {
            let place = cluster.at(&[thread])?.unwrap();
            let in_order: Vec<_> = order.iter().map(|&k| place.as_slice()[k]).collect();
            prop_assert_eq!(in_order, digits(thread, &ordered));
            prop_assert_eq!(flat.offset([thread].into()), chain.offset(place.as_slice()));
        }
        prop_assert_eq!(cluster.at(&[descriptor.size()?])?, None);
    }
}

/// The 3 x 3 patches of NHWC images that are padded by 1.
const fn im2col(lengths: [i64; 4]) -> Result<Descriptor<2>, Error> {
    tri!(Descriptor::<4>::packed(&lengths)).im2col(&[Slide::new(3, 1); 2])
}

static_descriptor!(Small: Descriptor<2> = im2col([2, 5, 7, 3]));
static_descriptor!(Huge: Descriptor<2> = im2col([1025, 256, 256, 64]));
static_descriptor!(Backwards: Descriptor<2> =
    Descriptor::from_layout(&tilewright::layout!((3, (2, 2)) : (-1, (3, -9)))));

#[test]
fn constants_types_and_run_time_values_agree() {
    fn check<D: StaticDescriptor<2>>(at_run_time: Descriptor<2>) {
        assert_eq!(D::DESCRIPTOR, at_run_time);
        let [rows, columns] = at_run_time.lengths().data;
        for u in some_coordinates(&[rows + 2, columns + 2], 3000) {
            let u = MultiIndex::new([u[0] - 1, u[1] - 1]);
            assert_eq!(D::offset(u), at_run_time.offset(u));
        }
    }
    check::<Small>(im2col(std::hint::black_box([2, 5, 7, 3])).unwrap());
    check::<Huge>(im2col(std::hint::black_box([1025, 256, 256, 64])).unwrap());
    check::<Backwards>(Backwards::DESCRIPTOR);
    const CENTRE_OF_LAST: Option<i64> =
        Huge::DESCRIPTOR.offset(MultiIndex::new([1025 * 65536 - 1, 4 * 64 + 63]));
    assert_eq!(CENTRE_OF_LAST, Some(1025 * 65536 * 64 - 1));
    assert_eq!([Small::DESCRIPTOR.vector_width(1), Huge::DESCRIPTOR.vector_width(1)], [1, 16]);
}

#[test]
fn a_span_past_32_bits_is_not_wrapped() {
    let descriptor = Descriptor::<2>::packed(&[65538, 65536]).unwrap();
    assert_eq!(descriptor.element_space_size(), 4_295_098_368);
    assert_eq!(descriptor.offset([65537, 65535].into()), Some(4_295_098_367));
}

#[test]
fn a_stride_that_is_never_used_may_overflow() {
    let descriptor = Descriptor::<3>::aligned(&[1, 4, 5], 1 << 61).unwrap();
    assert_eq!(descriptor.offset([0, 3, 4].into()), Some((3 << 61) + 4));
    assert!(Descriptor::<3>::aligned(&[2, 4, 5], 1 << 61).is_err());
}

#[test]
fn picks_reorder_and_drop_dimensions() {
    const CUBE: Descriptor<3> = expect(Descriptor::packed(&[2, 3, 4]));
    let face = CUBE.pick(picks![2, 0]).unwrap();
    assert_eq!(face.lengths(), [4, 2]);
    assert_eq!(face.offset([3, 1].into()), Some(15));
    assert_eq!(
        CUBE.pick(picks![1, 1]).unwrap_err().message(),
        "the picks [1,1] name dimension 1 twice"
    );
}

#[test]
fn adaptors_chain_only_where_their_lengths_meet() {
    let split: Adaptor<2, 1> = Adaptor::new(&[12], &[unmerge(&[3, 4]).on(&[0], &[0, 1])]).unwrap();
    let columns = Adaptor::<1, 2>::cluster(&[3, 4], &[1, 0]).unwrap();
    assert_eq!(split.chain(&columns).unwrap().bottom_index([5].into()).unwrap(), [9]);
    let error = split.chain(&Adaptor::cluster(&[4, 3], &[0, 1]).unwrap()).unwrap_err();
    assert_eq!(error.message(), "an adaptor onto lengths [4,3] cannot stand on lengths [3,4]");
}

#[test]
fn refusals_show_the_operands_and_the_reason() {
    let matrix: Descriptor = Descriptor::packed(&[4, 6]).unwrap();
    let keep = pass_through(6).on(&[1], &[1]);
    let cases: [(&[Transform], &str); 7] = [
        (
            &[pad(5, 1, 1).on(&[0], &[0]), keep],
            "cannot apply pad(5,1,1)[0]->[0] to lengths [4,6]: dimension 0 has length 4, not 5",
        ),
        (
            &[embed(&[3, 3], &[1, 1]).on(&[0], &[0, 2]), keep],
            "it reaches index 4 of a dimension of length 4",
        ),
        (&[keep], "no transform takes dimension 0"),
        (&[freeze(0).on(&[0], &[]), keep], "no transform makes dimension 0"),
        (&[keep, keep], "lower dimension 1 is named twice"),
        (&[merge(&[4, 6])], "it must be wired to 2 lower and 1 upper dimensions"),
        (&[replicate(&[1; 17]).on(&[], &[0; 17])], "17 lengths are more than the limit of 16"),
    ];
    for (stage, ending) in cases {
        let error = matrix.transform::<ANY_RANK>(stage).unwrap_err();
        assert!(error.message().ends_with(ending), "{error}");
    }
    assert_eq!(
        matrix.with_rank::<3>().unwrap_err().message(),
        "the lengths [4,6] do not have rank 3"
    );
    let mut far = matrix.coordinate_at(&[i64::MAX, 0]).unwrap();
    assert_eq!(
        far.move_by(&matrix.step_by(&[1, 0]).unwrap()).unwrap_err().kind(),
        ErrorKind::Overflow
    );
}

#[test]
fn endless_stages_meet_the_limit_on_steps() {
    let mut descriptor: Descriptor = Descriptor::packed(&[35]).unwrap();
    let transposing = |below: &Descriptor| {
        let split: Descriptor = below.transform(&[unmerge(&[5, 7]).on(&[0], &[1, 0])])?;
        split.transform(&[merge(&[7, 5]).on(&[0, 1], &[0])])
    };
    let error =
        (0..1000).find_map(|_| transposing(&descriptor).map(|next| descriptor = next).err());
    assert_eq!(error.unwrap().kind(), ErrorKind::Limit);
}
