//! The folder in the cache that holds one target's OpenCL, laid out as finders expect an SDK.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clforge_opencl::{FUNCTIONS, System};
use clforge_targets::{Family, OpenCl, Plan, Target, macos};

use super::includes;
use super::search::Found;
use crate::support::cache;
use crate::support::cache::Cache;
use crate::toolchain::Options;
use crate::toolchain::discover::Fact;
use crate::toolchain::provision::conda;
use crate::toolchain::runtimes::mingw;

pub const FOLDER: &str = "opencl";
pub const PKG_CONFIG: &str = "lib/pkgconfig";
/// For the plan's own compilers, which know the folders. pkgconf garbles a path that is not ASCII.
pub const PKG_CONFIG_WITHOUT_PATHS: &str = "lib/pkgconfig-bare";
const FRAMEWORKS: &str = "Frameworks";
/// Part of each prefix's key. It rises when the layout changes.
const LAYOUT: u32 = 4;
const KHRONOS_ENTRY: &str = "khronos-headers";
const KHRONOS_PACKAGES: [&str; 2] = ["opencl-headers=2025.06.13", "clhpp=2.0.16"];

/// The contents of files, by name.
type Files = BTreeMap<String, Vec<u8>>;

enum Headers {
    Absent,
    Found(Files),
    /// Khronos's, from conda-forge.
    Provisioned(conda::Environment),
}

enum Library {
    /// For a host whose processor is not known.
    Absent,
    /// What leads a Windows linker to `OpenCL.dll`.
    Imports,
    /// A real loader or a link stub, by the name that `-lOpenCL` looks for.
    File(&'static str, Vec<u8>),
    Forwarder,
}

pub struct Prefix {
    cache: Cache,
    entry: String,
    target: Target,
    options: Options,
    headers: Headers,
    library: Library,
    has_framework: bool,
}

impl Prefix {
    pub fn plan(cache: Cache, target: &Target, options: &Options, found: &Found) -> Result<Self> {
        let lacks_bindings = |folder: &&PathBuf| {
            options.opencl_headers
                && options.opencl.opencl_sdk.is_none()
                && !folder.join(includes::BINDINGS[0]).exists()
                && options.sources.as_deref().is_some_and(includes::wants_bindings)
        };
        let headers = match found.headers.value.as_ref().filter(|it| !lacks_bindings(it)) {
            Some(folder) => Headers::Found(read_headers(folder)?),
            None if options.opencl_headers => {
                Headers::Provisioned(conda::Environment::new(KHRONOS_ENTRY, &KHRONOS_PACKAGES)?)
            }
            None => Headers::Absent,
        };
        let is_forwarded = options.forwarder == Some(true);
        let library = if is_forwarded { Library::Forwarder } else { linked(target, found)? };
        let has_framework =
            target.family == Family::Macos && (is_forwarded || !found.has_framework);
        let mut identity = format!("{LAYOUT} {has_framework} {:?}", macos::OPENCL_HEADERS);
        match &headers {
            Headers::Absent => {}
            Headers::Found(files) => identity.extend(files.values().map(cache::key)),
            Headers::Provisioned(_) => identity += KHRONOS_ENTRY,
        }
        match &library {
            Library::Absent => {}
            Library::Imports => identity += &definition(),
            Library::File(_, bytes) => identity += &cache::key(bytes),
            Library::Forwarder => {
                identity += &clforge_forwarder::source(System::Linux);
                identity += &format!("{:?}", options.minimums()?);
            }
        }
        let entry = format!("{FOLDER}/{target}-{}", cache::key(identity));
        let (target, options) = (target.clone(), options.clone());
        Ok(Self { cache, entry, target, options, headers, library, has_framework })
    }

    pub fn opencl(&self, found: &Found) -> OpenCl {
        let forwarder = matches!(self.library, Library::Forwarder);
        let root = self.cache.path(&self.entry);
        OpenCl {
            include_dir: (!matches!(self.headers, Headers::Absent)).then(|| root.join("include")),
            library: self.library_name().map(|name| root.join("lib").join(name)),
            framework_dir: self.has_framework.then(|| root.join(FRAMEWORKS)),
            runpath: found.runpath.clone(),
            forwarder,
            loader: !forwarder && found.library.value.is_some(),
        }
    }

    /// The searches, with what takes the place of anything that they did not find.
    pub fn explain(&self, found: &Found) -> Vec<Fact<String>> {
        let (mut headers, mut library) = (found.headers.displayed(), found.library.displayed());
        if matches!(self.headers, Headers::Provisioned(_)) {
            headers = headers.found("Khronos's".to_owned(), "conda-forge");
        }
        if matches!(self.library, Library::Forwarder) {
            library = library.found("the forwarding library".to_owned(), "--forwarder");
        } else if library.value.is_none() && found.has_framework {
            library = library.found("OpenCL.framework".to_owned(), "the macOS SDK");
        } else if library.value.is_none() && matches!(self.library, Library::File(..)) {
            library = library.found("an OpenCL 3.0 link stub, never shipped".to_owned(), "clforge");
        } else if matches!(self.library, Library::Imports) {
            library = library.found("an import library for OpenCL.dll".to_owned(), "clforge");
        }
        let rocm = found.rocm.iter().map(|fact| fact.described(ToString::to_string));
        rocm.chain([headers, library]).collect()
    }

    pub fn download(&self) -> Option<(String, Option<String>)> {
        let Headers::Provisioned(khronos) = &self.headers else { return None };
        (!khronos.is_installed() && self.cache.get(&self.entry).is_none())
            .then(|| ("Khronos's OpenCL headers".to_owned(), Some(khronos.command())))
    }

