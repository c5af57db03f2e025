//! A plan as one CMake file, which serves as the toolchain file or beside another one.

use std::path::Path;

use clforge_targets::{Arch, Family, Plan, Route};

use super::{heading, processor, slashed};
use crate::toolchain::{Prepared, Tools, opencl};

/// Sets `clforge_is_toolchain`. `try_compile` reads the file again without naming it.
const ROLE: &str = r#"get_filename_component(clforge_this "${CMAKE_CURRENT_LIST_FILE}" REALPATH)
get_filename_component(clforge_named "${CMAKE_TOOLCHAIN_FILE}" REALPATH BASE_DIR "${CMAKE_BINARY_DIR}")
get_filename_component(clforge_in_source "${CMAKE_TOOLCHAIN_FILE}" REALPATH BASE_DIR "${CMAKE_SOURCE_DIR}")
if(clforge_named STREQUAL clforge_this OR clforge_in_source STREQUAL clforge_this
    OR NOT (CMAKE_TOOLCHAIN_FILE OR CMAKE_SYSTEM_NAME OR CMAKE_C_COMPILER))
  set(clforge_is_toolchain TRUE)
else()
  set(clforge_is_toolchain FALSE)
endif()"#;

const REFUSE_VISUAL_STUDIO: &str = r#"if(CMAKE_GENERATOR MATCHES "^Visual Studio")
  message(FATAL_ERROR "Visual Studio's generators ignore clforge's compilers: configure anew with -G Ninja")
endif()"#;

/// CMake keeps the compilers that it first saw, which would keep an earlier plan in force.
const FOLLOW_PLAN: &str = r#"if(CLFORGE_COMPILER AND NOT CLFORGE_COMPILER STREQUAL CMAKE_C_COMPILER)
  foreach(clforge_language C CXX ASM RC)
    file(REMOVE "${CMAKE_BINARY_DIR}/CMakeFiles/${CMAKE_VERSION}/CMake${clforge_language}Compiler.cmake")
    unset(CMAKE_${clforge_language}_COMPILER CACHE)
  endforeach()
endif()
set(CLFORGE_COMPILER "${CMAKE_C_COMPILER}" CACHE INTERNAL "")"#;

/// Nothing of the host's is found but its programs, and what the user names. Roots are searched in
/// their order. That of `<Package>_ROOT` counts while `find_package` is at that package.
const CONFINE_SEARCHES: &str = r#"function(clforge_search_first)
  foreach(folder IN LISTS ARGN)
    get_filename_component(folder "${folder}" ABSOLUTE)
    if(NOT folder MATCHES "^/+(usr)?/*$")
      list(APPEND roots "${folder}")
    endif()
  endforeach()
  list(APPEND roots ${CMAKE_FIND_ROOT_PATH})
  list(REMOVE_DUPLICATES roots)
  set(CMAKE_FIND_ROOT_PATH "${roots}" PARENT_SCOPE)
endfunction()
function(clforge_search_package_root variable access package)
  if(NOT access MATCHES "^(MODIFIED|REMOVED)")
    return()
  endif()
  list(REMOVE_ITEM CMAKE_FIND_ROOT_PATH "" ${clforge_package_roots})
  clforge_search_first(${CMAKE_PREFIX_PATH})
  set(lasting "${CMAKE_FIND_ROOT_PATH}")
  if(access STREQUAL "MODIFIED_ACCESS" AND package)
    string(TOUPPER "${package}" upper)
    file(TO_CMAKE_PATH "$ENV{${package}_ROOT}" named)
    file(TO_CMAKE_PATH "$ENV{${upper}_ROOT}" named_upper)
    clforge_search_first(${${package}_ROOT} ${${upper}_ROOT} ${named} ${named_upper})
  endif()
  set(added "${CMAKE_FIND_ROOT_PATH}")
  list(REMOVE_ITEM added "" ${lasting})
  set(clforge_package_roots "${added}" PARENT_SCOPE)
  set(CMAKE_FIND_ROOT_PATH "${CMAKE_FIND_ROOT_PATH}" PARENT_SCOPE)
