//! Errors that say which operation met them.

/// Unwraps a result, or returns its error with the pieces and a colon in front.
macro_rules! context {
    ($result:expr, $($piece:expr),+ $(,)?) => {
        match $result {
            Ok(value) => value,
            Err(cause) => {
                let mut message = $crate::error::Message::EMPTY;
                $($crate::error::Piece(&$piece).write(&mut message);)+
                message.push_str(": ");
                message.push_str(cause.message());
                return Err($crate::error::Error::new(cause.kind(), message));
            }
        }
    };
}
pub(crate) use context;
