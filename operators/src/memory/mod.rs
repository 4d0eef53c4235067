//! Values as native code holds them.
