//! Finds the OpenCL library at run time and wraps it.
