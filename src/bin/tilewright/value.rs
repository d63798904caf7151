//! What an expression evaluates to.

use std::fmt::{Display, Write};

use tilewright::codegen::ToCuda;
use tilewright::layout::analysis::Access;
use tilewright::layout::atom::Fragment;
use tilewright::layout::descriptor::{Descriptor, Distribution, Transform};
use tilewright::layout::index::Extent;
use tilewright::layout::picture::Picture;
use tilewright::layout::{IntTuple, Layout, Swizzle, SwizzledLayout};
use tilewright::{Error, ensure, error};

const LONGEST_LISTING: i64 = 1 << 20;

pub enum Value {
    Integer(i64),
    /// `?56`: a descriptor's number that `emit` leaves to the launch.
    AtLaunch(i64),
    Tuple(Box<IntTuple>),
    List(Vec<Value>),
    Name(String),
    Swizzle(Swizzle),
    Layout(Box<SwizzledLayout>),
    /// A layout that is drawn by its owners.
    Fragment(Box<Fragment>),
    /// The degree of an access, which is drawn by its banks.
    Conflicts(i64, Box<Access>),
    Transform(Box<Transform>),
    Descriptor(Box<Descriptor>),
    /// It is listed for these threads, and drawn by its owners.
    Distribution(Box<Distribution>, std::ops::Range<i64>),
    Text(String),
    /// Written only if it is the answer, as it can be long.
    Listing(Box<dyn FnOnce() -> Result<String, Error>>),
}

impl Value {
    /// `count` entries with spaces between them.
    pub fn listing<T: Display>(
        count: i64,
        entry: impl Fn(i64) -> Result<T, Error> + 'static,
    ) -> Self {
        Self::Listing(Box::new(move || {
            ensure!(
                count <= LONGEST_LISTING,
                Limit,
                "cannot list ",
                count,
                " entries: the limit is ",
                LONGEST_LISTING
            );
            (0..count).try_fold(String::new(), |mut text, i| {
                let _ = write!(text, "{}{}", if i == 0 { "" } else { " " }, entry(i)?);
                Ok(text)
            })
        }))
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Integer(_) | Self::Conflicts(..) => "an integer",
            Self::AtLaunch(_) => "a launch-time extent",
            Self::Tuple(_) => "a tuple",
            Self::List(_) => "a list",
            Self::Name(_) => "a name",
            Self::Swizzle(_) => "a swizzle",
            Self::Layout(_) | Self::Fragment(_) => "a layout",
            Self::Transform(_) => "a transform",
            Self::Descriptor(_) => "a descriptor",
            Self::Distribution(..) => "a distribution",
            Self::Text(_) | Self::Listing(_) => "the answer of a query",
        }
    }

    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(value) | Self::Conflicts(value, _) = self {
            Some(*value)
        } else {
            None
        }
    }

    pub fn extent(&self) -> Option<Extent> {
        match self {
            Self::AtLaunch(value) => Some(Extent::at_launch(*value)),
            _ => self.integer().map(Extent::fixed),
        }
    }

    pub fn index(&self) -> Option<usize> {
        self.integer()?.try_into().ok()
    }

    pub fn layout(&self) -> Option<SwizzledLayout> {
        match self {
            Self::Layout(layout) => Some(**layout),
            Self::Fragment(fragment) => Some(fragment.partition().unswizzled()),
            _ => None,
        }
    }

    pub fn list_of<T>(&self, entry: impl Fn(&Self) -> Option<T>) -> Option<Vec<T>> {
        let Self::List(entries) = self else { return None };
        entries.iter().map(entry).collect()
    }

    pub fn into_answer(self) -> Result<String, Error> {
        Ok(match self {
            Self::Integer(value) | Self::Conflicts(value, _) => value.to_string(),
            Self::Tuple(tuple) => tuple.to_string(),
            Self::Swizzle(swizzle) => swizzle.to_string(),
            Self::Layout(layout) => layout.to_string(),
            Self::Fragment(fragment) => fragment.partition().to_string(),
            Self::Text(text) => text,
            Self::Listing(write) => write()?,
            Self::Distribution(distribution, threads) => {
                let values = distribution.values();
                let count = (threads.end - threads.start).saturating_mul(values);
                let place = move |i| distribution.at(threads.start + i / values, i % values);
                Self::listing(count, place).into_answer()?
            }
            Self::Descriptor(_) => {
                let queries = "lengths, element_space_size, at, offsets or walk";
                return Err(error!(Invalid, "a descriptor is no answer: ask for its ", queries));
            }
            _ => return Err(self.unfit("a query or a layout")),
        })
    }

    pub fn to_cuda(&self, name: &str) -> Result<String, Error> {
        match self {
            Self::Descriptor(descriptor) => descriptor.to_cuda(name),
            Self::Distribution(distribution, _) => distribution.to_cuda(name),
            _ => self.layout().ok_or_else(|| self.unfit("a layout or a descriptor"))?.to_cuda(name),
        }
    }

    pub fn picture(&self) -> Result<Picture, Error> {
        match self {
            Self::Layout(layout) => Ok(Picture::offsets(layout)),
            Self::Descriptor(descriptor) => Picture::descriptor(descriptor),
            Self::Fragment(fragment) => Picture::owners(fragment),
            Self::Conflicts(_, access) => Picture::banks(access),
            Self::Distribution(distribution, _) => {
                let (partition, shape) = (distribution.to_layout()?, distribution.shape());
                let rows = if shape.len() == 1 { 1 } else { shape[0] };
                Picture::owners(&Fragment::new(&partition, rows, partition.cosize() / rows)?)
            }
            _ => Err(self.unfit("a layout, a descriptor, a distribution or bank_conflicts(..)")),
        }
    }

    fn unfit(&self, wanted: &str) -> Error {
        error!(Invalid, "expected ", wanted, ", found ", self.kind())
    }
}

macro_rules! values_from {
    ($($type:ty: $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
values_from!(i64: Integer, IntTuple: Tuple, Swizzle: Swizzle, SwizzledLayout: Layout, Fragment: Fragment);
values_from!(Transform: Transform, Descriptor: Descriptor, String: Text);

impl From<Layout> for Value {
    fn from(layout: Layout) -> Self {
        layout.unswizzled().into()
    }
}
