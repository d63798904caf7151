//! What traced code computes, beside plain Rust.

use proptest::prelude::*;
use tilewright::element::{Float4, Scalar, Uint2, bf16};
use tilewright::layout::descriptor::{Descriptor, pad};
use tilewright::layout::index::{Divisor, Extent};
use tilewright::layout::{Layout, Swizzle};
use tilewright::trace::{Divisors, Extents, Init, Locate, Slice, SliceMut, Table, Trace, Value};
use tilewright::{Error, layout};

use crate::{ONE_BLOCK, cuda, run};

fn evaluate<T: Scalar, const N: usize>(
    a: T,
    b: T,
    function: fn(Value<T>, Value<T>) -> [Value<T>; N],
) -> [T; N] {
    let trace = Trace::new(1, |_, (out, [a, b]): (SliceMut<T>, [Value<T>; 2])| {
        (0..).zip(function(a, b)).for_each(|(k, result)| out.store(k, result));
    });
    let mut out = [T::zero(); N];
    trace.unwrap().interpret(ONE_BLOCK, (&mut out, [a, b])).unwrap();
    out
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn integers_wrap_as_rusts(a in prop_oneof![Just(i16::MIN), any::<i16>()], b in prop_oneof![Just(-1), 1_i16..]) {
        let traced = evaluate(a, b, |a, b| {
            let count = b.cast::<u32>();
            [a + b, 7 - a, a * b, a / b, a % b, -a, a.abs(), a << count, a >> count, a.mul_high(b), a.max(b), !a ^ b]
        });
        let high = ((i32::from(a) * i32::from(b)) >> 16) as i16;
        let expected = [
            a.wrapping_add(b), 7_i16.wrapping_sub(a), a.wrapping_mul(b), a.wrapping_div(b),
            a.wrapping_rem(b), a.wrapping_neg(), a.wrapping_abs(), a.wrapping_shl(b as u32),
            a.wrapping_shr(b as u32), high, a.max(b), !a ^ b,
        ];
        prop_assert_eq!(traced, expected);
    }

    #[test]
    fn floats_round_as_rusts(a in -1e10..1e10_f32, b in 1e-3..1e3_f32) {
        let traced = evaluate(a, b, |a, b| {
            let (narrow, whole) = (a.cast::<bf16>() * b.cast::<bf16>(), a.cast::<i32>());
            [a * b + b, a.mul_add(b, b), a / b, a % b, b.sqrt(), b.round(), a.gt(b).select(a, 2.0), narrow.cast::<f32>(), whole.cast::<f32>()]
        });
        let (chosen, narrow) = (if a > b { a } else { 2.0 }, bf16::from_f32(a) * bf16::from_f32(b));
        let expected = [a * b + b, a.mul_add(b, b), a / b, a % b, b.sqrt(), b.round(), chosen, narrow.into(), a as i32 as f32];
        prop_assert_eq!(traced, expected);
    }
}

#[test]
fn narrowing_sees_every_bit() {
    let just_past_a_tie = f32::from_bits(0x3F80_8001);
    let [rounded] = evaluate(just_past_a_tie, 0.0, |a, _| [a.cast::<bf16>().cast::<f32>()]);
    assert_eq!(rounded.to_bits(), 0x3F81_0000);
}

#[test]
fn vectors_work_lane_by_lane() {
    let trace = Trace::new(1, |_, (src, dst): (Slice<f32>, SliceMut<i8>)| {
        let v = src.load_vector::<4>(4) * Float4::new([1.0, 2.0, 3.0, 400.0]);
        dst.store_vector(0, v.lt(Value::<Float4>::splat(src.load(0))).select(-v, v).cast::<i8>());
    });
    let mut dst = [0; 4];
    trace
        .unwrap()
        .interpret(ONE_BLOCK, (&[5.0, 0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 4.0], &mut dst))
        .unwrap();
    assert_eq!(dst, [-1, -4, 9, 127]);
}

#[test]
fn a_vector_variable_can_take_its_own_lanes_swapped() {
    let out = run(|cx, out| {
        let original = Value::constant(Uint2::new([1, 2])).init(cx);
        let copy = original.init(cx);
        let [x, y] = copy.lanes();
        copy.assign(Value::<Uint2>::from_lanes([y, x]));
        out.store_vector(0, original);
        out.store_vector(2, copy);
    });
    assert_eq!(out, [1, 2, 2, 1]);
}

