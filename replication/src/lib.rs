//! Placement and the active and passive copies of slices, without I/O.
