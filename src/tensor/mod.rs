//! Tiles and views over host memory.
