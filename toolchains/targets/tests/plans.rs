//! What each route makes of the calls that rustc, the cc crate and CMake make.

use clforge_targets::{
    Compiler, MinimumOs, OpenCl, Plan, Target, Tool, Toolchain, Version, Zig, cxx,
};

fn clang() -> Compiler {
    Compiler::Clang { program: "clang".into(), ar: "ar".into() }
}

fn zig() -> Zig {
    Zig { program: "zig".into(), library: "/z".into() }
}

fn android_stubs() -> Toolchain {
    Toolchain::AndroidStubs { zig: zig(), sysroot: "/root".into(), lld: "/lld".into() }
}

fn plan(target: &str, toolchain: Toolchain) -> Plan {
    let minimums =
        MinimumOs { api_level: 24, glibc: Version::new(2, 17), macos: Version::new(10, 15) };
    let opencl = OpenCl { library: Some("/cl/libOpenCL.so".into()), ..OpenCl::default() };
    Plan::new(Target::find(target).unwrap(), minimums, &toolchain, opencl)
}

fn call(plan: &Plan, tool: Tool, given: &str) -> String {
    let given: Vec<_> = given.split(' ').map(str::to_owned).collect();
    let (program, arguments) = plan.invoke(tool, &given);
    [program, &arguments].concat().join(" ").replace('\\', "/")
}

#[test]
fn each_call_gets_what_its_route_needs_and_no_more() {
    let ndk = |target| plan(target, Toolchain::Ndk { prebuilt: "/ndk".into(), builtins: None });
    let stubs = plan("android-arm64", android_stubs());
    let zig = plan("linux-arm64", Toolchain::Zig { zig: zig(), cache: "/c".into() });
    let mac = |target, lld: Option<&str>| {
        let lld = lld.map(Into::into);
        plan(
            target,
            Toolchain::MacosSdk { compiler: clang(), sdk: "/sdk".into(), stubs: None, lld },
        )
    };
    let table: [(&Plan, &str, &[&str], &[&str]); 14] = [
        (&stubs, "-shared -o x/liba-0123456789abcdef.so", &["-Wl,-soname,liba.so"], &[]),
        (&zig, "-shared -o liba.so -Wl,-soname,liba.so.2", &[], &["-soname,liba.so "]),
        (&mac("macos-arm64", None), "-dynamiclib -o /x/liba.dylib", &["@rpath/liba.dylib"], &[]),
        (&ndk("arm64-v8a"), "a.o", &["android24", "max-page-size=16384", "-L/cl"], &["start_"]),
        (&ndk("armeabi-v7a"), "a.o", &["armv7a-linux-androideabi24"], &["max-page-size"]),
        (
            &ndk("arm64-v8a"),
            "--target=other -target more -c a.c",
            &["-c a.c"],
            &["other", "more", "-Wl"],
        ),
        (&stubs, "a.o -o a", &["/root/lib/start_program.o a.o", "-lunwind"], &["start_library"]),
        (&stubs, "-shared a.o", &["start_library.o"], &["start_program"]),
        (&stubs, "-v", &["-nostdlibinc"], &["start_", "-lc"]),
        (&stubs, "-x c -", &["start_program"], &[]),
        (&zig, "a.o -lgcc_s -B/x -Wl,-O1 -lm", &["zig cc", "gnu.2.17", "a.o -lunwind -lm"], &[]),
        (&mac("macos-arm64", None), "a.o -arch arm64", &["macos11.0"], &["-arch", "lld"]),
        (&mac("macos-x86_64", Some("/lld")), "a.o", &["macos10.15", "-B/lld", "codesign"], &[]),
        (&mac("macos-x86_64", None), "a.o -lc++", &["-isysroot /sdk", "-lc++"], &[]),
    ];
    for (plan, given, present, absent) in table {
        let line = call(plan, Tool::Cc, given);
        assert!(present.iter().all(|text| line.contains(text)), "{given}: {line}");
        assert!(!absent.iter().any(|text| line.contains(text)), "{given}: {line}");
    }
    assert_eq!(call(&zig, Tool::Ranlib, "-D lib.a"), "zig ar s lib.a");
}

