//! The products on host views, with the arguments that they take on a GPU.
