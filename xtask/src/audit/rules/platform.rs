//! What each system supplies.

use crate::audit::binary::{System, file_name};

/// A folder of native libraries in an Android package.
pub struct Abi {
    pub name: &'static str,
    pub machine: &'static str,
    /// The ABI that a store wants beside this 32-bit one.
    pub wider: Option<&'static str>,
}

impl Abi {
    pub fn named(name: &str) -> Option<&'static Self> {
        const ALL: &[Abi] = &[
            Abi { name: "arm64-v8a", machine: "arm64", wider: None },
            Abi { name: "armeabi-v7a", machine: "arm", wider: Some("arm64-v8a") },
            Abi { name: "armeabi", machine: "arm", wider: Some("arm64-v8a") },
            Abi { name: "x86_64", machine: "x86_64", wider: None },
            Abi { name: "x86", machine: "x86", wider: Some("x86_64") },
            Abi { name: "riscv64", machine: "riscv64", wider: None },
        ];
        ALL.iter().find(|abi| abi.name == name)
    }
}

/// The NDK's stable libraries, each with the first API level (21 at the lowest) that has it.
const ANDROID: [(&str, u32); 25] = [
    ("libc.so", 21),
    ("libm.so", 21),
    ("libdl.so", 21),
    ("liblog.so", 21),
    ("libz.so", 21),
    ("libstdc++.so", 21),
    ("libandroid.so", 21),
    ("libjnigraphics.so", 21),
    ("libmediandk.so", 21),
    ("libEGL.so", 21),
    ("libGLESv1_CM.so", 21),
    ("libGLESv2.so", 21),
    ("libGLESv3.so", 21),
    ("libOpenMAXAL.so", 21),
    ("libOpenSLES.so", 21),
    ("libcamera2ndk.so", 24),
    ("libvulkan.so", 24),
    ("libaaudio.so", 26),
    ("libnativewindow.so", 26),
    ("libsync.so", 26),
    ("libneuralnetworks.so", 27),
    ("libamidi.so", 29),
    ("libbinder_ndk.so", 29),
    ("libicu.so", 31),
    ("libnativehelper.so", 31),
];

/// glibc's own libraries, those of every distribution, and those that only a GPU driver supplies.
const LINUX: [&str; 18] = [
    "libc.so.6",
    "libm.so.6",
    "libmvec.so.1",
    "libdl.so.2",
    "librt.so.1",
    "libpthread.so.0",
    "libutil.so.1",
    "libresolv.so.2",
    "libanl.so.1",
    "libgcc_s.so.1",
    "libatomic.so.1",
    "libstdc++.so.6",
    "libz.so.1",
    "libX11.so.6",
    "libGL.so.1",
    "libEGL.so.1",
    "libvulkan.so.1",
    "libcuda.so.1",
];

/// The first API level that has `library`, if apps may use it at all.
pub fn android_library_since(library: &str) -> Option<u32> {
    ANDROID.iter().find(|(name, _)| *name == library).map(|(_, since)| *since)
}

/// Whether every machine of `system` has `library`. An unknown system is given every benefit.
pub fn supplies(system: Option<System>, library: &str) -> bool {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| library.starts_with(prefix));
    match system {
        Some(System::Android) => android_library_since(library).is_some(),
        Some(System::Glibc) => LINUX.contains(&library) || starts(&["ld-linux", "ld64.so"]),
        Some(System::Musl) => library == "libc.so" || starts(&["libc.musl", "ld-musl"]),
        Some(System::Apple) => starts(&["/usr/lib/", "/System/"]),
        None => [System::Android, System::Glibc].iter().any(|one| supplies(Some(*one), library)),
    }
}

/// Whether `library` is OpenCL, under one of the names that a loader or a phone's driver has.
pub fn is_opencl(library: &str) -> bool {
    let name = file_name(library);
    name.starts_with("libOpenCL.so") || crate::audit::driver_names().any(|it| it == name)
}

/// Whether `path` is where software gets installed, and not where somebody built it.
pub fn is_installed(path: &str) -> bool {
    const ROOTS: [&str; 13] = [
        "/lib",
        "/lib32",
        "/lib64",
        "/usr",
        "/opt",
        "/app/lib",
        "/System",
        "/Library",
        "/system",
        "/vendor",
        "/apex",
        "/data",
        "/run/opengl-driver",
    ];
    let path = std::path::Path::new(path);
    let is_scratch =
        |part: &std::ffi::OsStr| ["src", "build", "target"].iter().any(|name| part == *name);
    ROOTS.iter().any(|root| path.starts_with(root)) && !path.iter().any(is_scratch)
}

/// What follows the word with which `path` refers to the folder of the file itself.
pub fn relative_to_file(path: &str) -> Option<&str> {
    let rest = ["$ORIGIN", "${ORIGIN}", "@loader_path", "@executable_path"]
        .iter()
        .find_map(|word| path.strip_prefix(word))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}
