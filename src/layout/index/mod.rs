//! The index program, to which layouts and descriptors are lowered.
