//! A fixed-size array with compile-time indices.
