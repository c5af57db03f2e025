//! The forwarder under Android's own dynamic linker.

mod with_android_root {
    use std::fs;
    use std::os::unix::fs::symlink;
    use std::path::Path;
    use std::process::Command;

    use clforge_testkit::{android_root, run, tool, write};

    #[test]
    #[ignore = "needs qemu and an Android system root"]
    fn fault_03_bionic_loads_the_driver_from_each_place() {
        for (target, qemu, lib) in
            [("android-arm64", "qemu-aarch64", "lib64"), ("android-armv7", "qemu-arm", "lib")]
        {
            let root = tempfile::tempdir().unwrap();
            let root = root.path();
            symlink(android_root().join("system"), root.join("system")).unwrap();
            let mut env = Command::new(env!("CARGO_BIN_EXE_clforge"));
            env.args(["env", "--forwarder", "--format=json", "--target", target]).current_dir(root);
            let plan = run(&mut env).success().json();
            let source = write(root.join("phone.c"), include_str!("phone.c"));
            let compile = |output: &Path, flags: &[&str]| {
                let mut cc = Command::new(plan["tools"]["cc"].as_str().unwrap());
                run(cc.arg(&source).arg("-o").arg(output).args(flags)).success();
            };
            compile(&root.join("program"), &["-lOpenCL"]);
            let mut program = Command::new(tool(qemu));
            program.arg("-L").arg(root).arg(root.join("program"));
            assert_eq!(run(&mut program).success().stdout, "-1001  -1001\n");

            for (file, kind) in [
                ("libOpenCL.so", "-UGATE"),
                ("egl/libGLES_mali.so", "-UGATE"),
                ("libPVROCL.so", "-UGATE"),
                ("libOpenCL-pixel.so", "-DGATE"),
            ] {
                let driver = write(root.join("vendor").join(lib).join(file), "");
                compile(&driver, &["-shared", "-fPIC", &format!("-DDRIVER={file:?}"), kind]);
                assert_eq!(run(&mut program).success().stdout, format!("0 {file} -59\n"));
                fs::remove_file(driver).unwrap();
            }
        }
    }
}
