//! Functions, and the arguments of a call.

use tilewright::layout::__private::Reader;
use tilewright::layout::descriptor::Descriptor;
use tilewright::layout::index::Extent;
use tilewright::layout::{IntTuple, Layout, SwizzledLayout, Tiler};
use tilewright::{Error, ensure, error};

use crate::value::Value;

pub struct Function {
    pub name: &'static str,
    /// With commas between them. `X?` may be left out, and `X..` stands for any number.
    pub parameters: &'static str,
    pub body: fn(&Arguments<'_>) -> Result<Value, Error>,
}

/// A table of [`Function`]s. Each body sees its [`Arguments`] under the given name.
macro_rules! functions {
    ($arguments:ident => $($name:ident($parameters:literal) = $body:expr;)*) => {
        pub const FUNCTIONS: &[$crate::arguments::Function] = &[$($crate::arguments::Function {
            name: stringify!($name),
            parameters: $parameters,
            body: |$arguments| Ok($crate::value::Value::from($body)),
        }),*];
    };
}
pub(crate) use functions;

impl Function {
    pub fn signature(&self) -> String {
        format!("{}({})", self.name, self.parameters)
    }

    pub fn takes(&self, arguments: usize) -> bool {
        let parameters = || self.parameters.split(',');
        let least = parameters().filter(|parameter| !parameter.ends_with(['?', '.'])).count();
        least <= arguments && (self.parameters.ends_with("..") || arguments <= parameters().count())
    }
}

pub struct Arguments<'a> {
    pub function: &'a Function,
    /// Where the call starts.
    pub start: Reader<'a>,
    pub values: Vec<Value>,
}

impl Arguments<'_> {
    pub fn call(&self) -> Result<Value, Error> {
        let given = self.values.len();
        let noun = if given == 1 { " argument" } else { " arguments" };
        ensure!(
            self.function.takes(given),
            Syntax,
            self.place().as_str(),
            " cannot take ",
            given,
            noun
        );
        (self.function.body)(self)
    }

    /// Argument `i` as `read` understands it. `wanted` says what that is.
    pub fn get<'a, T>(
        &'a self,
        i: usize,
        wanted: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<T, Error> {
        read(&self.values[i]).ok_or_else(|| {
            let (place, found) = (self.place(), self.values[i].kind());
            let other = if wanted.starts_with(found) { " of other entries" } else { "" };
            error!(
                Invalid,
                place.as_str(),
                " needs ",
                wanted,
                " as argument ",
                i + 1,
                ", not ",
                found,
                other
            )
        })
    }

    /// Arguments `first..`, each as `read` gives it.
    pub fn rest<T>(
        &self,
        first: usize,
        read: impl Fn(&Self, usize) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        (first..self.values.len()).map(|i| read(self, i)).collect()
    }

    pub fn has(&self, i: usize) -> bool {
        i < self.values.len()
    }

    pub fn integer(&self, i: usize) -> Result<i64, Error> {
        self.get(i, "an integer", Value::integer)
    }

    pub fn index(&self, i: usize) -> Result<usize, Error> {
        let (value, rule) = (self.integer(i)?, " counts from 0, and has no ");
        value.try_into().map_err(|_| error!(OutOfRange, self.place().as_str(), rule, value))
    }

    pub fn integers(&self, i: usize) -> Result<Vec<i64>, Error> {
        self.get(i, "a list of integers", |list| list.list_of(Value::integer))
    }

    pub fn extent(&self, i: usize) -> Result<Extent, Error> {
        self.get(i, "an integer", Value::extent)
    }

    pub fn extents(&self, i: usize) -> Result<Vec<Extent>, Error> {
        self.get(i, "a list of integers", |list| list.list_of(Value::extent))
    }

    pub fn indices(&self, i: usize) -> Result<Vec<usize>, Error> {
        self.get(i, "a list of integers from 0 up", |list| list.list_of(Value::index))
    }

    pub fn name(&self, i: usize) -> Result<&str, Error> {
        self.get(
            i,
            "a name",
            |value| if let Value::Name(name) = value { Some(&**name) } else { None },
        )
    }

    pub fn tuple(&self, i: usize) -> Result<IntTuple, Error> {
        self.get(i, "an integer or a tuple", |value| match value {
            Value::Tuple(tuple) => Some(**tuple),
            _ => value.integer().map(IntTuple::int),
        })
    }

    /// The size of each mode of a shape.
    pub fn shape(&self, i: usize) -> Result<Vec<i64>, Error> {
        let shape = Layout::compact(&self.tuple(i)?)?;
        (0..shape.rank()).map(|mode| Ok(shape.mode(mode)?.size())).collect()
    }

    pub fn swizzled(&self, i: usize) -> Result<SwizzledLayout, Error> {
        self.get(i, "a layout", Value::layout)
    }

    pub fn layout(&self, i: usize) -> Result<Layout, Error> {
        self.swizzled(i)?.to_plain()
    }

    /// A descriptor, or a layout with one dimension for each mode.
    pub fn descriptor(&self, i: usize) -> Result<Descriptor, Error> {
        match &self.values[i] {
            Value::Descriptor(descriptor) => Ok(**descriptor),
            _ => Descriptor::from_swizzled(&self.get(i, "a descriptor", Value::layout)?),
        }
    }

    /// Calls `operation` with argument 1 as a tiler.
    pub fn tiled<T>(
        &self,
        operation: impl FnOnce(Tiler<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if let Some(whole) = self.values[1].layout() {
            return operation(Tiler::Whole(&whole.to_plain()?));
        }
        let mode = |entry: &Value| match entry.integer() {
            Some(size) => Some(Layout::leaf(size, 1)),
            None => Some(entry.layout()?.to_plain()),
        };
        let modes =
            self.get(1, "a layout, or a tiler such as [8,4:2],", |list| list.list_of(mode))?;
        operation(Tiler::Modes(&modes.into_iter().collect::<Result<Vec<_>, _>>()?))
    }

    fn place(&self) -> String {
        format!("column {}: {}", self.start.column(), self.function.signature())
    }
}
