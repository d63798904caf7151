//! Composable Kernel's transforms, descriptors and distributions.
