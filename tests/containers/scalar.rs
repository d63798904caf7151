use tilewright::element::*;

/// Compares with the format's own crate: every code, and the floats around each halfway point.
macro_rules! agrees_with_its_crate {
    ($($name:ident: $Float:ty, $Bits:ty;)*) => {$(
        #[test]
        fn $name() {
            let same = |a: f32, b: f32| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
            let value = |bits: $Bits| <$Float>::from_bits(bits).cast::<f32>();
            let around = |x: f32| [x.next_down(), x, x.next_up()];
            let mut inputs = vec![f32::MAX, f32::MIN, f32::INFINITY, f32::NAN, 1e-45, 65520.0, 464.0];
            for bits in 0..=<$Bits>::MAX {
                let exact = f32::from(<$Float>::from_bits(bits));
                assert!(same(value(bits), exact), "{bits:#x}");
                inputs.extend(around(exact));
                inputs.extend(around(exact / 2.0 + value(bits.wrapping_add(1)) / 2.0));
            }
            for x in inputs {
                assert!(same(x.cast::<$Float>().into(), <$Float>::from_f32(x).into()), "{x:e}");
            }
            assert_eq!(f32::from(<$Float>::RANGE.1.cast::<$Float>()) as f64, <$Float>::RANGE.1);
        }
    )*};
}
agrees_with_its_crate! {
    half_precision: f16, u16;
    brain_float: bf16, u16;
    e4m3: F8E4M3, u8;
    e5m2: F8E5M2, u8;
}

#[test]
fn casts_follow_as() {
    assert_eq!(
        (300_i32.cast::<u8>(), (-1_i8).cast::<u64>(), u64::MAX.cast::<i16>()),
        (44, u64::MAX, -1)
    );
    assert_eq!(
        ((-7.9_f64).cast::<i32>(), f32::NAN.cast::<i8>(), f16::MAX.cast::<i16>()),
        (-7, 0, i16::MAX)
    );
    assert_eq!(((1_i64 << 53) + 1).cast::<u64>(), (1 << 53) + 1);
    assert_eq!(1e9.cast::<F8E4M3>().cast::<bf16>(), bf16::from_f32(448.0));
}
