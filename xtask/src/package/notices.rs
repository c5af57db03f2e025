//! The licences of everything that is compiled into a distribution.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, ensure};

use crate::builder::Component;
use crate::project::licences::is_licence;
use crate::support::paths::Real;
use crate::support::progress;

pub const FILE: &str = "THIRD-PARTY-NOTICES.txt";

/// What the compiler and the linker add.
const RUNTIME: &str = "\
LLVM's runtime (compiler-rt, and libunwind and libc++ where a target needs them): \
Apache-2.0 WITH LLVM-exception, <https://llvm.org/LICENSE.txt>
zlib, where C or C++ for another machine uses it: Zlib, <https://zlib.net/zlib_license.html>
MinGW-w64's runtime, for Windows: ZPL-2.1, BSD, MIT and others, \
<https://github.com/mingw-w64/mingw-w64/tree/master/COPYING.MinGW-w64-runtime>
Inline functions of bionic's headers, in C or C++ for Android: BSD and Apache-2.0, \
<https://android.googlesource.com/platform/bionic/+/main/libc/NOTICE>
";

/// Lists the `components` of others, and then gives each distinct licence text once.
pub fn notices<'a>(
    distribution: &str,
    components: impl Iterator<Item = &'a Component>,
) -> Result<String> {
    let mut list = format!("{distribution} contains this software.\n\n{RUNTIME}");
    let mut texts: Vec<(String, Vec<String>)> = Vec::new();
    for Component { about, licences, .. } in components.filter(|it| !it.is_own) {
        let name = [&about.name, &about.version]
            .into_iter()
            .flatten()
            .cloned()
            .collect::<Vec<_>>()
            .join(" ");
        if about.license.is_none() && licences.is_empty() {
            progress::warning(format_args!("{name} states no licence"));
            writeln!(list, "{name}: states no licence")?;
            continue;
        }
        let terms = about.license.as_deref().unwrap_or("its own terms, below");
        let source = about.repository.as_ref().map(|url| format!(", <{url}>"));
        writeln!(list, "{name}: {terms}{}", source.unwrap_or_default())?;
        for file in licences {
            let real = file.real().unwrap_or_else(|_| file.clone());
            ensure!(
                !file.is_symlink() || is_licence(&real, false),
                "{} is a link to {}, which is no licence: put the text in its place",
                file.display(),
                real.display()
            );
            let bytes =
                fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").trim_end().to_owned();
            match texts.iter_mut().find(|(known, _)| *known == text) {
                Some((_, users)) => users.push(name.clone()),
                None => texts.push((text, vec![name.clone()])),
            }
        }
    }
    for (text, users) in texts {
        write!(list, "\n{0:=<78}\n{1}\n{0:=<78}\n\n{text}\n", "", users.join(", "))?;
    }
    Ok(list)
}
