//! The lists from which all code that repeats for each function or error is expanded.

use anyhow::{Context, Result};
use regex_lite::Regex;

use crate::headers::Headers;

const VERSIONS: [(u8, u8); 7] = [(1, 0), (1, 1), (1, 2), (2, 0), (2, 1), (2, 2), (3, 0)];

pub struct Function {
    pub name: String,
    /// The first version whose headers declare it.
    version: (u8, u8),
    /// Its place in a driver's dispatch table.
    slot: usize,
    /// Parameters and result, in Rust.
    signature: String,
}

/// What an ICD loader exports: the dispatch table, less the entries that are only for Direct3D.
pub fn functions(headers: &Headers) -> Result<Vec<Function>> {
    let declared: Vec<String> =
        VERSIONS.iter().map(|version| headers.declarations(*version)).collect::<Result<_>>()?;
    let table = headers.dispatch_table()?;
    let field = Regex::new(r"pub (cl\w+) :")?;
    let mut functions = Vec::new();
    for (slot, found) in field.captures_iter(&table).enumerate() {
        let name = &found[1];
        let start = format!("pub fn {name} ");
        let Some(first) = declared.iter().position(|text| text.contains(&start)) else { continue };
        let signature = declared[VERSIONS.len() - 1]
            .split_once(&start)
            .and_then(|(_, rest)| rest.split_once(" ;"))
            .with_context(|| format!("the newest headers do not declare {name}"))?;
        let signature = tidy(signature.0);
        functions.push(Function { name: name.into(), version: VERSIONS[first], slot, signature });
    }
    Ok(functions)
}

/// Takes out the spaces that a token stream prints and a person would not.
fn tidy(tokens: &str) -> String {
    let edits = [
        (":: core :: ffi :: ", ""),
        (":: core :: option :: ", ""),
        ("\"C\"", "\"system\""),
        (" ,", ","),
        (" :", ":"),
        ("* ", "*"),
        (" < ", "<"),
        (" >", ">"),
        ("fn (", "fn("),
    ];
    edits.iter().fold(tokens.to_owned(), |text, (from, to)| text.replace(from, to))
}

pub fn render(functions: &[Function], bindings: &str) -> String {
    let mut text = String::from(
        "/// Expands `$with! { [SLOT, MAJOR, MINOR] fn NAME(PARAMETERS) -> RESULT; ... }`, for every
/// function that an ICD loader exports. The types are those of [`crate::ffi`].
#[macro_export]
macro_rules! for_each_function {
    ($with:ident) => {
        $with! {
",
    );
    for Function { name, version: (major, minor), slot, signature } in functions {
        let result = if signature.contains(") ->") { "" } else { " -> ()" };
        text += &format!("            [{slot}, {major}, {minor}] fn {name}{signature}{result};\n");
    }
    text += "        }\n    };\n}\n\n/// Each error code with its name.\n";
    text += "pub(crate) const ERRORS: &[(i32, &str)] = &[\n";
    let negative = Regex::new(r"pub const (CL_\w+) : i32 = - ?(\d+) ;").expect("a valid pattern");
    // These three are states of a build, and share their numbers with errors.
    let states = ["CL_BUILD_NONE", "CL_BUILD_ERROR", "CL_BUILD_IN_PROGRESS"];
    for found in negative.captures_iter(bindings).filter(|found| !states.contains(&&found[1])) {
        text += &format!("    (-{}, \"{}\"),\n", &found[2], &found[1]);
    }
    text + "];\n"
}
