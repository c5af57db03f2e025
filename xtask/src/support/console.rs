//! Text for a terminal: styles and tables.

use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const NOTE: Style = AnsiColor::Cyan.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// An error in how the program was called, which exits with 2 like those that clap finds.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// Text from a program, with nothing in it that a terminal would act on or XML would refuse.
pub fn printable(text: &str) -> String {
    let is_kept = |letter: &char| {
        matches!(letter, '\n' | '\t')
            || !letter.is_control() && !('\u{fffe}'..='\u{ffff}').contains(letter)
    };
    anstream::adapter::strip_str(text).flat_map(str::chars).filter(is_kept).collect()
}

/// Rows of text in aligned columns. Cells may be styled.
#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn with_header(names: &[&str]) -> Self {
        Self { rows: vec![names.iter().map(|name| format!("{BOLD}{name}{BOLD:#}")).collect()] }
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        self.rows.push(cells.iter().map(ToString::to_string).collect());
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |cell: &String| anstream::adapter::strip_str(cell).flat_map(str::chars).count();
        let widest = |column| self.rows.iter().filter_map(|row| row.get(column)).map(width).max();
        let widths: Vec<usize> = (0..).map_while(widest).collect();
        for row in &self.rows {
            let padded = |(cell, room): (&String, &usize)| {
                cell.clone() + &" ".repeat(room + 2 - width(cell))
            };
            let line: String = row.iter().zip(&widths).map(padded).collect();
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn styles_do_not_shift_columns() {
        let mut table = Table::with_header(&["target", "state"]);
        table.row(&[&"android-arm64", &format_args!("{GOOD}ready{GOOD:#}"), &"note"]);
        table.row(&[&"host", &"no"]);
        let plain = anstream::adapter::strip_str(&table.to_string()).to_string();
        assert_eq!(plain, "target         state\nandroid-arm64  ready  note\nhost           no\n");
    }
}
