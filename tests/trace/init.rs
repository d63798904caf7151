//! Each kind of `Init`: change the new binding, then look at both it and the old one.

use tilewright::StaticallyIndexedArray;
use tilewright::trace::{Context, Init, Matrix, Sequence, Slice, SliceMut, Trace, Untyped, Value};

use crate::{ONE_BLOCK, cuda, run};

fn variable(cx: &mut Context, start: u32) -> Value<u32> {
    Value::constant(start).init(cx)
}

/// Wraps one variable `N` times, and checks that `init` makes `N` new ones.
fn assert_copies<W: Init, const N: usize>(
    wrap: fn(Value<u32>) -> W,
    open: fn(W) -> [Value<u32>; N],
) {
    let out: [u32; 7] = run(|cx, out| {
        let original = variable(cx, 100);
        let copies = open(wrap(original).init(cx));
        (1..).zip(copies).for_each(|(k, copy)| copy.assign(copy + k));
        (0..).zip([original].iter().chain(&copies)).for_each(|(k, value)| out.store(k, *value));
    });
    assert_eq!(out[..=N], [100, 101, 102, 103, 104, 105, 106][..=N]);
}

#[test]
fn values_and_their_containers_are_copied() {
    assert_copies(|v| v, |v| [v]);
    assert_copies(|v| v.untyped(), |v: Value<Untyped>| [v.typed()]);
    assert_copies(|v| (v,), Into::<[_; 1]>::into);
    assert_copies(|v| (v, v), Into::<[_; 2]>::into);
    assert_copies(|v| (v, v, v), Into::<[_; 3]>::into);
    assert_copies(|v| (v, v, v, v), Into::<[_; 4]>::into);
    assert_copies(|v| (v, v, v, v, v), Into::<[_; 5]>::into);
    assert_copies(|v| (v, v, v, v, v, v), Into::<[_; 6]>::into);
    assert_copies(Some, |v| [v.unwrap()]);
    assert_copies(|v| vec![v; 3], |v| [v[0], v[1], v[2]]);
    assert_copies(|v| [v; 2], |v| v);
    assert_copies(|v| StaticallyIndexedArray::new([v; 4]), |v| v.data);
}

#[test]
fn a_handle_without_init_is_the_same_variable() {
    let out = run(|cx, out| {
        let original = variable(cx, 1);
        let (mut alias, read_before) = (original, original.cast::<u32>());
        alias += 1;
        out.store_lanes(0, &[original, read_before]);
    });
    assert_eq!(out, [2, 1]);
}

#[test]
fn constants_arguments_and_indices_are_copied() {
    let trace = Trace::new(1, |cx, (out, argument): (SliceMut<u32>, Value<u32>)| {
        for (k, original) in (0..).zip([Value::constant(5), argument, cx.thread()]) {
            let mut copy = original.init(cx);
            cx.repeat(3, |_, _| copy += 1);
            out.store_lanes(2 * k, &[original, copy]);
        }
    });
    let mut out = [0; 6];
    trace.unwrap().interpret(ONE_BLOCK, (&mut out, 20)).unwrap();
    assert_eq!(out, [5, 8, 20, 23, 0, 3]);
}

#[test]
fn what_is_known_while_tracing_stays_itself() {
    run::<0>(|cx, _| {
        assert_eq!((true, 7_u32, (), None::<u32>).init(cx), (true, 7, (), None));
        assert!(Vec::<Value<u32>>::new().init(cx).is_empty());
    });
}

#[test]
fn a_temporary_is_copied_only_if_it_is_used_again() {
    let loads = |is_used_again: bool| {
        let trace = Trace::new(1, |cx, out: SliceMut<u32>| {
            let temporary = out.load(0);
            let mut sum = temporary.init(cx);
            sum += 1;
            out.store(1, sum);
            if is_used_again {
                out.store(2, temporary);
            }
        });
        let (trace, mut out) = (trace.unwrap(), [7, 0, 0]);
        trace.interpret(ONE_BLOCK, &mut out).unwrap();
        (out, cuda(&trace))
    };
    let (out, text) = loads(false);
    assert!(out == [7, 8, 0] && text.contains("unsigned v1 = argument0.load"), "{text}");
    let (out, text) = loads(true);
    assert!(out == [7, 8, 7] && text.contains("unsigned v2 = t1;"), "{text}");
}

#[test]
fn a_temporary_from_outside_a_loop_is_copied_on_each_turn() {
    let out = run(|cx, out| {
        let temporary = out.load(0) + 10;
        cx.repeat(2, |cx, turn| {
            let mut copy = temporary.init(cx);
            copy += 1;
            out.store(turn, copy);
        });
    });
    assert_eq!(out, [11, 11]);
}

#[test]
fn memory_is_aliased() {
    let out = run(|cx, out| {
        let (shared, reader): (_, Slice<u32>) = (cx.shared::<u32>(1), out.as_slice());
        shared.store(0, 1);
        let (new_out, new_shared, new_reader) = (out, shared, reader).init(cx);
        new_out.store(0, 5);
        new_shared.store(0, 6);
        out.store(1, shared.load(0));
        out.store(2, new_reader.load(0));
    });
    assert_eq!(out, [5, 6, 5]);
}

#[test]
fn a_fragment_is_aliased() {
    let trace = Trace::new(32, |cx, out: SliceMut<f32>| {
        let original = cx.fragment::<f32>(Matrix::C);
        original.init(cx).fill(|row, column| (row * 8 + column).cast::<f32>());
        original.for_each(|row, column, value| out.store(row * 8 + column, value));
    });
    let mut out = [0.0; 128];
    trace.unwrap().interpret(ONE_BLOCK, &mut out).unwrap();
    assert_eq!(out, std::array::from_fn(|i| i as f32));
}

#[test]
fn a_sequence_is_aliased_and_copies_what_it_is_given() {
    let out = run(|cx, out| {
        let (original, pushed) = (Sequence::default(), variable(cx, 1));
        original.push(cx, pushed);
        let alias = original.clone().init(cx);
        alias.members()[0].assign(2);
        alias.push(cx, Value::constant(3));
        out.store_lanes(0, &original.members());
        out.store(2, pushed);
    });
    assert_eq!(out, [2, 3, 1]);
}
