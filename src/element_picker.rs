//! Views that select elements of a container.
