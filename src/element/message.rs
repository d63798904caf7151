//! Puts values into an error's text at run time.

use core::fmt::{self, Write};

use crate::error::{Message, Piece};

struct Writer<'a>(&'a mut Message);

impl Write for Writer<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        Ok(())
    }
}

impl Piece<'_, fmt::Arguments<'_>> {
    pub fn write(self, message: &mut Message) {
        // Only a faulty `Debug` or `Display` can fail here, and the text so far is still of use.
        let _ = Writer(message).write_fmt(*self.0);
    }
}

impl Piece<'_, f64> {
    pub fn write(self, message: &mut Message) {
        Piece(&format_args!("{:?}", self.0)).write(message);
    }
}
