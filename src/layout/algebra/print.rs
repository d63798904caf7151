//! CuTe's notation, for error messages and for `Display`.

use core::fmt;

use super::int_tuple::IntTuple;
use super::layout::Layout;
use super::swizzle::{Swizzle, SwizzledLayout};
use super::tile::Tiler;
use crate::error::{Message, Piece};

impl IntTuple {
    /// One leaf, with the punctuation around it. A whole tuple may be too long for a message.
    const fn write_leaf(&self, leaf: usize, message: &mut Message) {
        const OPENS: &str = "((((((((((((((((";
        const CLOSES: &str = "))))))))))))))))";
        const _: () = assert!(OPENS.len() == Layout::MAX_DEPTH && CLOSES.len() == OPENS.len());
        message.push_str(if leaf == 0 { "" } else { "," });
        message.push_str(OPENS.split_at(self.opens[leaf] as usize).0);
        match self.free >> leaf & 1 {
            0 => message.push_int(self.values[leaf] as i128),
            _ => message.push_str("_"),
        }
        message.push_str(CLOSES.split_at(self.closes[leaf] as usize).0);
    }
}

impl Piece<'_, IntTuple> {
    pub const fn write(self, message: &mut Message) {
        let mut leaf = 0;
        while leaf < self.0.len {
            self.0.write_leaf(leaf, message);
            leaf += 1;
        }
    }
}

impl Piece<'_, Layout> {
    pub const fn write(self, message: &mut Message) {
        Piece(self.0.shape()).write(message);
        message.push_str(":");
        Piece(&self.0.stride()).write(message);
    }
}

impl Piece<'_, &[Layout]> {
    pub const fn write(self, message: &mut Message) {
        message.push_str("[");
        let mut i = 0;
        while i < self.0.len() {
            message.push_str(if i == 0 { "" } else { "," });
            Piece(&self.0[i]).write(message);
            i += 1;
        }
        message.push_str("]");
    }
}

impl Piece<'_, Tiler<'_>> {
    pub const fn write(self, message: &mut Message) {
        match *self.0 {
            Tiler::Whole(layout) => Piece(layout).write(message),
            Tiler::Modes(modes) => Piece(&modes).write(message),
            Tiler::Sizes(sizes) => Piece(&sizes).write(message),
        }
    }
}

impl Piece<'_, Swizzle> {
    pub const fn write(self, message: &mut Message) {
        message.push_str("Sw<");
        message.push_int(self.0.bits() as i128);
        message.push_str(",");
        message.push_int(self.0.base() as i128);
        message.push_str(",");
        message.push_int(self.0.shift() as i128);
        message.push_str(">");
    }
}

impl SwizzledLayout {
    /// What stands before the layout: nothing, if it is plain.
    const fn write_prefix(&self, message: &mut Message) {
        if !self.swizzle().is_none() {
            Piece(&self.swizzle()).write(message);
            message.push_str(" o ");
        }
        if !self.swizzle().is_none() || self.start() != 0 {
            message.push_int(self.start() as i128);
            message.push_str(" o ");
        }
    }
}

impl Piece<'_, SwizzledLayout> {
    pub const fn write(self, message: &mut Message) {
        self.0.write_prefix(message);
        Piece(self.0.layout()).write(message);
    }
}

fn show(f: &mut fmt::Formatter<'_>, write: impl FnOnce(&mut Message)) -> fmt::Result {
    let mut message = Message::EMPTY;
    write(&mut message);
    f.write_str(message.as_str())
}

impl fmt::Display for IntTuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (0..self.len).try_for_each(|leaf| show(f, |message| self.write_leaf(leaf, message)))
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.shape(), self.stride())
    }
}

impl fmt::Display for Swizzle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, |message| Piece(self).write(message))
    }
}

impl fmt::Display for SwizzledLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, |message| self.write_prefix(message))?;
        fmt::Display::fmt(self.layout(), f)
    }
}

macro_rules! debug_as_display {
    ($($type:ty),*) => {$(
        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}
debug_as_display!(IntTuple, Layout, Swizzle, SwizzledLayout);
