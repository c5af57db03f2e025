//! Each distribution is built by itself, so cargo must get only the arguments that concern it.

use cargo_metadata::{Package, Target};

use crate::project::CargoArgs;

/// Whether cargo, given `args`, makes a program, a cdylib or a staticlib of `package`.
pub fn is_deliverable(package: &Package, args: CargoArgs) -> bool {
    let is_chosen = ["--lib", "--bins", "--examples"].iter().any(|switch| args.has(switch))
        || ["--bin", "--example"].iter().any(|flag| args.value(flag).is_some());
    let named = |flag, target| args.values(flag).iter().any(|name| is_named(target, name));
    package.targets.iter().any(|target| {
        let is_library = target.is_cdylib() || target.is_staticlib();
        let is_usual = target.is_bin() || is_library;
        (is_usual && !is_chosen)
            || ((is_usual || target.is_example()) && args.has("--all-targets"))
            || (is_library && args.has("--lib"))
            || (target.is_bin() && (args.has("--bins") || named("--bin", target)))
            || (target.is_example() && (args.has("--examples") || named("--example", target)))
    })
}

/// `args` for the packages `own`, less the features and targets that only others of `all` have.
/// What nobody has stays, for cargo to refuse.
pub fn arguments(args: CargoArgs, own: &[&Package], all: &[&Package]) -> Vec<String> {
    let mut kept = args.without_selection();
    for flag in ["--features", "-F", "--bin", "--example"] {
        let has = |packages: &[&Package], value| packages.iter().any(|it| owns(it, flag, value));
        let values = args.values(flag).into_iter().flat_map(|list| list.split([',', ' ']));
        let values = values.filter(|it| !it.is_empty() && (has(own, it) || !has(all, it)));
        kept = CargoArgs(&kept).without(flag);
        kept.retain(|word| !word.starts_with(flag) || flag.starts_with("--"));
        kept.extend(values.flat_map(|value| [flag.to_owned(), value.to_owned()]));
    }
    kept.extend(own.iter().map(|it| format!("--package={}@{}", it.name, it.version)));
    kept
}

fn owns(package: &Package, flag: &str, value: &str) -> bool {
    let mut targets = package.targets.iter().filter(|target| is_named(target, value));
    match (flag, value.split_once('/')) {
        ("--bin", _) => targets.any(Target::is_bin),
        ("--example", _) => targets.any(Target::is_example),
        (_, None) => package.features.contains_key(value),
        (_, Some((name, _))) => {
            let mut used = package.dependencies.iter();
            *package.name == name || used.any(|it| it.rename.as_ref().unwrap_or(&it.name) == name)
        }
    }
}

fn is_named(target: &Target, pattern: &str) -> bool {
    glob::Pattern::new(pattern).is_ok_and(|it| it.matches(&target.name))
}