#[test]
fn zig_is_told_gccs_flags_in_its_own_words() {
    let toolchain = Toolchain::Zig { zig: zig(), cache: "/c".into() };
    let zig = plan("linux-arm64", toolchain);
    for (given, expected) in [
        ("-march=x86-64-v3", "-mcpu=x86_64_v3"),
        ("-march=core-avx2 -mtune=skylake", "-mcpu=haswell"),
        ("-march=armv8.2-a+dotprod+fp16", "-mcpu=generic+v8_2a+dotprod+fullfp16"),
        ("-mcpu=cortex-a53+nocrypto", "-mcpu=cortex_a53-crypto-aes-sha2"),
        ("-march=armv8-a+crc a.S", "-Wa,-march=armv8-a+crc -mcpu=generic+v8a+crc a.S"),
        ("-mcpu=x86_64-sse3", "-mcpu=x86_64-sse3"),
        ("-Wp,-U_A,-D_A=2 -Wp,-MD,a.d", "-U_A -D_A=2 -Wp,-MD,a.d"),
        ("-Wl,-O1 -Wl,-O1,-z,now", "-Wl,-z,now"),
    ] {
        let line = call(&zig, Tool::Cc, &format!("-c a.c {given}"));
        assert_eq!(line.split_once("-c a.c ").unwrap().1, expected);
    }
}

fn with_cxx(target: &str, toolchain: Toolchain) -> Plan {
    let cxx_library = Some(cxx::Library { sources: "/z".into(), folder: "/cxx".into() });
    Plan { cxx_library, ..plan(target, toolchain) }
}

fn linux() -> Plan {
    with_cxx("linux-x86_64", Toolchain::Zig { zig: zig(), cache: "/c".into() })
}

fn mac() -> Plan {
    let toolchain = Toolchain::MacosStubs { zig: zig(), sdk: "/sdk".into(), lld: "/lld".into() };
    with_cxx("macos-arm64", toolchain)
}

#[test]
fn the_cxx_library_is_static_unless_it_is_to_be_shared() {
    let (android, linux, mac) = (with_cxx("android-arm64", android_stubs()), linux(), mac());
    let ndk = plan("android-arm64", Toolchain::Ndk { prebuilt: "/ndk".into(), builtins: None });
    for (plan, tool, given, expected) in [
        (&android, Tool::Cxx, "a.o", Some("/cxx/libc++_static.a")),
        (&android, Tool::Cxx, "a.o SHARE", Some("/cxx/libc++_shared.so")),
        (&android, Tool::Cxx, "a.o SHARE -static-libstdc++", Some("/cxx/libc++_static.a")),
        (&android, Tool::Cc, "a.o -lc++_shared", Some("/cxx/libc++_shared.so")),
        (&android, Tool::Cc, "a.o SHARE", None),
        (&android, Tool::Cxx, "a.o -nostdlib++", None),
        (&linux, Tool::Cc, "a.o -lstdc++ -lstdc++fs", Some("/cxx/libc++_static.a")),
        (&linux, Tool::Cxx, "-shared a.o SHARE", Some("/cxx/libc++_clforge.so")),
        (&mac, Tool::Cxx, "a.o", Some("/cxx/libc++.1.dylib")),
        (&ndk, Tool::Cxx, "a.o", Some("-static-libstdc++")),
        (&ndk, Tool::Cxx, "a.o SHARE", None),
    ] {
        let line = call(plan, tool, &given.replace("SHARE", cxx::SHARE));
        let names_one = |word: &&str| word.starts_with("/cxx") || word.contains("libstdc++");
        let linked: Vec<_> = line.split(' ').filter(names_one).collect();
        assert_eq!(linked, Vec::from_iter(expected), "{given}: {line}");
        assert!(!line.contains(cxx::SHARE) && !line.contains("-lstdc++"), "{line}");
    }
    let line = call(&linux, Tool::Cxx, "-c a.c -o b.c");
    assert!(line.contains("-c -x c++ a.c -x none -o b.c -nostdinc++ -I/z/libcxx/"), "{line}");
    assert!(!call(&linux, Tool::Cc, "-c a.c").contains("libcxx"));
}

