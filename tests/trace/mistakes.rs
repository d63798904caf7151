//! What is refused while tracing.

use tilewright::trace::{Context, Init, Locate, Matrix, SliceMut, Trace, Value};
use tilewright::{Error, half::f16, layout};

use crate::{assert_names, run};

fn mistake(kernel: impl FnOnce(&mut Context, SliceMut<u32>)) -> Error {
    Trace::new(32, kernel).unwrap_err()
}

#[test]
fn a_value_escapes_its_scope() {
    let made = line!() + 3;
    let error = mistake(|cx, out| {
        let mut inner = None;
        cx.repeat(4, |_, turn| inner = Some(turn + 1));
        out.store(0, inner.unwrap());
    });
    assert_names(error, made + 1, &[&format!("u32 made at {}:{made} escapes", file!())]);
}

#[test]
fn a_sum_without_init_is_not_silently_lost() {
    let line = line!() + 3;
    let error = mistake(|cx, out| {
        let mut sum = out.load(0);
        cx.repeat(4, |_, turn| sum += turn);
    });
    assert_names(error, line, &["not a variable: call `init`"]);

    let out = run(|_, out| {
        let mut sum = out.load(0);
        sum += 2;
        out.store(0, sum);
    });
    assert_eq!(out, [2]);
}

#[test]
fn values_and_memory_belong_to_one_trace() {
    let mut leaked = None;
    run::<0>(|cx, out| leaked = Some((cx.thread(), out)));
    let (value, memory) = leaked.unwrap();
    let made_outside = value + 1;
    for value in [value, made_outside] {
        let (line, error) = (line!(), mistake(|_, out| out.store(0, value)));
        assert_names(error, line, &["outside this trace"]);
    }
    let (line, error) = (line!(), mistake(|_, _| memory.store(0, 1)));
    assert_names(error, line, &["outside this trace"]);
}

#[test]
fn a_trace_goes_on_after_an_inner_one_ends_or_panics() {
    let out = run(|cx, out| {
        let value = Value::constant(1).init(cx);
        assert_eq!(run(|_, out| out.store(0, 7)), [7]);
        assert!(std::panic::catch_unwind(|| run::<0>(|_, _| panic!("a user's own"))).is_err());
        out.store(0, value + 1);
    });
    assert_eq!(out, [2]);
}

#[test]
fn types_and_limits() {
    macro_rules! refused {
        ($kernel:expr, $part:literal) => {
            assert_names(mistake($kernel), line!(), &[$part])
        };
    }
    let float = || Value::constant(1.0_f32);
    let tile = layout!((4, 4) : (1, 4));
    refused!(|cx, _| _ = cx.thread().sqrt(), "`sqrt` is not defined on u32");
    refused!(|_, _| _ = float().cast::<f64>().exp2_approx(), "not defined on f64");
    refused!(|_, _| _ = float() & float(), "not defined on f32");
    refused!(|cx, _| _ = cx.thread().untyped() + float().untyped(), "u32 is needed here, not f32");
    refused!(|_, _| _ = float().untyped().typed::<i32>(), "i32 is needed here, not f32");
    refused!(|_, out| out.untyped().store(0, float().untyped()), "u32 is needed here, not f32");
    refused!(|_, _| _ = float().reinterpret::<u8>(), "sizes differ");
    refused!(|cx, _| cx.for_range(0.0..1.0, |_, _: Value<f32>| ()), "counts in integers");
    refused!(|_, out| _ = out.load_lanes(0, 3)[2], "cannot move 3 elements");
    refused!(|_, out| _ = out.load_lanes(0, 8)[7], "at most 16 bytes");
    refused!(|cx, _| _ = cx.shared::<f32>(usize::MAX), "a block has at most");
    refused!(|cx, _| _ = tile.locate([cx.thread(); 3]), "rank 3 does not fit the lengths [4,4]");
    refused!(|cx, _| _ = cx.fragment::<f16>(Matrix::C), "fragment C cannot hold f16");
    for threads in [0, 1025] {
        assert!(Trace::new(threads, |_, _: Value<u32>| ()).is_err());
    }
}

#[test]
fn fragments_must_fit_their_multiply() {
    let error = mistake(|cx, _| {
        let a = cx.fragment::<f16>(Matrix::A);
        cx.fragment::<f32>(Matrix::C).add_product(a, a);
    });
    assert!(error.message().contains("not C += A * A"), "{error}");
    let error = Trace::new(48, |cx, _: Value<u32>| _ = cx.fragment::<f32>(Matrix::C)).unwrap_err();
    assert!(error.message().contains("whole warps, not 48"), "{error}");
}
