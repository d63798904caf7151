//! What the interpreter reports, and its near misses.

use tilewright::trace::{Context, Init, IntoPosition, Locate, Matrix, SliceMut, Trace, Value};
use tilewright::{Error, half::f16, layout};

use crate::assert_names;

/// Runs `blocks` blocks of 64 threads on 100 zeros.
fn interpret(blocks: u32, kernel: impl FnOnce(&mut Context, SliceMut<u32>)) -> Result<(), Error> {
    Trace::new(64, kernel).unwrap().interpret([blocks, 1, 1], &mut [0; 100])
}

#[test]
fn accesses_out_of_bounds() {
    let index = |cx: &Context| cx.block()[0] * 64 + cx.thread();
    let (line, ran) = (line!(), interpret(2, |cx, out| out.store(index(cx), 1)));
    let parts = ["thread 36 of block [1, 0, 0] writes argument0[100]", "it has 100 elements"];
    assert_names(ran.unwrap_err(), line, &parts);
    interpret(2, |cx, out| out.store(index(cx).only_if(index(cx).lt(100)), 1)).unwrap();

    let (line, ran) = (line!(), interpret(1, |cx, _| cx.shared(63).store(cx.thread(), 1_u8)));
    assert_names(ran.unwrap_err(), line, &["thread 63", "shared0[63]"]);
    let (line, ran) = (line!(), interpret(1, |_, out| out.store(0, out.load_lanes(2, 4)[0])));
    assert_names(ran.unwrap_err(), line, &["4 elements at argument0[2]", "not a multiple of 4"]);
}

#[test]
fn a_coordinate_outside_its_layout() {
    let tile = layout!((60, 1) : (1, 60));
    let (line, ran) = (line!(), interpret(1, |cx, out| out.store(tile.locate([cx.thread()]), 1)));
    assert_names(ran.unwrap_err(), line, &["thread 60", "locates [60], outside [60]"]);
}

#[test]
fn shared_memory_that_only_another_block_wrote() {
    let line = line!() + 5;
    let ran = interpret(2, |cx, out| {
        let (shared, block) = (cx.shared(1), cx.block()[0]);
        cx.when(cx.thread().eq(0), |_| {
            shared.store(0.only_if(block.eq(0)), 1);
            out.store(block, shared.load(0));
        });
    });
    assert_names(
        ran.unwrap_err(),
        line,
        &["block [1, 0, 0] reads shared0[0]", "nothing has written"],
    );
}

#[test]
fn each_missing_barrier_is_a_race() {
    let line = line!() + 4;
    let exchange = |after_write: bool, after_read: bool| {
        interpret(1, |cx, out| {
            let (shared, thread) = (cx.shared(64), cx.thread());
            let write = || shared.store(thread, thread);
            let read = || out.store(thread, shared.load(thread) + shared.load(63 - thread));
            write();
            after_write.then(|| cx.barrier());
            read();
            after_read.then(|| cx.barrier());
            write();
        })
    };
    exchange(true, true).unwrap();
    let wrote = format!("which wrote it at {}:{line}", file!());
    let parts = ["thread 0 of block [0, 0, 0] reads shared0[63]", "race with thread 63", &wrote];
    assert_names(exchange(false, true).unwrap_err(), line + 1, &parts);
    assert_names(exchange(true, false).unwrap_err(), line, &["race with thread 63", "read it"]);
}

#[test]
fn no_barrier_orders_two_blocks() {
    let (line, ran) = (line!(), interpret(2, |cx, out| out.store(cx.thread(), 1)));
    assert_names(
        ran.unwrap_err(),
        line,
        &["block [1, 0, 0] writes", "block [0, 0, 0], which wrote"],
    );

    let ran = interpret(2, |cx, out| {
        let read = out.load(0);
        cx.barrier();
        out.store(0.only_if(cx.thread().eq(0) & cx.block()[0].eq(1)), read);
    });
    assert!(ran.unwrap_err().message().contains("block [0, 0, 0], which read"));
}

#[test]
fn a_divergent_barrier_is_reported_and_never_printed() {
    let line = line!() + 2;
    let trace = Trace::new(64, |cx, limit: Value<u32>| {
        cx.when(cx.thread().lt(limit), |cx| cx.barrier());
    });
    let trace = trace.unwrap();
    trace.interpret([1, 1, 1], 64).unwrap();
    let parts = ["divergent barrier", "thread 0 of block [0, 0, 0] reaches it, and thread 40 does"];
    assert_names(trace.interpret([1, 1, 1], 40).unwrap_err(), line, &parts);
    assert_names(trace.kernel().unwrap_err(), line, &["barrier may diverge"]);
}

#[test]
fn divergence_is_followed_through_variables_and_loops() {
    let prints = |condition: fn(&Context, SliceMut<u32>) -> Value<u32>| {
        let trace = Trace::new(64, |cx, out: SliceMut<u32>| {
            let turns = Value::constant(1).init(cx);
            cx.repeat(2, |cx, _| {
                cx.repeat(turns, |cx, _| cx.barrier());
                cx.when(condition(cx, out).eq(0), |_| turns.assign(2));
            });
        });
        trace.unwrap().kernel().is_ok()
    };
    assert!(prints(|cx, out| cx.block()[0] + out.len().cast::<u32>()));
    assert!(!prints(|cx, _| cx.thread()) && !prints(|cx, _| cx.warp()));
    assert!(!prints(|_, out| out.load(0)));
}

#[test]
fn a_multiply_needs_its_whole_warp() {
    let trace = |index: fn(&Context) -> Value<u32>| {
        Trace::new(64, |cx, out: SliceMut<f32>| {
            let [a, b] = [Matrix::A, Matrix::B].map(|matrix| cx.fragment::<f16>(matrix));
            let c = cx.fragment::<f32>(Matrix::C);
            cx.when(index(cx).eq(1), |_| c.add_product(a, b));
            c.for_each(|_, _, sum| out.store(cx.thread(), sum));
        })
    };
    let line = line!() - 4;
    let (by_warp, by_thread) = (trace(Context::warp).unwrap(), trace(Context::thread).unwrap());
    by_warp.interpret([1, 1, 1], &mut [0.0; 64]).and(by_warp.kernel()).map(drop).unwrap();
    let error = by_thread.interpret([1, 1, 1], &mut [0.0; 64]).unwrap_err();
    assert_names(error, line, &["divergent multiply"]);
    assert_names(by_thread.kernel().unwrap_err(), line, &["threads of a warp"]);
}

#[test]
fn division_by_zero() {
    let (line, ran) = (line!(), interpret(1, |cx, out| out.store(0, 1 / (cx.thread() ^ 9))));
    assert_names(ran.unwrap_err(), line, &["thread 9", "divides by zero"]);
}
