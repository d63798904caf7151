//! Descriptors whose extents are launch parameters.

use std::fmt;
use std::marker::PhantomData;

use crate::element::{CudaForm, CudaType, DeviceType};
use crate::ensure;
use crate::error::Error;
use crate::layout::descriptor::{Descriptor, Map};
use crate::layout::index::Width;

/// A descriptor that is compiled into a kernel with some extents left open. Declared with
/// [`launch_descriptor!`](crate::launch_descriptor!).
pub trait LaunchDescriptor: 'static {
    /// One descriptor of the family, from which the code is printed.
    const EXAMPLE: Descriptor;
    /// The array that a [`Bound`] holds.
    #[doc(hidden)]
    type Words: WordArray;
}

/// Where things lie among the words of a [`Bound`]. The program's parameters come first.
#[derive(Clone, Copy)]
pub(super) struct Words {
    pub lengths: usize,
    pub vector_widths: usize,
    pub last_element: usize,
    pub count: usize,
}

impl Words {
    /// `None` if nothing is left to the launch.
    pub const fn of(map: &Map) -> Option<Self> {
        let (lengths, rank) = (map.program.word_count(), map.top.len());
        if lengths == 0 && map.top.at_launch == 0 && map.bottom.at_launch == 0 {
            return None;
        }
        let last_element = lengths + 2 * rank;
        Some(Self { lengths, vector_widths: lengths + rank, last_element, count: last_element + 1 })
    }
}

/// The extents of one descriptor of the family `D`, as a kernel parameter. Divisors among them are
/// prepared for magic division.
#[repr(transparent)]
pub struct Bound<D: LaunchDescriptor>(D::Words, PhantomData<fn() -> D>);

impl<D: LaunchDescriptor> Bound<D> {
    /// Takes the extents of `descriptor`. It is refused unless the kernel's code is right for it:
    /// it may differ from the example only in what is [`Extent::at_launch`], and must fit the
    /// example's [`width`](Descriptor::width).
    ///
    /// [`Extent::at_launch`]: crate::layout::index::Extent::at_launch
    pub fn new<const N: usize>(descriptor: &Descriptor<N>) -> Result<Self, Error> {
        let (mut words, mut next) = (D::Words::ZERO, 0);
        bind(const { &D::EXAMPLE }, descriptor, |word| {
            words.set(next, word);
            next += 1;
        })?;
        Ok(Self(words, PhantomData))
    }
}

/// [`Bound::new`] for an example that is not a constant: gives `push` the words in order. In a
/// kernel of 32-bit [`width`](Descriptor::width), each is cut to its low half.
pub fn bind<const N: usize>(
    example: &Descriptor,
    descriptor: &Descriptor<N>,
    mut push: impl FnMut(u64),
) -> Result<(), Error> {
    let (map, compiled) = (&descriptor.map, &example.map);
    let mut lengths = map.top.values().iter().zip(compiled.top.values()).enumerate();
    ensure!(
        map.program.has_code_of(&compiled.program)
            && (map.top.len(), map.top.at_launch) == (compiled.top.len(), compiled.top.at_launch)
            && lengths.all(|(k, (a, b))| a == b || map.top.get(k).is_at_launch()),
        Incompatible,
        "cannot bind ",
        *descriptor,
        " to code that was printed from ",
        *example,
        ": they differ in a transform, or in a number that is not `Extent::at_launch`"
    );
    ensure!(
        example.width() == Width::Wide || map.program.width() == Width::Narrow,
        Overflow,
        "cannot bind ",
        *descriptor,
        " to code with 32-bit indices: declare the example `.wide()`"
    );
    map.program.launch_words(example.width(), &mut push);
    descriptor.shape().iter().for_each(|&length| push(length as u64));
    (0..descriptor.rank()).for_each(|k| push(descriptor.vector_width(k) as u64));
    push(descriptor.element_space_size() as u64 - 1);
    Ok(())
}

impl<D: LaunchDescriptor> Clone for Bound<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: LaunchDescriptor> Copy for Bound<D> {}

impl<D: LaunchDescriptor> fmt::Debug for Bound<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

