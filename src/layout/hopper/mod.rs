//! What Hopper's copy engine and tensor cores ask of shared memory.
