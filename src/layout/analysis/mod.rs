//! Proofs about a tile's memory behaviour.
