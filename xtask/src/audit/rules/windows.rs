//! What Windows has, and what a program must bring.

use clforge_targets::Version;
use clforge_targets::windows::OLDEST;

use super::{Subject, error_if, list};
use crate::binary::{Kind, Libc};
use crate::support::finding::{Finding, Severity};

/// The libraries of every Windows 10 that programs commonly link, without `.dll`.
const SYSTEM: &str = "activeds advapi32 authz avicap32 avifil32 avrt bcrypt bcryptprimitives \
    bluetoothapis cabinet cfgmgr32 combase comctl32 comdlg32 credui crypt32 cryptui d2d1 d3d10 \
    d3d10_1 d3d11 d3d12 d3d9 d3dcompiler_47 dbgeng dbghelp dcomp ddraw dhcpcsvc dinput8 dnsapi \
    dsound dwmapi dwrite dxcore dxgi dxva2 esent evr fontsub fwpuclnt gdi32 gdiplus glu32 hid \
    httpapi imagehlp imm32 iphlpapi kernel32 kernelbase ksuser ktmw32 magnification mf mfplat \
    mfreadwrite mmdevapi mpr msacm32 mscms mscoree msi msimg32 msvcrt msvfw32 mswsock ncrypt \
    netapi32 newdev normaliz ntdll ntdsapi odbc32 ole32 oleacc oleaut32 oledlg opengl32 pdh powrprof \
    propsys psapi rasapi32 rpcrt4 rstrtmgr sechost secur32 setupapi shcore shell32 shfolder shlwapi \
    sspicli tdh ucrtbase uiautomationcore urlmon user32 userenv usp10 uxtheme version virtdisk wer \
    wevtapi windowscodecs winhttp wininet winmm winscard winspool.drv wintrust winusb wlanapi \
    wldap32 ws2_32 wsock32 wtsapi32 xaudio2_9 xinput1_4 xinput9_1_0 xmllite";
/// A GPU's driver brings these.
const DRIVERS: [&str; 2] = ["nvcuda", "vulkan-1"];

/// Functions of kernel32 that came with Windows 11.
const NEWER: &str = "AreShortNamesEnabled CreateDirectory2A CreateDirectory2W CreateFile3 \
    CreateIoRing DeleteFile2A DeleteFile2W EnableProcessOptionalXStateFeatures FlsGetValue2 \
    GetFileInformationByName GetMachineTypeAttributes GetNumaNodeProcessorMask2 \
    GetProcessDefaultCpuSetMasks GetTempPath2A GetTempPath2W GetThreadEnabledXStateFeatures \
    GetThreadSelectedCpuSetMasks RemoveDirectory2A RemoveDirectory2W SetProcessDefaultCpuSetMasks \
    SetThreadSelectedCpuSetMasks TlsGetValue2";

fn stem(library: &str) -> String {
    library.to_lowercase().trim_end_matches(".dll").to_owned()
}

pub fn is_drivers(library: &str) -> bool {
    DRIVERS.iter().any(|it| library.eq_ignore_ascii_case(&format!("{it}.dll")))
}

pub fn supplies(library: &str) -> bool {
    let stem = stem(library);
    stem.starts_with("api-ms-win-")
        || stem.starts_with("ext-ms-")
        || SYSTEM.split_whitespace().chain(DRIVERS).any(|it| it == stem)
}

/// What to do about a missing `library` that belongs to a compiler.
pub fn runtime_fix(library: &str) -> Option<&'static str> {
    let stem = Some(stem(library)).filter(|it| it.len() < library.len())?;
    let starts = |names: &str| names.split(' ').any(|it| stem.starts_with(it));
    let is_microsofts = starts("vcruntime msvcp msvcr vcomp concrt ucrtbased");
    if is_microsofts && (stem.ends_with('d') || stem.contains("0d_")) {
        Some(
            "It is Visual C++'s debug runtime, which may not be shipped: release a build without /MDd.",
        )
    } else if is_microsofts {
        Some(
            "It is Visual C++'s runtime. Ship it beside the program, build with /MT or crt-static,\n\
             or have users install Microsoft's Visual C++ Redistributable.",
        )
    } else {
        starts("libgcc_s libstdc++ libwinpthread libgomp libssp libc++ libunwind").then_some(
            "It is MinGW's runtime. Ship the compiler's copy beside it, or link with -static.",
        )
    }
}

pub fn driver_linked(subject: &Subject) -> Option<Finding> {
    let absent = subject.dependencies.iter().filter(|it| it.found.is_none()).map(|it| it.name);
    let drivers = list(absent.filter(|it| is_drivers(it)));
    let matters = subject.is_for(Libc::Windows) && !subject.expected.is_for_host();
    (matters && !drivers.is_empty()).then(|| {
        let predicate = format!("starts only where a GPU's driver has installed {drivers}");
        subject
            .finding("driver-linked", Severity::Info, predicate)
            .evidence(format!("it needs {drivers}"))
            .fix("To have it start everywhere, use LoadLibrary, or link with --delayload.")
    })
}

pub fn too_new(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    if !subject.is_for(Libc::Windows) || binary.kind == Kind::Objects {
        return None;
    }
    let needed = binary.imports.iter().filter(|it| !it.weak);
    let newer = needed.filter(|it| it.library.as_deref().is_some_and(supplies));
    let newer =
        list(newer.map(|it| &it.name).filter(|it| NEWER.split_whitespace().any(|new| new == *it)));
    let (certain, evidence, fix) = match binary.subsystem.filter(|it| *it > Version::new(10, 0)) {
        Some(version) if binary.kind == Kind::Executable => (
            true,
            format!("its subsystem version is {version}, and that of Windows 10 and 11 is 10.0"),
            "Link without a subsystem version.",
        ),
        _ if newer.is_empty() => return None,
        _ => (
            subject.expected.targets.iter().any(|it| !it.is_host()),
            format!("it imports {newer}, which came with Windows 11"),
            "Look such functions up with GetProcAddress, and do without them where they are missing.",
        ),
    };
    let predicate = format!("does not load on every {OLDEST}");
    Some(
        subject
            .finding("windows-too-new", error_if(certain), predicate)
            .evidence(evidence)
            .fix(fix),
    )
}
