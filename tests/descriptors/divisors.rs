//! Magic division equals division.

use proptest::prelude::*;
use tilewright::layout::index::{Divisor, WideDivisor};

use crate::host_cpp::HostProgram;

/// Numbers of every bit length, often next to a power of two.
fn word() -> impl Strategy<Value = u64> {
    let any_length = (any::<u64>(), 0..64_u32).prop_map(|(bits, shift)| bits >> shift);
    let near_a_power = (0..=64_u32, -2..=2_i128).prop_map(|(bit, by)| ((1 << bit) + by) as u64);
    prop_oneof![any_length, near_a_power]
}

proptest! {
    #![proptest_config(crate::config(20_000))]

    #[test]
    fn quotients_and_remainders_are_exact(divisor in word(), dividend in word()) {
        // The error is greatest on either side of the last multiple.
        let (d, narrow) = (divisor.max(1), (divisor as u32).max(1));
        for n in [dividend, u64::MAX, u64::MAX / d * d, u64::MAX / d * d - 1] {
            prop_assert_eq!(WideDivisor::new(d)?.div_rem(n), (n / d, n % d));
        }
        let last = u32::MAX / narrow * narrow;
        for n in [dividend as u32, u32::MAX, last, last - 1] {
            prop_assert_eq!(Divisor::new(narrow)?.div_rem(n), (n / narrow, n % narrow));
        }
    }
}

#[test]
fn zero_is_refused() {
    assert_eq!(Divisor::new(0).unwrap_err().message(), "cannot divide by 0");
    assert!(WideDivisor::new(0).is_err());
}

#[test]
fn the_cuda_twins_agree() {
    let mut program = HostProgram::default();
    for divisor in [1, 2, 3, 7, 641, (1 << 31) + 1, u32::MAX] {
        // SAFETY: a divisor is four words, which is all that a kernel gets to see of it.
        let (narrow, wide) = unsafe {
            (
                std::mem::transmute::<Divisor, [u32; 4]>(Divisor::new(divisor).unwrap()),
                std::mem::transmute::<WideDivisor, [u64; 4]>(
                    WideDivisor::new(divisor.into()).unwrap(),
                ),
            )
        };
        let [narrow, wide] = [narrow.map(u64::from), wide]
            .map(|words| crate::host_cpp::commas(words.map(|word| format!("{word}u"))));
        let body = format!(
            "tw::Divisor a{{{narrow}}}; put(a.quotient(~0u)); put(a.remainder(~0u));
             tw::WideDivisor b{{{wide}}}; put(b.quotient(~0ull)); put(b.remainder(~0ull));"
        );
        let d = u64::from(divisor);
        let expected = [u32::MAX.into(), u64::MAX].map(|n: u64| [(n / d) as i64, (n % d) as i64]);
        program.case("", &body, expected.concat());
    }
    program.check();
}