endfunction()
variable_watch(CMAKE_FIND_PACKAGE_NAME clforge_search_package_root)
file(TO_CMAKE_PATH "$ENV{CMAKE_PREFIX_PATH}" clforge_prefixes)
clforge_search_first(${CMAKE_PREFIX_PATH} ${clforge_prefixes})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(clforge_kind LIBRARY INCLUDE PACKAGE)
  if(NOT DEFINED CMAKE_FIND_ROOT_PATH_MODE_${clforge_kind})
    set(CMAKE_FIND_ROOT_PATH_MODE_${clforge_kind} ONLY)
  endif()
endforeach()"#;

/// The NDK's way to choose between the static and the shared C++ library.
const ANDROID_STL: &str = r#"if(ANDROID_STL MATCHES "^c\\+\\+_(shared|static)$")
  set(CMAKE_CXX_STANDARD_LIBRARIES_INIT "-l${ANDROID_STL}")
endif()"#;

/// Files are linked as they will be installed, so no host needs Apple's tool to change them.
const WITHOUT_APPLES_TOOLS: &str = r#"if(NOT CMAKE_HOST_APPLE)
  set(CMAKE_INSTALL_NAME_TOOL llvm-install-name-tool CACHE FILEPATH "")
  # CMake asks the host for its version of macOS, and takes no answer for one without @rpath.
  function(clforge_know_macos variable access)
    if(access STREQUAL "READ_ACCESS")
      set(${variable} 11.0 PARENT_SCOPE)
    endif()
  endfunction()
  variable_watch(_CURRENT_OSX_VERSION clforge_know_macos)
  set(CMAKE_BUILD_WITH_INSTALL_RPATH TRUE)
  set(CMAKE_BUILD_WITH_INSTALL_NAME_DIR TRUE)
endif()"#;

pub fn toolchain(plan: &Plan, tools: &Tools) -> String {
    file(&[(plan, tools)])
}

/// One file for several Android ABIs, which Gradle builds with one list of arguments.
pub fn by_abi(prepared: &[Prepared]) -> String {
    file(&prepared.iter().map(|one| (&one.plan, &one.tools)).collect::<Vec<_>>())
}

fn file(plans: &[(&Plan, &Tools)]) -> String {
    let mut script = Script::default();
    plans.iter().for_each(|(plan, _)| script.add(format!("# {}", heading(plan))));
    script.add("# As the toolchain file:  cmake --toolchain FILE");
    script.add("# Beside another one:     cmake -DCMAKE_PROJECT_INCLUDE=FILE\n");
    script.add(ROLE);
    let abis: Vec<_> = plans.iter().filter_map(|(plan, _)| plan.target.abi.as_deref()).collect();
    let Some(first) = abis.first() else {
        plans.iter().for_each(|(plan, tools)| script.target(plan, tools));
        return script.text;
    };
    script.add("list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ANDROID_ABI)");
    // A toolchain file sets either variable, or both. With neither, the first ABI is meant.
    for (abi, (plan, tools)) in abis.iter().zip(plans) {
        let is = format!("\"${{ANDROID_ABI}}${{CMAKE_ANDROID_ARCH_ABI}}\" MATCHES \"^({abi})");
        let start =
            if abi == first { format!("if({is}*$\")") } else { format!("elseif({is}+$\")") };
        script.block(start, |script| script.target(plan, tools));
    }
    script.block("else()", |script| {
        script.add(format!(
            "message(FATAL_ERROR \"${{clforge_this}} has OpenCL for {}, not for ${{ANDROID_ABI}}: \
             give `clforge env` that --target too, or leave the ABI out with abiFilters\")",
            abis.join(" and ")
        ));
    });
    script.add("endif()");
    script.text
}

#[derive(Default)]
struct Script {
    text: String,
    depth: usize,
}

