//! A kernel tuner that survives crashing, hanging and lying drivers.