#[test]
fn each_thread_takes_its_own_branches_and_turns() {
    let trace = Trace::new(5, |cx, out: SliceMut<u32>| {
        let [x, y, z] = cx.block();
        let (mut sum, end) = (Value::constant(0), cx.thread()).init(cx);
        cx.for_range(Value::constant(1)..end, |cx, i| {
            end.assign(0);
            let is_odd = (i % 2).eq(1).init(cx);
            cx.when(is_odd, |_| {
                is_odd.assign(false);
                sum += i;
            })
            .otherwise(|_| sum += 100);
        });
        out.store(((z * cx.grid()[1] + y) * cx.grid()[0] + x) * 5 + cx.thread(), sum);
    });
    let mut out = vec![9; 5 * 24];
    trace.unwrap().interpret([2, 3, 4], &mut out).unwrap();
    assert_eq!(out, [0, 0, 1, 101, 104].repeat(24));
}

#[test]
fn tables_and_divisors_travel_with_the_launch() {
    type Parameters = (Table<u8, 3>, Divisors<2>, SliceMut<u32>);
    let trace = Trace::new(2, |cx, (table, divisors, out): Parameters| {
        let dividend = u32::MAX - table.load(cx.thread() + 1).cast::<u32>();
        out.store_lanes(cx.thread() * 2, &divisors.div_rem(cx.thread(), dividend));
    });
    let (mut out, divisors) = ([0; 4], [7, 1000].map(|n| Divisor::new(n).unwrap()));
    trace.unwrap().interpret(ONE_BLOCK, ([9, 1, 5], divisors, &mut out)).unwrap();
    assert_eq!(out, [613_566_756, 2, 4_294_967, 290]);
}

#[test]
fn a_layout_gives_its_own_offsets() {
    let swizzled = layout!((4, (2, 4)) : (8, (4, 1))).swizzled(Swizzle::new(2, 0, 3).unwrap());
    let [reversed, wide] = ["(4,8):(-1,4)", "(4,8):(1,1000000000)"]
        .map(|text| text.parse::<Layout>().unwrap().unswizzled());
    for layout in [swizzled, reversed, wide] {
        let trace = Trace::new(32, |cx, out: SliceMut<u64>| {
            let i = cx.thread();
            let both = [layout.locate([i]), layout.locate([i % 4, i / 4])];
            out.store_lanes(2 * i, &both.map(|at| (at + 3).offset()));
        });
        let mut out = [0; 64];
        trace.unwrap().interpret(ONE_BLOCK, &mut out).unwrap();
        assert_eq!(out, std::array::from_fn(|i| (layout.offset(i as i64 / 2) + 3) as u64));
    }
}

#[test]
fn a_descriptor_masks_its_padding_and_takes_extents_at_launch() -> Result<(), Error> {
    let padded = |len: i64, left: i64| -> Result<Descriptor<1>, Error> {
        let len = Extent::at_launch(len);
        Descriptor::<1>::packed(&[len])?.transform(&[pad(len, left, 2).on(&[0], &[0])])
    };
    let traced = padded(9, 1)?;
    let trace = Trace::new(5, |cx, (src, dst, extents): (Slice<u8>, SliceMut<u8>, Extents)| {
        dst.store(cx.thread(), src.load(traced.locate_in(extents, [cx.thread()])));
    })?;
    let mut dst = [9; 5];
    trace.interpret(ONE_BLOCK, (&[1, 2], &mut dst, &padded(2, 1)?))?;
    assert_eq!(dst, [0, 1, 2, 0, 0]);
    let error = trace.interpret(ONE_BLOCK, (&[1, 2], &mut dst, &padded(2, 2)?)).unwrap_err();
    assert!(error.message().contains("differs from the traced one"), "{error}");
    Ok(())
}

#[test]
fn printed_code_names_its_lines_and_never_fuses() {
    let line = line!() + 2;
    let trace = Trace::new(32, |cx, (out, a): (SliceMut<f32>, Value<f32>)| {
        out.store(cx.thread() * 2 + 1, a * 0.5 + 1.0);
    });
    let store = "argument0.store(threadIdx.x * 2u + 1u, op::mul(a1, 0.5f) + 1.0f);";
    let text = cuda(&trace.unwrap());
    assert!(text.contains(&format!("{store}  // language.rs:{line}")), "{text}");
}
