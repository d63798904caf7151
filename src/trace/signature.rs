//! A kernel's parameters, and the arguments that fit them. Both sides lay them out as 64-bit words.

use std::mem::MaybeUninit;
use std::ops::Deref;

use super::arithmetic::to_bits;
use super::program::{Indexing, Role, Space, Type};
use super::recorder::{Handle, record};
use super::{Locate, Slice, SliceMut, Value};
use crate::element::{CudaForm, CudaType, DeviceType, Scalar};
use crate::ensure;
use crate::error::Error;
use crate::layout::index::{Program, Width};

/// What a traced kernel can take.
///
/// | parameter | its [`Argument`] in the interpreter | on the device |
/// |---|---|---|
/// | [`Value<T>`] | `T` | `T` |
/// | [`Slice<T>`] | `&[T]`, `&[T; N]`, `&Vec<T>` | `&CudaSlice<T>`, or a view |
/// | [`SliceMut<T>`] | the same with `&mut` | the same with `&mut` |
/// | [`Table<T, N>`] | `[T; N]` | `[T; N]` |
/// | [`Divisors<N>`](super::Divisors) | `[Divisor; N]` | `[Divisor; N]` |
/// | [`Extents`] | `&Descriptor` | `&Descriptor` |
/// | arrays, and tuples of up to 8 | one for each member | one for each member |
pub trait Parameter: Sized {
    /// A type of as many words as the parameter takes.
    type Words: Copy + Send + Sync + 'static;

    #[doc(hidden)]
    fn declare(declared: &mut Declared) -> Self;
}

/// A value for the parameter `P`, where `B` holds the buffers: see [`Parameter`].
pub trait Argument<P, B> {
    #[doc(hidden)]
    fn bind(self, bound: &mut Bound<B>);
}

/// The parameters so far. Other crates cannot name it, which seals [`Parameter`].
#[derive(Default)]
pub struct Declared {
    words: usize,
    memories: usize,
}

impl Declared {
    pub(super) fn take<P: Parameter>(&mut self) -> usize {
        let first = self.words;
        self.words += size_of::<P::Words>() / 8;
        first
    }

    pub(super) fn memory<T: Scalar>(&mut self, space: Space) -> Handle {
        let name = format!("argument{}", self.memories);
        self.memories += 1;
        record(|recorder| Ok(recorder.memory(Type::Scalar(T::KIND), space, name)))
    }
}

/// The arguments so far. Other crates cannot name it, which seals [`Argument`]: a launch trusts
/// the addresses in it.
pub struct Bound<B> {
    pub(crate) words: Vec<u64>,
    /// The descriptor for each [`Extents`], with its first word.
    pub(crate) descriptors: Vec<(usize, Result<Indexing, Error>)>,
    pub(crate) buffers: B,
}

impl<B> Bound<B> {
    pub(crate) fn of<P>(arguments: impl Argument<P, B>, buffers: B) -> Self {
        let mut bound = Self { words: Vec::new(), descriptors: Vec::new(), buffers };
        arguments.bind(&mut bound);
        bound
    }

    /// Appends `count` words, with `values` of `bytes` each packed into the first of them.
    pub(super) fn pack(
        &mut self,
        count: usize,
        bytes: usize,
        values: impl IntoIterator<Item = u64>,
    ) {
        let first = self.words.len();
        self.words.resize(first + count, 0);
        for (i, value) in values.into_iter().enumerate().take(8 * count / bytes) {
            let value = value & u64::MAX >> (64 - 8 * bytes);
            self.words[first + i * bytes / 8] |= value << (i * bytes % 8 * 8);
        }
    }
}

/// The parameter struct of a traced kernel that takes `P`.
pub type Params<P> = Packed<<P as Parameter>::Words>;

/// The words `W`, as the struct that a kernel receives. Kernels of the same words can be a family.
#[repr(C, align(8))]
#[derive(Clone, Copy, Debug)]
pub struct Packed<W: Copy>(MaybeUninit<W>);

// SAFETY: both sides hold opaque words, as many as the generated assertion of the size says.
unsafe impl<W: Copy + Send + Sync + 'static> DeviceType for Packed<W> {
    const CUDA: CudaType = CudaType::of::<Self>(CudaForm::Template {
        name: "tw::op::Arguments",
        header: "tilewright/trace.cuh",
        element: &u64::CUDA,
        len: size_of::<Self>() / 8,
    });
}

impl<W: Copy> Packed<W> {
    #[allow(dead_code, reason = "only a launch packs words")]
    pub(crate) fn new(words: &[u64]) -> Self {
        assert_eq!(size_of_val(words), size_of::<Self>(), "arguments fill their parameters");
        // SAFETY: the sizes are equal, and `Self` takes any bytes.
        unsafe { words.as_ptr().cast::<Self>().read_unaligned() }
    }
}

impl<T: Scalar> Parameter for Value<T> {
    type Words = u64;

    fn declare(declared: &mut Declared) -> Self {
        Self::leaf(Type::Scalar(T::KIND), Role::Argument(declared.take::<Self>()))
    }
}

impl<T: Scalar, B> Argument<Value<T>, B> for T {
    fn bind(self, bound: &mut Bound<B>) {
        bound.words.push(to_bits(self));
    }
}

