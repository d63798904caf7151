//! Tests of relayout.
