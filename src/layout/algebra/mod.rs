//! CuTe's layouts, their algebra and swizzles.
