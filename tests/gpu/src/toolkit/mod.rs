//! Tests of toolkit.
