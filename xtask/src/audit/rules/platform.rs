//! What each system supplies.

use crate::binary::{Libc, file_name};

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

/// The NDK's stable libraries, each with the first API level (21 at the lowest) that has it,
/// and how the names of its symbols start. Those of the first four are known one by one.
const ANDROID: [(&str, u32, &str); 25] = [
    ("libc.so", 21, ""),
    ("libm.so", 21, ""),
    ("libdl.so", 21, ""),
    ("liblog.so", 21, ""),
    ("libz.so", 21, ZLIB),
    ("libstdc++.so", 21, "_Zn _Zd _ZSt7nothrow __cxa_guard_ __cxa_pure_virtual"),
    ("libandroid.so", 21, "A android_"),
    ("libjnigraphics.so", 21, "AndroidBitmap_ AImageDecoder"),
    ("libmediandk.so", 21, "AMedia AMEDIA AImage"),
    ("libEGL.so", 21, "egl"),
    ("libGLESv1_CM.so", 21, "gl"),
    ("libGLESv2.so", 21, "gl"),
    ("libGLESv3.so", 21, "gl"),
    ("libOpenMAXAL.so", 21, "xa XA_"),
    ("libOpenSLES.so", 21, "sl SL_"),
    ("libcamera2ndk.so", 24, "ACamera ACapture"),
    ("libvulkan.so", 24, "vk"),
    ("libaaudio.so", 26, "AAudio"),
    ("libnativewindow.so", 26, "ANativeWindow AHardwareBuffer"),
    ("libsync.so", 26, "sync_"),
    ("libneuralnetworks.so", 27, "ANeuralNetworks"),
    ("libamidi.so", 29, "AMidi"),
    ("libbinder_ndk.so", 29, "A"),
    ("libicu.so", 31, "u"),
    ("libnativehelper.so", 31, "AFileDescriptor_ JNI_"),
];

/// Those of glibc and GCC, all of whose symbols have versions.
const GNU: &str = "libc.so.6 libm.so.6 libmvec.so.1 libdl.so.2 librt.so.1 libpthread.so.0 \
    libutil.so.1 libresolv.so.2 libanl.so.1 libgcc_s.so.1 libatomic.so.1 libstdc++.so.6";

/// Those of every distribution and of a GPU driver, with how the names of their symbols start.
const LINUX: [(&str, &str); 6] = [
    ("libz.so.1", ZLIB),
    ("libX11.so.6", "X _X"),
    ("libGL.so.1", "gl"),
    ("libEGL.so.1", "egl"),
    ("libvulkan.so.1", "vk"),
    ("libcuda.so.1", "cu"),
];

const ZLIB: &str = "adler32 compress crc32 deflate get_crc_table gz inflate uncompress zError zlib \
    _tr_ _dist_code _length_code z_errmsg zc";

/// Those that every app may use.
pub fn android_libraries() -> impl Iterator<Item = &'static str> {
    ANDROID.iter().map(|row| row.0)
}

/// The first API level that has `library`, if apps may use it at all.
pub fn android_library_since(library: &str) -> Option<u32> {
    ANDROID.iter().find(|row| row.0 == library).map(|row| row.1)
}

/// Whether `symbol` is named like those of the system's `library`.
pub fn may_export(library: &str, symbol: &str) -> bool {
    let rows = ANDROID.iter().map(|row| (row.0, row.2)).chain(LINUX).filter(|row| row.0 == library);
    rows.flat_map(|row| row.1.split_whitespace()).any(|start| symbol.starts_with(start))
}

/// The API level of the first function in the NDK's family of `symbol`.
pub fn family_since(symbol: &str) -> Option<u32> {
    const FAMILIES: [(u32, &str); 8] = [
        (23, "ATrace"),
        (24, "AChoreographer AImage AImageReader"),
        (26, "AHardwareBuffer ASharedMemory"),
        (28, "ASurfaceTexture AMediaDataSource"),
        (29, "AFont AFontMatcher ASurfaceControl ASurfaceTransaction ASystemFontIterator"),
        (30, "AImageDecoder AImageDecoderHeaderInfo AThermal"),
        (31, "APermissionManager"),
        (33, "APerformanceHint"),
    ];
    let (family, _) = symbol.split_once('_')?;
    FAMILIES.iter().find(|row| row.1.split(' ').any(|name| name == family)).map(|row| row.0)
}

/// Whether a phone can have a library at `path`.
pub fn is_on_phones(path: &str) -> bool {
    ["/system/", "/vendor/", "/apex/", "/data/"].iter().any(|root| path.starts_with(root))
}

/// Whether every machine of `system` has `library`. An unknown system is given every benefit.
pub fn supplies(system: Option<Libc>, library: &str) -> bool {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| library.starts_with(prefix));
    match system {
        Some(Libc::Android) => android_library_since(library).is_some(),
        Some(Libc::Glibc) => {
            GNU.split(' ').chain(LINUX.map(|row| row.0)).any(|it| it == library)
                || starts(&["ld-linux", "ld64.so"])
        }
        Some(Libc::Musl) => library == "libc.so" || starts(&["libc.musl", "ld-musl"]),
        Some(Libc::Apple) => starts(&["/usr/lib/", "/System/"]),
        Some(Libc::Windows) => super::windows::supplies(library),
        None => [Libc::Android, Libc::Glibc].iter().any(|one| supplies(Some(*one), library)),
    }
}

/// Whether `library` is OpenCL, under one of the names that a loader or a phone's driver has.
pub fn is_opencl(library: &str) -> bool {
    let name = file_name(library);
    name.starts_with("libOpenCL.so")
        || name.eq_ignore_ascii_case("OpenCL.dll")
        || crate::audit::driver_names().any(|it| it == name)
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