#[test]
fn what_takes_the_shared_cxx_library_names_its_folder_once() {
    let (android, linux) = (with_cxx("android-arm64", android_stubs()), linux());
    for (plan, given, count) in [
        (&android, "a.o", 0),
        (&android, "a.o -lc++_shared", 1),
        (&android, "a.o -lc++_shared -Wl,-rpath,$ORIGIN/../lib", 1),
        (&android, "-shared a.o -lc++_shared", 0),
        (&linux, "-shared a.o -lc++_shared", 1),
    ] {
        let line = call(plan, Tool::Cxx, given);
        assert_eq!(line.matches("$ORIGIN/../lib").count(), count, "{line}");
    }
}

#[test]
fn the_linker_names_itself_whatever_flags_come_with_the_question() {
    assert_eq!(call(&linux(), Tool::Cxx, "-Wl,--version -nostdlib++"), "zig ld.lld --version");
    assert!(call(&mac(), Tool::Cxx, "-Wl,-v -nostdlib++").contains(" -v -Wl,-v"));
    assert!(call(&linux(), Tool::Cc, "-Wl,-v a.o").starts_with("zig cc"));
}

#[test]
#[cfg(unix)]
fn the_compiler_lists_the_folders_that_a_link_searches() {
    let answer = "programs: =/bin\nlibraries: =/usual:/more\n";
    let linux = Plan { prefixes: vec!["/zlib".into()], ..linux() };
    assert_eq!(linux.search_folders(answer), "programs: =/bin\nlibraries: =/cl:/zlib/lib\n");
    let android = plan("android-arm64", android_stubs()).search_folders(answer);
    assert!(android.ends_with("libraries: =/root/lib:/cl:/usual:/more\n"), "{android}");
}

#[test]
fn nothing_of_this_machine_reaches_another_ones_build() {
    let habits = "-march=native -mcpu=native -mtune=native -I/usr/include -isystem /usr/include/ \
        -I/usr/include/x86_64-linux-gnu -L /usr/lib64 -L/usr/lib/aarch64-linux-gnu \
        -I//usr/include -I/usr/include/. -I/usr/local/../include -iquote /usr//include -L/lib64 \
        --include-directory=/usr/include -Wp,-I/usr/include -Wl,-L,/usr/lib -Xlinker -L/usr/lib";
    let ndk = plan("android-armv7", Toolchain::Ndk { prebuilt: "/ndk".into(), builtins: None });
    for plan in [linux(), mac(), plan("android-arm64", android_stubs()), ndk] {
        let line = call(&plan, Tool::Cc, &format!("-c a.c {habits} -I /usr/include/eigen3"));
        assert!(line.ends_with("-c a.c -I /usr/include/eigen3"), "{line}");
        let others =
            "-Iusr/include -I=/usr/include -I/opt/usr/include -L../lib -Wl,-rpath,/usr/lib";
        let line = call(&plan, Tool::Cc, &format!("-c a.c {others} -Wl,-L/usr/lib,-z,now"));
        assert!(line.ends_with(&format!("{others} -Wl,-z,now")), "{line}");
    }
}

#[test]
#[cfg(unix)]
fn a_search_path_loses_only_this_machines_folders() {
    let confined = |given: &str| linux().confined(given.as_ref());
    assert_eq!(confined("/mine:/usr/include/.::rel").unwrap(), "/mine::rel");
    assert_eq!(confined("/usr/lib").unwrap(), "");
    assert_eq!(confined("/usr/include/eigen3"), None);
    let [cc, cxx, ar] = ["cc", "c++", "ar"].map(|name| vec![name.to_owned()]);
    assert_eq!(plan("host", Toolchain::Host { cc, cxx, ar }).confined("/usr/lib".as_ref()), None);
}

#[test]
fn a_header_alone_is_precompiled_and_not_linked() {
    for (given, links) in [
        ("-x c++-header a.h -o a.h.gch", false),
        ("-I include a.hpp -o a.hpp.gch", false),
        ("a.h", false),
        ("-include a.h a.c", true),
        ("a.o a.h -o a", true),
    ] {
        let words = Vec::from_iter(given.split(' ').map(str::to_owned));
        assert_eq!(Plan::links(&words), links, "{given}");
    }
    assert!(call(&linux(), Tool::Cc, "-xc++-header a.h").contains("libcxx/include"));
    assert!(call(&linux(), Tool::Cxx, "-c a.h").contains("-x c++-header a.h -o a.h.gch"));
}

