//! Tests of elements.