impl Script {
    fn add(&mut self, lines: impl AsRef<str>) {
        for line in lines.as_ref().split('\n') {
            self.text += format!("{:1$}{line}", "", 2 * self.depth).trim_end();
            self.text.push('\n');
        }
    }

    fn block(&mut self, start: impl AsRef<str>, body: impl FnOnce(&mut Self)) {
        self.add(start);
        self.depth += 1;
        body(self);
        self.depth -= 1;
    }

    fn set(&mut self, name: &str, value: impl AsRef<str>) {
        self.add(format!("set({name} {})", quote(value.as_ref())));
    }

    fn cache(&mut self, name: &str, path: &Path) {
        self.add(format!("set({name} {} CACHE PATH \"\" FORCE)", quote(&slashed(path))));
    }

    fn append(&mut self, list: &str, path: &Path) {
        self.add(format!("list(APPEND {list} {})", quote(&slashed(path))));
    }

    fn target(&mut self, plan: &Plan, tools: &Tools) {
        self.opencl(plan);
        self.block("if(clforge_is_toolchain)", |script| script.compilers(plan, tools));
        self.add("endif()");
    }

    /// The results of CMake's own finder, and of the finders that projects carry.
    fn opencl(&mut self, plan: &Plan) {
        if let Some(folder) = &plan.opencl.include_dir {
            for name in ["OpenCL_INCLUDE_DIR", "OPENCL_INCLUDE_DIR", "OPENCL_INCLUDE_DIRS"] {
                self.cache(name, folder);
            }
        }
        if let Some(file) = &plan.opencl.library {
            for name in ["OpenCL_LIBRARY", "OPENCL_LIBRARY", "OPENCL_LIBRARIES"] {
                self.cache(name, &opencl::unpackable(&plan.target, file));
            }
        }
        if let Some(root) = opencl::root(&plan.opencl) {
            self.cache("OPENCL_ROOT", root);
            self.append("CMAKE_PREFIX_PATH", root);
            self.append("CMAKE_FIND_ROOT_PATH", root);
        }
    }

    fn compilers(&mut self, plan: &Plan, tools: &Tools) {
        self.add(REFUSE_VISUAL_STUDIO);
        self.set("CMAKE_C_COMPILER", slashed(&tools.cc));
        self.set("CMAKE_CXX_COMPILER", slashed(&tools.cxx));
        self.set("CMAKE_ASM_COMPILER", slashed(&tools.cc));
        self.cache("CMAKE_AR", &tools.ar);
        self.cache("CMAKE_RANLIB", &tools.ranlib);
        self.add(FOLLOW_PLAN);
        if let Some(folder) = plan.opencl.library.as_deref().and_then(Path::parent) {
            // Keeps the cache's folder out of every RUNPATH.
            self.append("CMAKE_PLATFORM_IMPLICIT_LINK_DIRECTORIES", folder);
        }
        if plan.opencl.forwarder && plan.target.family == Family::Linux {
            self.set("CMAKE_C_STANDARD_LIBRARIES_INIT", "-ldl");
            self.set("CMAKE_CXX_STANDARD_LIBRARIES_INIT", "-ldl");
        }
        // After the places that the user names.
        for prefix in &plan.prefixes {
            self.append("CMAKE_SYSTEM_PREFIX_PATH", prefix);
            self.append("CMAKE_FIND_ROOT_PATH", prefix);
            self.append("CMAKE_PLATFORM_IMPLICIT_LINK_DIRECTORIES", &prefix.join("lib"));
        }
        if plan.route == Route::Mingw {
            // zig's stands in for rc.exe. The cmake crate names another, and CMake would drop its
            // cache, this file's name included, if the two differed.
            self.cache("CMAKE_RC_COMPILER", plan.cc[0].as_ref());
            let rule = "<CMAKE_RC_COMPILER> rc /:auto-includes gnu <DEFINES> <INCLUDES> /fo <OBJECT> -- <SOURCE>";
            self.set("CMAKE_RC_COMPILE_OBJECT", rule);
        }
        if plan.target.is_host() {
            return;
        }
        match plan.target.family {
            Family::Android => self.android(plan),
            Family::Macos => self.macos(plan),
            Family::Linux => self.linux(plan),
            Family::Windows => {
                self.set("CMAKE_SYSTEM_NAME", "Windows");
                self.set("CMAKE_SYSTEM_VERSION", "10.0");
                self.set("CMAKE_SYSTEM_PROCESSOR", "AMD64");
            }
        }
        plan.sysroot.iter().for_each(|sysroot| self.append("CMAKE_FIND_ROOT_PATH", sysroot));
        self.add(CONFINE_SEARCHES);
        self.block("if(NOT DEFINED ENV{PKG_CONFIG_LIBDIR})", |script| {
            script.set(
                "ENV{PKG_CONFIG_LIBDIR}",
                slashed(opencl::pkg_config_path(plan, None).as_ref()),
            );
        });
        self.add("endif()");
    }

