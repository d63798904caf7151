//! Numbers, sequences and loops known at compile time.
