//! An elementwise function over strided views.

use super::region::{LAUNCH_ELEMENTS, MOST_OPERANDS, Region, VECTOR_BYTES};
use super::walk::Walk;
use super::walk_plan::{Operand, Shape, THREADS};
use crate::codegen::Kernel;
use crate::element::Scalar;
use crate::ensure;
use crate::error::Error;
use crate::layout::Strided;
use crate::trace::{Argument, Context, Init, Params, Slice, SliceMut, Trace, Untyped, Value};

/// The parameters of a [`Map`]'s kernel.
pub type MapParameters<T, U, const N: usize> =
    (SliceMut<U>, [Slice<T>; N], Shape, Operand, [Operand; N]);

/// A function from `N` views of `T` to a view of `U`, element by element. The views have the same
/// lengths and any strides, so an input can be broadcast.
///
/// ```
/// use tilewright::kernels::specs::fill::Map;
/// use tilewright::layout::Strided;
///
/// let add = Map::<f32, f32, 2>::new(|[x, bias]| x + bias)?;
///
/// let (matrix, each_row) = (Strided::row_major(&[2, 2])?, Strided::new(&[2, 2], &[0, 1], 0)?);
/// let mut sum = [0.0; 4];
/// add.interpret([(&[1.0, 2.0, 3.0, 4.0], &matrix), (&[10.0, 20.0], &each_row)], (&mut sum, &matrix))?;
/// assert_eq!(sum, [11.0, 22.0, 13.0, 24.0]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Map<T, U, const N: usize> {
    pub(crate) trace: Trace<MapParameters<T, U, N>>,
}

impl<T: Scalar, U: Scalar, const N: usize> Map<T, U, N> {
    const LANES: usize = VECTOR_BYTES
        / if size_of::<T>() > size_of::<U>() { size_of::<T>() } else { size_of::<U>() };

    /// Records `function`, which is called several times, as for each lane of a vector.
    ///
    /// # Errors
    /// The first mistake in it, with its line; or if there are more than 7 inputs.
    pub fn new(function: impl Fn([Value<T>; N]) -> Value<U>) -> Result<Self, Error> {
        Self::update(|_, inputs| function(inputs))
    }

    /// [`new`](Self::new), for a function that also takes the output's old element.
    pub fn update(function: impl Fn(Value<U>, [Value<T>; N]) -> Value<U>) -> Result<Self, Error> {
        ensure!(N < MOST_OPERANDS, Limit, "a map has under ", MOST_OPERANDS, " inputs, not ", N);
        let trace = Trace::new(THREADS, |cx, parameters: MapParameters<T, U, N>| {
            let (out, inputs, shape, out_view, input_views) = parameters;
            let mut sources = vec![(out.as_slice().untyped(), zero::<U>(), out_view)];
            sources.extend((0..N).map(|k| (inputs[k].untyped(), zero::<T>(), input_views[k])));
            record(cx, out.untyped(), shape, &sources, Self::LANES, &|operands| {
                let inputs = std::array::from_fn(|k| operands[k + 1].typed());
                function(operands[0].typed(), inputs).untyped()
            });
        });
        Ok(Self { trace: trace? })
    }

    /// The kernel in CUDA, for `Build::kernel`.
    pub fn kernel(&self) -> Result<Kernel<Params<MapParameters<T, U, N>>>, Error> {
        self.trace.kernel()
    }

    /// Runs the kernel on the host.
    ///
    /// # Errors
    /// If the lengths differ, a view leaves its buffer, or the output may overlap itself.
    pub fn interpret(
        &self,
        inputs: [(&[T], &Strided); N],
        (out, out_view): (&mut [U], &Strided),
    ) -> Result<(), Error> {
        let views = inputs.map(|(buffer, view)| (buffer.len(), view));
        for piece in Self::region(views, (out.len(), out_view))?.pieces(LAUNCH_ELEMENTS) {
            let (blocks, arguments) =
                Self::arguments(&piece, inputs.map(|input| input.0), &mut *out);
            self.trace.interpret([blocks, 1, 1], arguments)?;
        }
        Ok(())
    }

    /// Checks each view against the length of its buffer, and against the others.
    pub(crate) fn region(
        inputs: [(usize, &Strided); N],
        out: (usize, &Strided),
    ) -> Result<Region, Error> {
        let checked = |(len, view): (usize, &Strided)| view.check_buffer(len).map(|()| *view);
        Region::merged(
            &[out].into_iter().chain(inputs).map(checked).collect::<Result<Vec<_>, _>>()?,
        )
    }

    /// The blocks and the arguments of a launch.
    pub(crate) fn arguments<B>(
        piece: &Region,
        inputs: [impl Argument<Slice<T>, B>; N],
        out: impl Argument<SliceMut<U>, B>,
    ) -> (u32, impl Argument<MapParameters<T, U, N>, B>) {
        let (blocks, shape) = piece.launch(Self::LANES);
        let input_views: [_; N] = std::array::from_fn(|k| piece.operand(k + 1));
        (blocks, (out, inputs, shape, piece.operand(0), input_views))
    }
}

fn zero<T: Scalar>() -> Value<Untyped> {
    Value::constant(T::zero()).untyped()
}

/// Each source is a buffer, a zero of its type and its view. The first is the output, whose loads
/// are dropped with the other unused statements if the function ignores them.
fn record(
    cx: &mut Context,
    out: SliceMut<Untyped>,
    shape: Shape,
    sources: &[(Slice<Untyped>, Value<Untyped>, Operand)],
    lanes: usize,
    function: &dyn Fn(&[Value<Untyped>]) -> Value<Untyped>,
) {
    let views: Vec<_> = sources.iter().map(|&(_, _, view)| view).collect();
    Walk::start(cx, shape, &views).write(cx, out, lanes as u32, &|cx, turn| {
        let lanes = turn.offsets[0].len();
        let loaded: Vec<_> =
            sources.iter().map(|&(_, zero, _)| vec![zero; lanes].init(cx)).collect();
        let load_all = |load: &dyn Fn(Slice<Untyped>, usize) -> Vec<Value<Untyped>>| {
            for (k, variables) in loaded.iter().enumerate() {
                variables
                    .iter()
                    .zip(load(sources[k].0, k))
                    .for_each(|(lane, value)| lane.assign(value));
            }
        };
        let at = &turn.offsets;
        let one_by_one =
            |buffer: Slice<_>, k: usize| at[k].iter().map(|&at| buffer.load(at)).collect();
        if turn.is_vector {
            // One branch for all, so that every load is in flight before the first is waited for.
            let is_vector = |k: usize| turn.strides[k].eq(1) & (at[k][0] % lanes as u64).eq(0);
            let are_vectors =
                (1..at.len()).fold(Value::constant(true), |all, k| all & is_vector(k));
            cx.when(are_vectors, |_| load_all(&|buffer, k| buffer.load_lanes(at[k][0], lanes)))
                .otherwise(|_| load_all(&one_by_one));
        } else {
            load_all(&one_by_one);
        }
        let operands = |lane: usize| loaded.iter().map(|source| source[lane]).collect::<Vec<_>>();
        (0..lanes).map(|lane| function(&operands(lane))).collect()
    });
}
