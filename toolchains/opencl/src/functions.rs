//! Every function that an ICD loader exports, for link stubs and for checking imports.

use clforge_devices::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    pub name: &'static str,
    /// The first version of OpenCL that has it. An extension's functions count as 1.0.
    pub version: Version,
    /// Its place in a driver's dispatch table.
    pub slot: usize,
}

impl Function {
    pub fn find(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.name == name)
    }

    /// Whether it belongs to an extension, which no version of OpenCL promises.
    pub fn is_extension(&self) -> bool {
        self.name.ends_with("KHR") || self.name.ends_with("EXT")
    }
}

macro_rules! table {
    ($([$slot:literal, $major:literal, $minor:literal] fn $name:ident $parameters:tt -> $result:ty;)*) => {
        &[$(Function {
            name: stringify!($name),
            version: Version { major: $major, minor: $minor },
            slot: $slot,
        }),*]
    };
}

/// In the order of a driver's dispatch table.
pub const FUNCTIONS: &[Function] = crate::for_each_function!(table);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_have_the_versions_of_the_specification() {
        for (name, version) in [
            ("clCreateCommandQueue", "1.0"),
            ("clCreateSubBuffer", "1.1"),
            ("clEnqueueFillBuffer", "1.2"),
            ("clCreateFromGLTexture", "1.2"),
            ("clCreateCommandQueueWithProperties", "2.0"),
            ("clCloneKernel", "2.1"),
            ("clSetProgramReleaseCallback", "2.2"),
            ("clCreateBufferWithProperties", "3.0"),
        ] {
            assert_eq!(Function::find(name).unwrap().version.to_string(), version, "{name}");
        }
    }
}
