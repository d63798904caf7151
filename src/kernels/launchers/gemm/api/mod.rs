//! Products as users run them.