    pub fn fill(&self, plan: &Plan) -> Result<()> {
        let fill = |root: &Path| {
            self.files(root, plan)?.into_iter().try_for_each(|(name, bytes)| {
                let path = root.join(name);
                fs::create_dir_all(path.parent().unwrap_or(root))?;
                fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))
            })
        };
        self.cache.get_or_fill(&self.entry, fill).map(drop)
    }

    fn library_name(&self) -> Option<&'static str> {
        match self.library {
            Library::Absent => None,
            Library::Imports => Some("OpenCL.lib"),
            Library::File(name, _) => Some(name),
            Library::Forwarder => Some("libOpenCL.a"),
        }
    }

    fn files(&self, root: &Path, plan: &Plan) -> Result<Files> {
        let mut headers = match &self.headers {
            Headers::Absent => Files::new(),
            Headers::Found(files) => files.clone(),
            Headers::Provisioned(khronos) => {
                khronos
                    .install()
                    .context("cannot get the OpenCL headers: --opencl-sdk can name a copy")?;
                read_headers(&khronos.root().join("include/CL"))?
            }
        };
        let library = match &self.library {
            Library::Absent => Vec::new(),
            Library::Imports => mingw::import_library(plan, &definition())?,
            Library::File(_, bytes) => bytes.clone(),
            Library::Forwarder => fs::read(super::forwarder::get(&self.target, &self.options)?)?,
        };
        let framework = format!("{FRAMEWORKS}/OpenCL.framework");
        let mut files: Files =
            headers.iter().map(|(name, it)| (format!("include/CL/{name}"), it.clone())).collect();
        if self.target.family == Family::Macos {
            // Apple's own have no such file.
            if headers.contains_key("cl_version.h") {
                headers.retain(|name, _| name.ends_with(".hpp"));
                headers
                    .extend(macos::OPENCL_HEADERS.map(|(name, text)| (name.into(), text.into())));
            }
            // CMake's finder reads the version from `Headers/cl.h`, as a framework has it.
            let folders = ["include/OpenCL", "include/Headers"].map(str::to_owned).into_iter();
            for folder in folders.chain(self.has_framework.then(|| format!("{framework}/Headers")))
            {
                files.extend(
                    headers.iter().map(|(name, it)| (format!("{folder}/{name}"), it.clone())),
                );
            }
        }
        if let Some(name) = self.library_name() {
            if self.has_framework {
                let extension = if name.ends_with(".tbd") { ".tbd" } else { "" };
                files.insert(format!("{framework}/OpenCL{extension}"), library.clone());
            }
            let path = Path::new("lib").join(name);
            files.insert(unpackable(&self.target, &path).display().to_string(), library.clone());
            files.insert(path.display().to_string(), library);
            let package = self.package_file(root);
            let bare = package.replace("-I${includedir}", "").replace("-L${libdir}", "");
            files.insert(format!("{PKG_CONFIG_WITHOUT_PATHS}/OpenCL.pc"), bare.into());
            files.insert(format!("{PKG_CONFIG}/OpenCL.pc"), package.into());
        }
        Ok(files)
    }

    fn package_file(&self, root: &Path) -> String {
        let is_special = |letter: char| !letter.is_alphanumeric() && !"/._-:".contains(letter);
        let escape = |it: char| if is_special(it) { format!("\\{it}") } else { it.to_string() };
        let root = root.display().to_string().replace(std::path::MAIN_SEPARATOR, "/");
        let root: String = root.chars().map(escape).collect();
        let opens = matches!(self.library, Library::Forwarder)
            && matches!(self.target.family, Family::Android | Family::Linux);
        format!(
            "prefix={root}\nincludedir=${{prefix}}/include\nlibdir=${{prefix}}/lib\n\n\
             Name: OpenCL\nDescription: OpenCL for {}\nVersion: 3.0\n\
             Cflags: -I${{includedir}}\nLibs: -L${{libdir}} -lOpenCL{}\n",
            self.target,
            if opens { " -ldl" } else { "" }
        )
    }
}

/// A second name for `library`, since Gradle packs every `.so` file that CMake links by path.
pub fn unpackable(target: &Target, library: &Path) -> PathBuf {
    match target.abi.is_some() && library.ends_with("libOpenCL.so") {
        true => library.with_extension("stub"),
        false => library.to_owned(),
    }
}

/// The loader that was found, or else a stub.
fn linked(target: &Target, found: &Found) -> Result<Library> {
    if let Some(file) = &found.library.value {
        let name = match file.extension().and_then(|extension| extension.to_str()) {
            Some("a") => "libOpenCL.a",
            Some("dylib") => "libOpenCL.dylib",

            _ => "libOpenCL.so",
        };
        return Ok(Library::File(name, fs::read(file)?));
    }
    let functions: Vec<_> = FUNCTIONS.iter().map(|function| function.name).collect();
    Ok(match target.family {
        Family::Windows => Library::Imports,
        Family::Macos => {
            Library::File("libOpenCL.tbd", macos::opencl_stub(target.arch, &functions).into())
        }
        Family::Android | Family::Linux => clforge_targets::opencl_stub(target, &functions)
            .map_or(Library::Absent, |stub| Library::File("libOpenCL.so", stub)),
    })
}

fn definition() -> String {
    let names: String = FUNCTIONS.iter().flat_map(|function| [function.name, "\n"]).collect();
    format!("LIBRARY OpenCL.dll\nEXPORTS\n{names}")
}

fn read_headers(folder: &Path) -> Result<Files> {
    let read = || -> std::io::Result<Files> {
        let mut files = Files::new();
        for child in fs::read_dir(folder)? {
            let child = child?;
            if child.path().is_file() {
                files.insert(child.file_name().display().to_string(), fs::read(child.path())?);
            }
        }
        Ok(files)
    };
    read().with_context(|| format!("cannot read the OpenCL headers in {}", folder.display()))
}
