//! An OpenCL driver that imitates another device on top of a real one.
