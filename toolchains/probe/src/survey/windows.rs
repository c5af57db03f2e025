//! What Windows's registry says of the display adapters and their drivers, where Khronos's loader
//! reads it.

use std::env;
use std::path::{Path, PathBuf};

use object::{Architecture, Object};
use winreg::RegKey;
use winreg::enums::HKEY_LOCAL_MACHINE;
use winreg::types::FromRegValue;

use super::{read_bytes, strings_with, text};
use crate::report::{Adapter, Binary, Driver, Entry, Flaw, Loader, Program, VENDORS_KEY, Windows};

const CLASSES: &str = r"SYSTEM\CurrentControlSet\Control\Class";
const DISPLAY: &str = "{4d36e968-e325-11ce-bfc1-08002be10318}";
/// Some drivers install their OpenCL as a device of this class, below the adapter.
const COMPONENT: &str = "{5c4c3332-344d-483c-8739-259e934c9cc8}";
const DRIVER_NAME: &str =
    if cfg!(target_pointer_width = "64") { "OpenCLDriverName" } else { "OpenCLDriverNameWow" };
const LARGEST_FILE: u64 = 1 << 30;

fn open(path: &str) -> Option<RegKey> {
    RegKey::predef(HKEY_LOCAL_MACHINE).open_subkey(path).ok()
}

/// Such as `Windows, build 26100`. The product's name there says 10 on Windows 11 too.
pub fn name() -> Option<String> {
    let key = open(r"SOFTWARE\Microsoft\Windows NT\CurrentVersion")?;
    Some(format!("Windows, build {}", key.get_value::<String, _>("CurrentBuildNumber").ok()?))
}

pub fn survey() -> (Windows, Vec<Driver>) {
    let mut drivers = Vec::new();
    let listed = env::var_os("OCL_ICD_FILENAMES").unwrap_or_default();
    for library in env::split_paths(&listed) {
        add(&mut drivers, text(&library), "OCL_ICD_FILENAMES".to_owned(), None);
    }
    for (path, key) in devices(DISPLAY).into_iter().chain(devices(COMPONENT)) {
        // Of a list, the loader takes the first.
        let named = key.get_value::<String, _>(DRIVER_NAME).unwrap_or_default();
        let library = named.lines().next().unwrap_or_default().to_owned();
        add(&mut drivers, library, format!(r"HKLM\{path}"), None);
    }
    let vendors = open(VENDORS_KEY.trim_start_matches(r"HKLM\"));
    for (library, value) in vendors.iter().flat_map(RegKey::enum_values).flatten() {
        let flaw = (u32::from_reg_value(&value).ok() != Some(0)).then_some(Flaw::Disabled);
        add(&mut drivers, library, VENDORS_KEY.to_owned(), flaw);
    }
    let adapter = |(path, key): (String, RegKey)| {
        let value = |name: &str| key.get_value::<String, _>(name).ok();
        Some(Adapter {
            key: format!(r"HKLM\{path}"),
            name: value("DriverDesc")?,
            provider: value("ProviderName"),
            driver_version: value("DriverVersion"),
            hardware_id: value("MatchingDeviceId"),
        })
    };
    let adapters = devices(DISPLAY).into_iter().filter_map(adapter).collect();
    (Windows { adapters, wine: open(r"SOFTWARE\Wine").is_some() }, drivers)
}

/// The key of each device of `class` that has ever had a driver, with its path.
fn devices(class: &str) -> Vec<(String, RegKey)> {
    let Some(all) = open(&format!(r"{CLASSES}\{class}")) else { return Vec::new() };
    let device =
        |name: String| Some((format!(r"{CLASSES}\{class}\{name}"), all.open_subkey(name).ok()?));
    all.enum_keys().flatten().filter_map(device).collect()
}

fn add(drivers: &mut Vec<Driver>, library: String, source: String, flaw: Option<Flaw>) {
    let entry = Entry { source, flaws: Vec::from_iter(flaw) };
    if let Some(known) = drivers.iter_mut().find(|it| it.library.eq_ignore_ascii_case(&library)) {
        known.entries.push(entry);
    } else if !library.is_empty() {
        let file = find(&library);
        let binary = file.as_deref().and_then(|it| describe(&read_bytes(it, LARGEST_FILE)?));
        let path = file.as_deref().map(text);
        drivers.push(Driver { library, path, binary, entries: vec![entry], ..Driver::default() });
    }
}

/// A bare name is looked for in System32, and then on `PATH`.
fn find(library: &str) -> Option<PathBuf> {
    let system = env::var_os("SystemRoot").map(|root| Path::new(&root).join("System32"));
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = system.into_iter().chain(env::split_paths(&path));
    folders.map(|folder| folder.join(library)).find(|file| file.is_file())
}

fn describe(bytes: &[u8]) -> Option<Binary> {
    let (arch, bits) = match object::File::parse(bytes).ok()?.architecture() {
        Architecture::X86_64 => ("x86_64", 64),
        Architecture::Aarch64 => ("aarch64", 64),
        Architecture::I386 => ("x86", 32),
        _ => return None,
    };
    Some(Binary { arch: arch.to_owned(), bits, libc: None })
}

/// Adds which loader `program` gets: one that lies beside it comes before the system's.
pub fn program(program: &mut Program) {
    const LOADER: &str = "OpenCL.dll";
    let file = Path::new(&program.path);
    let bytes = read_bytes(file, LARGEST_FILE).unwrap_or_default();
    program.binary = describe(&bytes);
    if !strings_with(&bytes.to_ascii_lowercase(), &LOADER.to_lowercase()).is_empty() {
        program.opens.push(LOADER.to_owned());
        let own = Some(file.with_file_name(LOADER)).filter(|it| it.is_file());
        let path = own.as_deref().map_or(LOADER.to_owned(), text);
        program.loader = Some(Loader { path, ..Loader::default() });
    }
}
