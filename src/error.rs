//! The error of the pure layers. It is `Copy` and built by `const fn`s, so the same text is a
//! compile error in a constant and a returned error at run time.

use core::fmt;

/// Why an operation was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An operand is malformed in itself, such as a length of zero.
    Invalid,
    /// The operands do not fit together, or no result obeys the operation's law.
    Incompatible,
    /// An index, coordinate or view lies outside its bounds.
    OutOfRange,
    /// Memory that is written can be reached in two ways.
    Overlap,
    /// A result does not fit its integer type.
    Overflow,
    /// A documented limit is passed.
    Limit,
    /// Text cannot be read.
    Syntax,
    /// The hardware cannot do this, or a proof about it fails.
    Hardware,
}

/// A refusal, with its operands and its reason. Made by [`error!`](crate::error!).
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: Message,
}

impl Error {
    #[doc(hidden)]
    #[cold]
    pub const fn new(kind: ErrorKind, message: Message) -> Self {
        Self { kind, message }
    }

    /// Why the operation was refused.
    pub const fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The operands and the reason.
    pub const fn message(&self) -> &str {
        self.message.as_str()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

// `unwrap` and `main` print this form, and people read both.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for Error {}

/// Unwraps a result in a `const fn`. In a constant, the error's text becomes the compile error.
///
/// # Panics
/// If `result` is an error.
#[track_caller]
pub const fn expect<T: Copy>(result: Result<T, Error>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{}", error.message()),
    }
}

/// Text that a `const fn` can build. Past [`Message::CAPACITY`] its middle is cut out, which
/// keeps both the operation at the start and the reason at the end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Message {
    bytes: [u8; Self::CAPACITY],
    len: u16,
}

impl Message {
    /// The most bytes that a message holds.
    pub const CAPACITY: usize = 508;
    /// The empty message.
    pub const EMPTY: Self = Self { bytes: [0; Self::CAPACITY], len: 0 };

    /// The text so far.
    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len as usize).0) {
            Ok(text) => text,
            Err(_) => panic!("a message is only cut between characters"),
        }
    }

    /// Appends text.
    pub const fn push_str(&mut self, text: &str) {
        let text = text.as_bytes();
        let mut i = 0;
        while i < text.len() {
            if self.len as usize == Self::CAPACITY {
                self.cut_middle();
            }
            self.bytes[self.len as usize] = text[i];
            self.len += 1;
            i += 1;
        }
    }

    /// Appends a number in decimal.
    pub const fn push_int(&mut self, value: i128) {
        const DIGITS: [&str; 10] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
        if value < 0 {
            self.push_str("-");
        }
        if value / 10 != 0 {
            self.push_int((value / 10).abs());
        }
        self.push_str(DIGITS[(value % 10).unsigned_abs() as usize]);
    }

    const fn cut_middle(&mut self) {
        const GAP: &str = " ... ";
        let mut from = self.character_start(Self::CAPACITY / 2 + 32);
        self.len = self.character_start(Self::CAPACITY / 2) as u16;
        self.push_str(GAP);
        while from < Self::CAPACITY {
            self.bytes[self.len as usize] = self.bytes[from];
            self.len += 1;
            from += 1;
        }
    }

    const fn character_start(&self, mut at: usize) -> usize {
        while self.bytes[at] & 0xC0 == 0x80 {
            at -= 1;
        }
        at
    }
}

/// A value on its way into a [`Message`]. Traits cannot be called in a `const fn`, so each
/// printable type has an inherent `write` on its own `Piece<'_, Type>`.
#[doc(hidden)]
pub struct Piece<'a, T: ?Sized>(pub &'a T);

impl Piece<'_, &str> {
    pub const fn write(self, message: &mut Message) {
        message.push_str(self.0);
    }
}

impl Piece<'_, Error> {
    pub const fn write(self, message: &mut Message) {
        message.push_str(self.0.message());
    }
}

macro_rules! integer_pieces {
    ($($int:ty),*) => {$(
        impl Piece<'_, $int> {
            pub const fn write(self, message: &mut Message) {
                message.push_int(*self.0 as i128);
            }
        }

        impl Piece<'_, &[$int]> {
            pub const fn write(self, message: &mut Message) {
                message.push_str("[");
                let mut i = 0;
                while i < self.0.len() {
                    message.push_str(if i == 0 { "" } else { "," });
                    message.push_int(self.0[i] as i128);
                    i += 1;
                }
                message.push_str("]");
            }
        }
    )*};
}
integer_pieces!(u8, u16, u32, u64, usize, i32, i64, i128, isize);

/// Builds an [`Error`] in a `const fn`, from an [`ErrorKind`] and the pieces of its text:
/// strings, integers, slices of integers, layouts and other errors.
///
/// ```
/// let rows: usize = 100;
/// let error = tilewright::error!(Incompatible, "64 does not divide ", rows, " rows");
/// assert_eq!(error.message(), "64 does not divide 100 rows");
/// ```
#[macro_export]
macro_rules! error {
    ($kind:ident, $($piece:expr),+ $(,)?) => {{
        let mut message = $crate::error::Message::EMPTY;
        $($crate::error::Piece(&$piece).write(&mut message);)+
        $crate::error::Error::new($crate::error::ErrorKind::$kind, message)
    }};
}

/// Returns an [`error!`](crate::error!) unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error!($($error)+));
        }
    };
}

/// `?` for a `const fn`.
#[macro_export]
macro_rules! tri {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_and_lists_are_printed() {
        let error = error!(Invalid, i64::MIN, " ", 0_u8, " ", [3_usize, 10].as_slice());
        assert_eq!(error.message(), "-9223372036854775808 0 [3,10]");
    }

    #[test]
    fn a_long_message_keeps_both_ends_and_whole_characters() {
        for operand in ["x", "é", "語", "𝕏"].map(|character| character.repeat(700)) {
            let error = error!(Limit, "cannot use ", operand.as_str(), ": too long");
            assert!(error.message().starts_with("cannot use "));
            assert!(error.message().ends_with(": too long"));
            assert_eq!(error.message().matches(" ... ").count(), 1);
        }
    }
}
