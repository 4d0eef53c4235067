//! Nodes, the links between them, launching, and the driver.
