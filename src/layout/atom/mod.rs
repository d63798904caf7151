//! Thread-value layouts of the tensor-core instructions.
