//! What to do about a call of the compiler that failed, told from its own words.

use crate::{Plan, android};

impl Plan {
    /// One note for each cause that `complaints`, the compiler's standard error, shows.
    pub fn explain(&self, complaints: &str) -> Vec<String> {
        let mut notes = Vec::new();
        for note in complaints.lines().filter_map(|line| self.cause(line)) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        notes
    }

    fn cause(&self, line: &str) -> Option<String> {
        let after = |starts: &[&str]| {
            let rest = starts.iter().find_map(|start| Some(line.split_once(start)?.1))?;
            Some(rest.split('\'').next().unwrap_or(rest).trim())
        };
        let limits = self.limits().map(str::to_owned);
        if let Some(symbol) = after(&["undefined symbol: ", "undefined reference to `"]) {
            return self.missing_symbol(symbol);
        }
        if after(&["framework not found", "declare main() as extern"]).is_some() {
            return limits;
        }
        let libraries = ["find library -l", "library not found for -l", "system library '"];
        if let Some(name) = after(&libraries) {
            let is_ndks = self.api_level.is_some() && android::NDK_LIBRARIES.contains(&name);
            return limits.filter(|_| is_ndks).or(Some(format!(
                "there is no lib{name} for {}, and this machine's own would not run there: \
                 build it for that target, and name its folder with -L",
                self.target
            )));
        }
        let header = after(&["fatal error: '"]).filter(|_| line.contains("file not found"))?;
        match header.starts_with("CL/") || header.starts_with("OpenCL/") {
            true => Some(format!(
                "{header} is one of OpenCL's headers: set `opencl-headers = true` in clforge's \
                 settings, or name a copy with --opencl-sdk"
            )),
            // Of Apple's headers, only those of frameworks and of C++ are missing.
            false if self.macos.is_some() && !header.contains('/') && header.contains('.') => None,
            false => limits,
        }
    }

    fn missing_symbol(&self, symbol: &str) -> Option<String> {
        let name = if self.macos.is_some() { symbol.trim_start_matches('_') } else { symbol };
        if name.strip_prefix("cl").is_some_and(|rest| rest.starts_with(char::is_uppercase)) {
            return Some(
                "a function of OpenCL is missing: link -lOpenCL, or for an extension's function \
                 ask clGetExtensionFunctionAddressForPlatform"
                    .to_owned(),
            );
        }
        if let Some(level) = self.api_level
            && let Some(known) = android::symbols(self.target.arch).find(|it| it.name == name)
        {
            let (since, library) = (known.since, &known.library["lib".len()..]);
            return Some(match since > level {
                true => format!(
                    "{name} came to Android with API level {since}: give --platform {since}, \
                     or look it up with dlsym"
                ),
                false => format!("{name} is in lib{library}: link -l{library}"),
            });
        }
        let is_cxx = ["std::", "operator ", "vtable for __cxx", "cxa_", "__cxa_", "__gxx_", "gxx_"];
        is_cxx.iter().any(|start| name.starts_with(start)).then(|| {
            let usual = "the C++ runtime is not linked: link with the C++ compiler";
            self.limits().unwrap_or(usual).to_owned()
        })
    }
}
