//! lc0's convolutional networks.

pub mod moves;
