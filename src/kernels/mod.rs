//! The bundled operations.
