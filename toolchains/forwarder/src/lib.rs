//! A static stand-in for -lOpenCL that finds the driver at run time.
