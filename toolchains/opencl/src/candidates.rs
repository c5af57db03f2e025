//! The names under which each system keeps its OpenCL library.

/// Names the one library to use, in place of the search.
pub const LIBRARY_VARIABLE: &str = "CLFORGE_OPENCL_LIBRARY";

/// An Android app may open vendor libraries only by bare name, so those come first.
const ANDROID_NAMES: [&str; 6] = [
    "libOpenCL.so",
    "libOpenCL-pixel.so",
    "libOpenCL-car.so",
    "libGLES_mali.so",
    "libmali.so",
    "libPVROCL.so",
];

/// For shell programs, whose search path may leave out the vendor's folders.
const ANDROID_FOLDERS: [&str; 3] = ["/vendor", "/system/vendor", "/system"];
const ANDROID_FILES: [&str; 4] =
    ["libOpenCL.so", "libOpenCL-pixel.so", "egl/libGLES_mali.so", "libPVROCL.so"];

/// Loaders that come with a GPU vendor's tools, often outside the linker's search path.
const LINUX_PATHS: [&str; 6] = [
    "/opt/rocm/lib/libOpenCL.so.1",
    "/opt/rocm/core/lib/libOpenCL.so.1",
    "/opt/rocm/core/lib/opencl/libOpenCL.so.1",
    "/opt/rocm/opencl/lib/libOpenCL.so.1",
    "/opt/rocm/opencl/lib/x86_64/libOpenCL.so.1",
    "/usr/local/cuda/lib64/libOpenCL.so.1",
];

/// A kind of process, as far as finding OpenCL goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum System {
    Android32,
    Android64,
    /// Also any other Unix but Apple's.
    Linux,
    MacOs,
    Windows,
}

impl System {
    /// That of this process.
    pub const CURRENT: Self = if cfg!(all(target_os = "android", target_pointer_width = "64")) {
        Self::Android64
    } else if cfg!(target_os = "android") {
        Self::Android32
    } else if cfg!(target_vendor = "apple") {
        Self::MacOs
    } else if cfg!(windows) {
        Self::Windows
    } else {
        Self::Linux
    };

    /// What the search opens, in order. An Android manifest declares those without a `/`.
    pub fn candidates(self) -> Vec<String> {
        let owned = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
        let android = |lib: &str| {
            let paths = ANDROID_FOLDERS.iter().flat_map(|folder| {
                ANDROID_FILES.iter().map(move |file| format!("{folder}/{lib}/{file}"))
            });
            ANDROID_NAMES.map(str::to_owned).into_iter().chain(paths).collect()
        };
        match self {
            Self::Android32 => android("lib"),
            Self::Android64 => android("lib64"),
            // The short name is only a link that a development package installs. Boards with a
            // phone's GPU have drivers under a phone's names.
            Self::Linux => owned(&[&["libOpenCL.so.1"], &ANDROID_NAMES[..], &LINUX_PATHS].concat()),
            Self::MacOs => owned(&["/System/Library/Frameworks/OpenCL.framework/OpenCL"]),
            Self::Windows => owned(&["OpenCL.dll"]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_android_process_opens_only_folders_of_its_own_width() {
        for (system, folder) in [(System::Android32, "/lib/"), (System::Android64, "/lib64/")] {
            let candidates = system.candidates();
            let (names, paths) = candidates.split_at(ANDROID_NAMES.len());
            assert!(names.iter().all(|name| !name.contains('/')));
            assert!(paths.iter().all(|path| path.contains(folder)), "{paths:?}");
            assert!(paths.contains(&format!("/vendor{folder}egl/libGLES_mali.so")));
        }
    }

    #[test]
    fn each_desktop_starts_with_its_system_library() {
        assert_eq!(System::Linux.candidates()[..2], ["libOpenCL.so.1", "libOpenCL.so"]);
        assert!(System::Linux.candidates().contains(&"/opt/rocm/core/lib/libOpenCL.so.1".into()));
        assert!(System::MacOs.candidates()[0].ends_with("OpenCL.framework/OpenCL"));
        assert_eq!(System::Windows.candidates(), ["OpenCL.dll"]);
    }
}
