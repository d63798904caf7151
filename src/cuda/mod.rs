//! The launch layer on cudarc.

mod repr;
