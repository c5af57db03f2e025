//! `docs/faults.md` against the tests that it names.

use std::fs;

use clforge_testkit::workspace;

#[test]
fn each_of_the_49_faults_names_a_command_and_tests_that_exist() {
    let page = fs::read_to_string(workspace().join("docs/faults.md")).unwrap();
    let cells = page.lines().map(|line| Vec::from_iter(line.split('|').map(str::trim).skip(1)));
    let rows: Vec<_> =
        cells.filter(|row| row.first().is_some_and(|it| it.parse::<u8>().is_ok())).collect();
    let numbers: Vec<u8> = rows.iter().map(|row| row[0].parse().unwrap()).collect();
    assert_eq!(numbers, Vec::from_iter(1..=49));
    let link = regex_lite::Regex::new(r"\[(\w+)\]\(\.\./([^)]+)\)").unwrap();
    for (row, number) in rows.iter().zip(numbers) {
        let commands = ["doctor", "audit", "smoke", "engine"];
        assert!(commands.iter().any(|command| row[2].contains(command)), "{row:?}");
        assert!(link.is_match(row[3]), "fault {number} has no test");
        for (_, [name, file]) in link.captures_iter(row[3]).map(|found| found.extract()) {
            let source = fs::read_to_string(workspace().join(file)).expect(file);
            let (before, _) = source.split_once(&format!("fn {name}()")).expect(name);
            let attributes = before.rsplit("\n\n").next().unwrap();
            assert!(attributes.contains("#[test]"), "{name} is not a test");
            assert!(name.starts_with(&format!("fault_{number:02}_")), "{name} is in row {number}");
        }
    }
}
