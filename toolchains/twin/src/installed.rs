//! The drivers that a twin could wrap.

use std::fs;
use std::path::Path;

/// The libraries that `vendors` names. As in `OCL_ICD_VENDORS`, it is a folder of `.icd` files,
/// one such file, or a library. `None` is the system's folder.
pub fn installed_drivers(vendors: Option<&Path>) -> Vec<String> {
    let vendors = vendors.unwrap_or(Path::new("/etc/OpenCL/vendors"));
    let is_icd = |path: &Path| path.extension().is_some_and(|extension| extension == "icd");
    let mut files = match fs::read_dir(vendors) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) if is_icd(vendors) => vec![vendors.to_owned()],
        Err(_) if vendors.is_file() || vendors.is_relative() => {
            return vec![vendors.to_string_lossy().into_owned()];
        }
        Err(_) => Vec::new(),
    };
    files.sort();
    let library = |file: &Path| {
        let text = fs::read_to_string(file).ok()?;
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        lines.find(|line| !line.is_empty()).map(str::to_owned)
    };
    files.iter().filter(|file| is_icd(file)).filter_map(|file| library(file)).collect()
}

#[cfg(test)]
mod tests {
    use clforge_testkit::write;

    use super::*;

    #[test]
    fn a_folder_a_file_and_a_library_all_name_drivers() {
        let folder = tempfile::tempdir().unwrap();
        let file = write(folder.path().join("b.icd"), "\u{feff}libb.so \r\n\r\n");
        write(folder.path().join("a.icd"), "/opt/a b/liba.so");
        write(folder.path().join("empty.icd"), "");
        write(folder.path().join("c.icd.bak"), "libc.so");
        assert_eq!(installed_drivers(Some(folder.path())), ["/opt/a b/liba.so", "libb.so"]);
        assert_eq!(installed_drivers(Some(&file)), ["libb.so"]);
        assert_eq!(installed_drivers(Some("libpocl.so.2".as_ref())), ["libpocl.so.2"]);
        assert!(installed_drivers(Some(&folder.path().join("absent"))).is_empty());
    }
}