#[test]
fn a_choice_of_cxx_library_does_not_reach_the_compiler() {
    for plan in [linux(), mac(), with_cxx("android-arm64", android_stubs())] {
        for given in ["-c a.cpp", "a.o"] {
            let chosen = format!("{given} -stdlib=libc++ -stdlib=libstdc++");
            assert_eq!(call(&plan, Tool::Cxx, &chosen), call(&plan, Tool::Cxx, given));
        }
    }
}

#[test]
fn zig_gets_no_thin_archive() {
    let line = call(&linux(), Tool::Ar, "csrDT libT.a T.o");
    assert!(line.ends_with("ar csrD libT.a T.o"), "{line}");
}

#[test]
fn a_framework_that_is_missing_is_named() {
    for complaint in [
        "a.c:1:10: fatal error: 'Accelerate/Accelerate.h' file not found",
        "ld64.lld: error: framework not found for -framework Accelerate",
    ] {
        let note = mac().explain(complaint).concat();
        assert!(note.starts_with("Accelerate.framework") && note.contains("SDKROOT"), "{note}");
    }
    assert!(mac().unfound_libraries().concat().contains("SDKROOT"));
}

#[test]
fn the_host_keeps_every_argument() {
    let [cc, cxx, ar] = ["cc", "c++", "ar"].map(|name| vec![name.to_owned()]);
    let host = plan("host", Toolchain::Host { cc, cxx, ar });
    assert_eq!(host.minimum_os(), None);
    assert_eq!(
        call(&host, Tool::Cxx, "-arch x --target=y -c a.cc"),
        "c++ -arch x --target=y -c a.cc"
    );
}

#[test]
fn a_failure_gets_the_note_that_fits_its_cause() {
    let stubs = plan("android-arm64", android_stubs());
    for (complaint, expected) in [
        ("ld.lld: error: undefined symbol: getentropy", Some("give --platform 28")),
        ("ld.lld: error: undefined symbol: __android_log_print", Some("link -llog")),
        ("ld.lld: error: undefined symbol: clGetPlatformIDs", Some("link -lOpenCL")),
        ("ld.lld: error: undefined symbol: operator new(unsigned long)", Some("C++ compiler")),
        ("ld.lld: error: undefined symbol: std::__cxx11::to_string(int)", Some("another C++")),
        ("ld.lld: error: undefined symbol: std::__1::cout", Some("another C++")),
        ("ld.lld: error: undefined symbol: load(std::__ndk1::string)", Some("if a library has")),
        ("ld.lld: error: undefined symbol: fmt::vformat(fmt::view)", Some("if a library has")),
        ("ld.lld: error: undefined symbol: close_enough", None),
        ("ld.lld: error: duplicate symbol: main", None),
        ("ld.lld: error: unable to find library -landroid", Some("libandroid is part of Android")),
        ("ld.lld: error: unable to find library -lfftw3", Some("no libfftw3 for android-arm64")),
        ("a.c:1:10: fatal error: 'EGL/egl.h' file not found", Some("`clforge ndk`")),
        ("a.c:1:10: fatal error: 'zip.h' file not found", Some("CMAKE_PREFIX_PATH")),
        ("a.c:1:10: fatal error: 'CL/cl.h' file not found", Some("opencl-headers")),
        ("a.c:3:1: error: expected ';' after expression", None),
    ] {
        let notes = stubs.explain(&format!("{complaint}\n>>> referenced by a.o\n{complaint}"));
        assert_eq!(notes.len(), expected.iter().count(), "{complaint}: {notes:?}");
        assert!(expected.is_none_or(|text| notes[0].contains(text)), "{complaint}: {notes:?}");
    }
    let line = call(&stubs, Tool::Cc, "a.o -lpthread -lrt -lgcc -lm");
    assert!(line.contains("a.o -lm"), "{line}");
}
