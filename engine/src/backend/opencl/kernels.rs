//! The programs in `kernels/`. Declaring one here also declares its test against the plain CPU path.
//! Those for GEMMs are declared by their families.

use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use super::Exercise;
use super::families::FAMILIES;

/// Every program is built with these, so they are part of [`Kernel::fingerprint`].
pub(super) const BUILD_OPTIONS: &str = "-cl-mad-enable";

/// One function in `kernels/`. Each is a program of its own, since some compilers fail on programs
/// with many.
#[derive(Clone, Copy)]
pub struct Kernel {
    pub name: &'static str,
    pub(super) files: &'static [&'static str],
}

/// A [`Kernel`] of the named files. Phones and Macs have no driver that takes PTX, so their builds
/// hold no line of a kernel that is marked `nvidia`.
macro_rules! kernel {
    (nvidia $name:ident: $($file:literal),*) => {
        if cfg!(any(target_os = "android", target_vendor = "apple")) {
            Kernel { name: stringify!($name), files: &[] }
        } else {
            kernel!($name: "nvidia/ptx.cl" $(, $file)*)
        }
    };
    ($name:ident: $($file:literal),*) => {
        Kernel {
            name: stringify!($name),
            files: &[
                include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/common.cl")),
                $(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $file))),*
            ],
        }
    };
}
pub(super) use kernel;

macro_rules! kernels {
    ($($kernel:ident, $name:ident: [$($file:literal),*], $exercise:ident;)*) => {
        impl Kernel {
            $(pub const $kernel: Self = kernel!($name: $($file),*);)*

            /// Each with small graphs that make it do everything that it can.
            const EXERCISED: &[(Self, fn() -> Vec<Exercise>)] =
                &[$((Self::$kernel, Exercise::$exercise)),*];
        }

        #[cfg(test)]
        mod matches_the_plain_path {
            $(
                #[test]
                #[ignore = "needs an OpenCL driver"]
                fn $name() {
                    use super::super::{Exercise, Kernel, tests};
                    tests::assert_is_right(Kernel::$kernel, &Exercise::$exercise());
                }
            )*
        }
    };
}

kernels! {
    WINOGRAD_INPUT, winograd_input: ["winograd_input.cl"], winograd;
    WINOGRAD_OUTPUT, winograd_output: ["epilogue.cl", "winograd_output.cl"], winograd;
    POOL, pool: ["pool.cl"], pool;
    RMS_NORM, rms_norm: ["rms_norm.cl"], rms_norm;
    ATTENTION, attention: ["attention.cl"], attention;
    ATTENTION_LEAN, attention_lean: ["attention_lean.cl"], attention;
    EXCITE, excite: ["excite.cl"], excite;
    RESHAPE, reshape: ["reshape.cl"], reshape;
    SCORES, scores: ["scores.cl"], scores;
    EXPAND, expand: ["expand.cl"], expand;
    GATHER, gather: ["gather.cl"], reshape;
}

impl Kernel {
    pub(super) const ATTENTION_MMA: Self = kernel!(nvidia attention_mma: "nvidia/attention_mma.cl");
    pub(super) const PEAK: Self = kernel!(peak: "peak.cl");
    pub(super) const PEAK_MMA: Self = kernel!(nvidia peak: "nvidia/peak_mma.cl");

    /// Those of every kernel, whatever the device takes.
    pub fn exercises() -> Vec<Exercise> {
        let gemms = FAMILIES.iter().flat_map(|family| Exercise::family(*family));
        gemms.chain(Self::EXERCISED.iter().flat_map(|(_, exercises)| exercises())).collect()
    }

    /// Changes whenever the source of a kernel does. It covers only the portable ones, so that it
    /// is the same for every target: the tuner's results for the others are checked on use anyway.
    pub fn fingerprint() -> String {
        static FINGERPRINT: LazyLock<String> = LazyLock::new(|| {
            let gemms = FAMILIES.iter().filter(|it| it.units().is_none()).map(|it| it.kernel());
            let files =
                gemms.chain(Kernel::EXERCISED.iter().map(|it| it.0)).flat_map(|it| it.files);
            clforge_tune::fingerprint(files.flat_map(|file| file.lines()).chain([BUILD_OPTIONS]))
        });
        FINGERPRINT.clone()
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl std::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

/// How tensors are kept on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    Floats,
    /// In 16 bits, with no extension.
    Halves,
    /// The same, with `half` as a type.
    TypedHalves,
}

/// The compiler that a program is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    OpenCl,
    Ptx,
    /// PTX with lines for sm_90a, and registers for so many work-groups on a compute unit: see
    /// `nvidia/wgmma.cl`.
    Hopper(usize),
}

/// A kernel with a value for each of its macros: one program. The values are whole numbers, which
/// no locale can spell in another way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub kernel: Kernel,
    pub dialect: Dialect,
    /// Work-items in a work-group.
    pub lanes: usize,
    /// Bytes of local memory, worked out beforehand: some drivers notice too late, or never.
    pub local_memory: u64,
    pub macros: Vec<(&'static str, usize)>,
}

impl Variant {
    /// `width` is that of its vectors.
    pub(super) fn new(kernel: Kernel, stored: Stored, lanes: usize, width: usize) -> Self {
        let macros = vec![
            ("HALF", (stored != Stored::Floats).into()),
            ("HALF_TYPE", (stored == Stored::TypedHalves).into()),
            ("LANES", lanes),
            ("VW", width),
        ];
        Self { kernel, dialect: Dialect::OpenCl, lanes, local_memory: 0, macros }
    }

    pub(super) fn with(mut self, macros: &[(&'static str, usize)]) -> Self {
        self.macros.retain(|(name, _)| macros.iter().all(|(new, _)| new != name));
        self.macros.extend(macros);
        self
    }

    pub(super) fn sharing(self, local_memory: usize) -> Self {
        Self { local_memory: local_memory as u64, ..self }
    }

    pub(super) fn written_in(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// The name of its function.
    pub fn name(&self) -> &'static str {
        self.kernel.name
    }

    /// The whole program, which needs no options.
    pub fn source(&self) -> String {
        let macros = self.macros.iter().map(|(name, value)| format!("#define {name} {value}\n"));
        macros.collect::<String>() + &self.kernel.files.concat()
    }

    /// NVIDIA's fast functions would spend most of their time on denormal numbers, and its compiler
    /// counts its warnings on standard error.
    pub(super) fn options(&self) -> String {
        let flush = if self.dialect == Dialect::OpenCl { "" } else { " -cl-denorms-are-zero -w" };
        format!("{BUILD_OPTIONS}{flush}")
    }
}
