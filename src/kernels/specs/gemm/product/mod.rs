//! Products as users describe them.
