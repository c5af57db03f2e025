//! The source of a static stand-in for `-lOpenCL` that finds the driver at run time.
//!
//! It is C that includes no header. A static library from Rust would bring a second copy of the
//! standard library or of the panic handler into each Rust program that linked it, and C with
//! headers would need an NDK.
//!
//! Internal to clforge, which needs exactly this version.

#![doc(hidden)]

use clforge_opencl::ffi::*;
use clforge_opencl::{FUNCTIONS, Function, LIBRARY_VARIABLE, System};

/// What gcc or clang needs to compile [`source`], beside the flags for the target.
pub const FLAGS: &[&str] = &["-std=c11", "-Os", "-fPIC", "-ffreestanding", "-fno-stack-protector"];

/// A type as the calling convention sees it.
trait InC {
    const NAME: &str;
}

macro_rules! in_c {
    ($($(for<$parameter:ident>)? { $type:ty } => $name:literal),*) => {
        $(impl$(<$parameter>)? InC for $type {
            const NAME: &str = $name;
        })*
    };
}

in_c!(
    { () } => "void",
    { i32 } => "int",
    { u32 } => "unsigned",
    { u64 } => "bits",
    { usize } => "size",
    for<T> { *const T } => "pointer",
    for<T> { *mut T } => "pointer",
    for<Callback> { Option<Callback> } => "pointer"
);

struct Signature {
    /// Each with its type and its name, which ends in `_` so that `size` hides no type.
    parameters: &'static [(&'static str, &'static str)],
    result: &'static str,
}

macro_rules! signatures {
    ($($tags:tt fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty;)*) => {
        &[$(Signature {
            parameters: &[$((<$type>::NAME, concat!(stringify!($parameter), "_"))),*],
            result: <$result>::NAME,
        }),*]
    };
}

/// In the order of [`FUNCTIONS`].
const SIGNATURES: &[Signature] = clforge_opencl::for_each_function!(signatures);

/// The whole library, for `system`.
pub fn source(system: System) -> String {
    let candidates: String = system.candidates().iter().map(|name| format!("{name:?}, ")).collect();
    let mut text = format!("#define CANDIDATES {candidates}\n");
    text += &format!("#define LIBRARY_VARIABLE {LIBRARY_VARIABLE:?}\n");
    for function in FUNCTIONS {
        let Function { name, version, slot, .. } = function;
        // No driver's version is high enough to promise the slot of an extension's function.
        let since = if function.is_extension() { 255 } else { version.major * 10 + version.minor };
        text += &format!("#define ABOUT_{name} \"{name}\", {slot}, {since}\n");
    }
    text += include_str!("search.c");
    text.extend(FUNCTIONS.iter().zip(SIGNATURES).map(|(function, it)| forward(function.name, it)));
    text
}

fn forward(name: &str, Signature { parameters, result }: &Signature) -> String {
    let arguments: Vec<&str> = parameters.iter().map(|(_, name)| *name).collect();
    let declared: Vec<String> =
        parameters.iter().map(|(kind, name)| format!("{kind} {name}")).collect();
    let declared = if declared.is_empty() { "void".to_owned() } else { declared.join(", ") };
    let call = format!("(({result} (*)({declared}))function)({})", arguments.join(", "));
    let body = match *result {
        "void" => format!("if (function) {call};"),
        _ if name == "clGetPlatformIDs" => {
            format!("return function ? {call} : no_platform(num_platforms_);")
        }
        "int" => format!("return function ? {call} : failure();"),
        _ if arguments.contains(&"errcode_ret_") => {
            format!("return function ? {call} : no_object(errcode_ret_);")
        }
        _ => format!("return function ? {call} : 0;"),
    };
    format!(
        "
HIDDEN {result} {name}({declared}) {{
    static pointer cached;
    pointer function = resolve(&cached, ABOUT_{name});
    {body}
}}
"
    )
}
