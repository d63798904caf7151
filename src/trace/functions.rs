//! The maths functions of one float: each one's method, CUDA name and meaning on the host.

use super::program::Op;
use super::{Traceable, Value};

macro_rules! functions {
    ($($(#[$docs:meta])* $method:ident = $cuda:literal, $host:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(non_camel_case_types, reason = "each has the name of its method")]
        pub enum Function {
            $($method),*
        }

        impl Function {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$method => stringify!($method)),*
                }
            }

            pub fn cuda(self) -> &'static str {
                match self {
                    $(Self::$method => $cuda),*
                }
            }

            pub fn evaluate(self, x: f64) -> f64 {
                match self {
                    $(Self::$method => $host(x)),*
                }
            }
        }

        /// Functions of floats. The roots and roundings give the same bits on the host and on the
        /// device; the rest are CUDA's, which are within a few units in the last place.
        ///
        /// Each `_approx` function is one instruction on `f32`, and may treat subnormals as zero.
        /// The host computes the exact function in its place.
        impl<T: Traceable> Value<T> {$(
            $(#[$docs])*
            #[track_caller]
            pub fn $method(self) -> Self {
                Self::apply(Op::Function(Function::$method), &[self.handle])
            }
        )*}
    };
}

functions! {
    /// The square root.
    sqrt = "sqrt", f64::sqrt;
    /// Rounds down.
    floor = "floor", f64::floor;
    /// Rounds up.
    ceil = "ceil", f64::ceil;
    /// Rounds toward zero.
    trunc = "trunc", f64::trunc;
    /// Rounds to the nearest whole number, halves away from zero.
    round = "round", f64::round;
    /// `e` to this power.
    exp = "exp", f64::exp;
    /// 2 to this power.
    exp2 = "exp2", f64::exp2;
    /// The natural logarithm.
    ln = "log", f64::ln;
    /// The logarithm to base 2.
    log2 = "log2", f64::log2;
    /// The sine.
    sin = "sin", f64::sin;
    /// The cosine.
    cos = "cos", f64::cos;
    /// The hyperbolic tangent.
    tanh = "tanh", f64::tanh;
    /// The error function.
    erf = "erf", erf;
    /// `tanh.approx`, with a relative error of up to 2⁻¹¹.
    tanh_approx = "op::tanh_approx", f64::tanh;
    /// `ex2.approx`.
    exp2_approx = "op::ex2_approx", f64::exp2;
    /// `lg2.approx`. Near 1 its error is absolute, about 2⁻²².
    log2_approx = "op::lg2_approx", f64::log2;
    /// `rcp.approx`: one over the value.
    recip_approx = "op::rcp_approx", f64::recip;
    /// `sqrt.approx`.
    sqrt_approx = "op::sqrt_approx", f64::sqrt;
    /// `rsqrt.approx`: one over the square root.
    rsqrt_approx = "op::rsqrt_approx", |x: f64| x.sqrt().recip();
    /// `sin.approx`. From -π to π its error is absolute, about 2⁻²¹.
    sin_approx = "op::sin_approx", f64::sin;
    /// `cos.approx`, with the error of [`sin_approx`](Self::sin_approx).
    cos_approx = "op::cos_approx", f64::cos;
}

impl Function {
    pub fn is_approximate(self) -> bool {
        self.name().ends_with("_approx")
    }
}

/// Stable Rust has none. The terms of this series all have one sign, so nothing cancels.
fn erf(x: f64) -> f64 {
    if x.abs() > 6.0 {
        return x.signum();
    }
    let (mut term, mut sum, mut odd) = (x, x, 1.0);
    while term.abs() > sum.abs() * f64::EPSILON {
        odd += 2.0;
        term *= 2.0 * x * x / odd;
        sum += term;
    }
    std::f64::consts::FRAC_2_SQRT_PI * (-x * x).exp() * sum
}
