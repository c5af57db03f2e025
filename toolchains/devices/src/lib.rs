//! Descriptions of OpenCL devices: profiles and a clinfo reader.