// SAFETY: both sides hold one array of unsigned words.
unsafe impl<D: LaunchDescriptor> DeviceType for Bound<D> {
    const CUDA: CudaType = CudaType::of::<Self>(CudaForm::Template {
        name: "tw::Bound",
        header: "tilewright/divisor.cuh",
        element: D::Words::WORD,
        len: size_of::<Self>() / D::Words::WORD.size,
    });
}

/// An array of `u32` or `u64`.
pub trait WordArray: Copy + fmt::Debug + Send + Sync + 'static + sealed::Sealed {
    /// All zeros.
    const ZERO: Self;
    /// The type of an element.
    const WORD: &'static CudaType;
    /// Stores the low bits of `word`.
    fn set(&mut self, index: usize, word: u64);
}

/// Turns the constants that describe the words into their type.
pub trait SelectWords<const IS_WIDE: bool, const COUNT: usize> {
    /// `[u32; COUNT]` or `[u64; COUNT]`.
    type Words: WordArray;
}

/// The array that [`SelectWords`] selects.
pub type WordsOf<const IS_WIDE: bool, const COUNT: usize> =
    <() as SelectWords<IS_WIDE, COUNT>>::Words;

mod sealed {
    pub trait Sealed {}
}

macro_rules! word_arrays {
    ($($word:ty: $is_wide:literal),*) => {$(
        impl<const COUNT: usize> sealed::Sealed for [$word; COUNT] {}

        impl<const COUNT: usize> WordArray for [$word; COUNT] {
            const ZERO: Self = [0; COUNT];
            const WORD: &'static CudaType = &<$word>::CUDA;

            fn set(&mut self, index: usize, word: u64) {
                self[index] = word as $word;
            }
        }

        impl<const COUNT: usize> SelectWords<$is_wide, COUNT> for () {
            type Words = [$word; COUNT];
        }
    )*};
}
word_arrays!(u32: false, u64: true);

/// The number of words that a [`Bound`] of this example holds.
#[track_caller]
pub const fn word_count(example: &Descriptor) -> usize {
    match Words::of(&example.map) {
        Some(words) => words.count,
        None => panic!("no extent is `Extent::at_launch`: use `static_descriptor!`"),
    }
}

/// Declares a [`LaunchDescriptor`](crate::codegen::index::LaunchDescriptor) from one example, which
/// may be inside a `Result`. What is [`Extent::at_launch`](crate::layout::index::Extent::at_launch)
/// in it is left open in the printed code. An error fails `cargo check` at this line.
///
/// ```
/// use tilewright::codegen::{ToCuda, index::Bound};
/// use tilewright::layout::{descriptor::Descriptor, index::Extent};
/// use tilewright::{Error, extents, launch_descriptor};
///
/// const fn rows(count: i64, length: i64) -> Result<Descriptor<2>, Error> {
///     Descriptor::aligned(&extents![Extent::at_launch(count), Extent::at_launch(length)], 8)
/// }
/// launch_descriptor!(pub Rows = rows(1, 1));
///
/// assert!(Rows.to_cuda("Rows")?.contains("c0 * bound.words[0] + c1"));
/// let parameter = Bound::<Rows>::new(&rows(1000, 30)?)?;
/// assert!(Bound::<Rows>::new(&rows(1 << 20, 1 << 20)?).is_err()); // needs 64 bits
/// # Ok::<(), Error>(())
/// ```
#[macro_export]
macro_rules! launch_descriptor {
    ($(#[$attribute:meta])* $visibility:vis $name:ident = $example:expr $(;)?) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        $visibility struct $name;

        // Free constants, since `cargo check` evaluates only those.
        const _: () = {
            const __EXAMPLE: $crate::layout::descriptor::Descriptor =
                $crate::layout::descriptor::Declared($example).of_any_rank();
            const __COUNT: usize = $crate::codegen::index::__private::word_count(&__EXAMPLE);
            const __IS_WIDE: bool = matches!(__EXAMPLE.width(), $crate::layout::index::Width::Wide);

            impl $crate::codegen::index::LaunchDescriptor for $name {
                const EXAMPLE: $crate::layout::descriptor::Descriptor = __EXAMPLE;
                type Words = $crate::codegen::index::__private::WordsOf<__IS_WIDE, __COUNT>;
            }

            $crate::__print_as!($name, __EXAMPLE);
        };
    };
}
