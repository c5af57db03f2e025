//! The table of kernels. Declaring one here also declares its test against the plain CPU path.

use std::sync::LazyLock;

use super::Exercise;

/// Every program is built with these, so they are part of [`Kernel::fingerprint`].
pub(super) const BUILD_OPTIONS: &str = "-cl-mad-enable";

macro_rules! kernels {
    ($($kernel:ident, $name:ident: [$($file:literal),*], $exercise:ident;)*) => {
        /// One function in `kernels/`. Each is a program of its own, since some compilers fail on
        /// programs with many.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Kernel { $($kernel),* }

        impl Kernel {
            pub const ALL: &[Self] = &[$(Self::$kernel),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$kernel => stringify!($name)),* }
            }

            fn files(self) -> &'static [&'static str] {
                match self {
                    $(Self::$kernel => &[
                        include_str!("../../../kernels/common.cl"),
                        $(include_str!(concat!("../../../kernels/", $file))),*
                    ]),*
                }
            }

            /// Small graphs that make this kernel do everything that it can.
            pub fn exercises(self) -> Vec<Exercise> {
                match self { $(Self::$kernel => Exercise::$exercise()),* }
            }
        }

        #[cfg(test)]
        mod matches_the_plain_path {
            $(
                #[test]
                #[ignore = "needs an OpenCL driver"]
                fn $name() {
                    super::super::exercises::assert_kernel_is_right(super::Kernel::$kernel);
                }
            )*
        }
    };
}

kernels! {
    GemmDirect, gemm_direct: ["epilogue.cl", "gemm_direct.cl"], direct;
    GemmTiled, gemm_tiled: ["epilogue.cl", "gemm_tiled.cl"], tiled;
    WinogradInput, winograd_input: ["winograd_input.cl"], winograd;
    WinogradOutput, winograd_output: ["epilogue.cl", "winograd_output.cl"], winograd;
    Pool, pool: ["pool.cl"], pool;
    RmsNorm, rms_norm: ["rms_norm.cl"], rms_norm;
    Attention, attention: ["attention.cl"], attention;
    Excite, excite: ["excite.cl"], excite;
    Reshape, reshape: ["reshape.cl"], reshape;
    Scores, scores: ["scores.cl"], scores;
    Gather, gather: ["gather.cl"], reshape;
}

/// The tensor-core forms of [`Kernel::GemmTiled`] and [`Kernel::Attention`]. Phones and Macs have
/// no driver that takes PTX, so their builds do not hold a line of it.
#[cfg(not(any(target_os = "android", target_vendor = "apple")))]
const NVIDIA: Option<[&str; 4]> = Some([
    include_str!("../../../kernels/nvidia/ptx.cl"),
    include_str!("../../../kernels/nvidia/gemm_mma.cl"),
    include_str!("../../../kernels/nvidia/attention_mma.cl"),
    include_str!("../../../kernels/nvidia/peak_mma.cl"),
]);
#[cfg(any(target_os = "android", target_vendor = "apple"))]
const NVIDIA: Option<[&str; 4]> = None;

/// The program of [`Gpu::peak_flops`](super::Gpu::peak_flops).
pub(super) fn peak_source(
    tensor_cores: bool,
    half_math: bool,
    lanes: usize,
    width: usize,
) -> String {
    let common = include_str!("../../../kernels/common.cl");
    let macros = format!("#define LANES {lanes}\n#define HALF_MATH {}\n", u8::from(half_math));
    match NVIDIA.filter(|_| tensor_cores) {
        Some([ptx, .., peak]) => {
            [&macros, "#define VW 1\n#define HALF 1\n", common, ptx, peak].concat()
        }
        None => format!(
            "{macros}#define VW {width}\n{common}{}",
            include_str!("../../../kernels/peak.cl")
        ),
    }
}

pub(super) const HAS_TENSOR_CORE_KERNELS: bool = NVIDIA.is_some();

impl Kernel {
    /// Changes whenever the source of a kernel does. It covers only the portable ones, so that it
    /// is the same for every target: the tuner's results for the others are checked on use anyway.
    pub fn fingerprint() -> String {
        static FINGERPRINT: LazyLock<String> = LazyLock::new(|| {
            let files = Kernel::ALL.iter().flat_map(|kernel| kernel.files());
            clforge_tune::fingerprint(files.flat_map(|file| file.lines()).chain([BUILD_OPTIONS]))
        });
        FINGERPRINT.clone()
    }
}

/// A kernel with a value for each of its macros: one program. The values are whole numbers, which
/// no locale can spell in another way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub kernel: Kernel,
    /// Whether this is the kernel's form for tensor cores.
    pub tensor_cores: bool,
    /// Work-items in a work-group.
    pub lanes: usize,
    /// Bytes of local memory, worked out beforehand: some drivers notice too late, or never.
    pub local_memory: u64,
    pub macros: Vec<(&'static str, usize)>,
}

impl Variant {
    /// `width` is that of its vectors.
    pub(super) fn new(kernel: Kernel, half: bool, lanes: usize, width: usize) -> Self {
        let macros = vec![("HALF", half.into()), ("LANES", lanes), ("VW", width)];
        Self { kernel, tensor_cores: false, lanes, local_memory: 0, macros }
    }

    pub(super) fn with(mut self, macros: &[(&'static str, usize)]) -> Self {
        self.macros.extend(macros);
        self
    }

    pub(super) fn sharing(self, local_memory: usize) -> Self {
        Self { local_memory: local_memory as u64, ..self }
    }

    pub(super) fn demand(&self) -> clforge_tune::Demand {
        clforge_tune::Demand::new([self.lanes, 1, 1], self.local_memory)
    }

    /// The name of its function.
    pub fn name(&self) -> &'static str {
        match (self.tensor_cores, self.kernel) {
            (true, Kernel::Attention) => "attention_mma",
            (true, _) => "gemm_mma",
            (false, kernel) => kernel.name(),
        }
    }

    /// The whole program, which compiles with no further options.
    pub fn source(&self) -> String {
        let macros = self.macros.iter().map(|(name, value)| format!("#define {name} {value}\n"));
        let mut files = self.kernel.files().to_vec();
        if let Some([ptx, gemm, attention, _]) = NVIDIA.filter(|_| self.tensor_cores) {
            files.pop();
            files.insert(1, ptx);
            files.push(if self.kernel == Kernel::Attention { attention } else { gemm });
        }
        macros.collect::<String>() + &files.concat()
    }
}