macro_rules! buffers {
    ($($name:ident: $mutable:literal),*) => {$(
        impl<T: Scalar> Parameter for $name<T> {
            type Words = [u64; 2];

            fn declare(declared: &mut Declared) -> Self {
                let word = declared.take::<Self>();
                Self::new(declared.memory::<T>(Space::Global { word, mutable: $mutable }))
            }
        }
    )*};
}
buffers!(Slice: false, SliceMut: true);

/// `N` numbers that travel with a launch, for traced code to index. It is read as a [`Slice`],
/// except that on the device an index past its end wraps.
#[derive(Clone, Copy, Debug)]
pub struct Table<T, const N: usize>(Slice<T>);

impl<T, const N: usize> Deref for Table<T, N> {
    type Target = Slice<T>;

    fn deref(&self) -> &Slice<T> {
        &self.0
    }
}

impl<T: Scalar, const N: usize> Parameter for Table<T, N> {
    type Words = Packed<[T; N]>;

    fn declare(declared: &mut Declared) -> Self {
        let word = declared.take::<Self>();
        Self(Slice::new(declared.memory::<T>(Space::Table { word, len: N })))
    }
}

impl<T: Scalar, const N: usize, B> Argument<Table<T, N>, B> for [T; N] {
    fn bind(self, bound: &mut Bound<B>) {
        bound.pack(size_of::<Self>().div_ceil(8), size_of::<T>(), self.map(to_bits));
    }
}

/// The launch-time extents of a descriptor, for [`Locate::locate_in`]. Its argument is a descriptor
/// that differs from the traced one in nothing else.
#[derive(Clone, Copy, Debug)]
pub struct Extents {
    /// Its index is the first word.
    pub(super) handle: Handle,
}

impl Extents {
    const WORDS: usize = 64;

    fn word_bytes(program: &Program) -> usize {
        if program.width() == Width::Narrow { 4 } else { 8 }
    }

    pub(super) fn check_room(program: &Program) -> Result<(), Error> {
        let (bytes, room) = (program.word_count() * Self::word_bytes(program), 8 * Self::WORDS);
        ensure!(bytes <= room, Limit, "the extents take ", bytes, " bytes, more than ", room);
        Ok(())
    }
}

impl Parameter for Extents {
    type Words = [u64; Self::WORDS];

    fn declare(declared: &mut Declared) -> Self {
        let word = declared.take::<Self>();
        Self { handle: record(|recorder| Ok(recorder.handle(word))) }
    }
}

impl<L: Locate, B> Argument<Extents, B> for &L {
    fn bind(self, bound: &mut Bound<B>) {
        bound.descriptors.push((bound.words.len(), self.indexing(0)));
        bound.pack(Extents::WORDS, 8, []);
    }
}

impl<B> Bound<B> {
    /// Checks each descriptor against one that was traced with it, and writes its extents.
    pub(super) fn bind_extents(&mut self, word: usize, traced: &Indexing) -> Result<(), Error> {
        let Indexing { program, lengths } = self.descriptor(word)?.clone();
        ensure!(
            program.has_code_of(&traced.program),
            Incompatible,
            "the descriptor of lengths ",
            lengths.as_slice(),
            " differs from the traced one in more than its launch-time extents"
        );
        let width = traced.program.width();
        ensure!(
            width == Width::Wide || program.width() == Width::Narrow,
            Overflow,
            "the descriptor of lengths ",
            lengths.as_slice(),
            " needs 64-bit indices: trace the kernel with one that does too"
        );
        let (mut values, rest) = (Vec::new(), self.words.split_off(word + Extents::WORDS));
        program.launch_words(width, |value| values.push(value));
        self.words.truncate(word);
        self.pack(Extents::WORDS, Extents::word_bytes(&traced.program), values);
        self.words.extend(rest);
        Ok(())
    }

    pub(super) fn descriptor(&self, word: usize) -> Result<&Indexing, Error> {
        let found = self.descriptors.iter().find(|(first, _)| *first == word);
        found.expect("arguments fill their parameters").1.as_ref().map_err(|error| *error)
    }
}

impl<P: Parameter, const N: usize> Parameter for [P; N] {
    type Words = [P::Words; N];

    fn declare(declared: &mut Declared) -> Self {
        std::array::from_fn(|_| P::declare(declared))
    }
}

impl<P, A: Argument<P, B>, const N: usize, B> Argument<[P; N], B> for [A; N] {
    fn bind(self, bound: &mut Bound<B>) {
        self.into_iter().for_each(|argument| argument.bind(bound));
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $first_argument:ident $($parameter:ident $argument:ident)*) => {
        tuples!(@impl $first $first_argument $($parameter $argument)*);
        tuples!($($parameter $argument)*);
    };
    (@impl $($parameter:ident $argument:ident)+) => {
        impl<$($parameter: Parameter),+> Parameter for ($($parameter,)+) {
            type Words = ($($parameter::Words,)+);

            fn declare(declared: &mut Declared) -> Self {
                ($($parameter::declare(declared),)+)
            }
        }

        impl<B, $($parameter, $argument: Argument<$parameter, B>),+> Argument<($($parameter,)+), B>
            for ($($argument,)+)
        {
            #[allow(non_snake_case, reason = "each member has the name of its type")]
            fn bind(self, bound: &mut Bound<B>) {
                let ($($argument,)+) = self;
                $($argument.bind(bound);)+
            }
        }
    };
}
tuples!(P0 A0 P1 A1 P2 A2 P3 A3 P4 A4 P5 A5 P6 A6 P7 A7);