    fn android(&mut self, plan: &Plan) {
        let (target, level) = (&plan.target, plan.api_level.unwrap_or_default());
        self.set("CMAKE_SYSTEM_NAME", "Android");
        // This version tells CMake not to look for an NDK of its own.
        self.set("CMAKE_SYSTEM_VERSION", "1");
        let is_32_bit = target.arch == Arch::Arm;
        self.set(
            "CMAKE_SYSTEM_PROCESSOR",
            if is_32_bit { "armv7-a" } else { processor(target.arch) },
        );
        self.set("ANDROID_ABI", target.abi.as_deref().unwrap_or_default());
        self.set("ANDROID_PLATFORM", format!("android-{level}"));
        self.set("ANDROID_PLATFORM_LEVEL", level.to_string());
        self.set("CMAKE_POSITION_INDEPENDENT_CODE", "TRUE");
        self.set("ANDROID", "TRUE");
        self.add(ANDROID_STL);
        if let (Route::Ndk, Some(folder)) = (plan.route, &target.library_folder) {
            self.set("CMAKE_LIBRARY_ARCHITECTURE", folder);
            // Searched before the folder above it, which holds static libdl, libm and libz.
            self.append("CMAKE_LIBRARY_PATH", format!("/usr/lib/{folder}/{level}").as_ref());
        }
    }

    fn macos(&mut self, plan: &Plan) {
        self.set("CMAKE_SYSTEM_NAME", "Darwin");
        // The kernel of macOS 11. CMake only asks whether it is recent enough for @rpath.
        self.set("CMAKE_SYSTEM_VERSION", "20.0.0");
        self.set("CMAKE_SYSTEM_PROCESSOR", plan.target.arch.name());
        self.set("CMAKE_OSX_ARCHITECTURES", plan.target.arch.name());
        self.set("CMAKE_OSX_DEPLOYMENT_TARGET", plan.macos.map(String::from).unwrap_or_default());
        self.set("CMAKE_MACOSX_RPATH", "TRUE");
        plan.sysroot.iter().for_each(|sdk| self.cache("CMAKE_OSX_SYSROOT", sdk));
        self.add(WITHOUT_APPLES_TOOLS);
    }

    fn linux(&mut self, plan: &Plan) {
        self.set("CMAKE_SYSTEM_NAME", "Linux");
        self.set("CMAKE_SYSTEM_PROCESSOR", processor(plan.target.arch));
        self.set("CMAKE_BUILD_RPATH_USE_ORIGIN", "TRUE");
    }
}

/// `text` as one argument in which CMake expands nothing.
pub(super) fn quote(text: &str) -> String {
    let escape = |letter| match letter {
        '\\' | '"' | '$' | '@' | ';' => format!("\\{letter}"),
        '\n' => "\\n".to_owned(),
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_path_expands_nothing() {
        assert_eq!(quote(r#"/a b/${HOME}/"x"\;@y@"#), r#""/a b/\${HOME}/\"x\"\\\;\@y\@""#);
    }
}
