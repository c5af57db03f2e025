//! Examines a machine's OpenCL drivers for clforge doctor.
