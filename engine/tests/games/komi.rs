//! Komi as servers and federations write it. What is not taken as written is told.

use clforge_engine::{Position, Record, RecordOptions};

#[test]
fn komi_is_in_points_and_every_assumption_is_told() {
    for (header, komi, warning) in [
        ("RU[Japanese]KM[6,50]", 6.5, None),
        ("RU[Japanese]KM[6目半]", 6.5, None),
        ("RU[Korean]KM[6집반]", 6.5, None),
        ("RU[AGA]KM[7 1/2 points]", 7.5, None),
        ("RU[Chinese]KM[3又3/4子]", 7.5, None),
        ("RU[Chinese]KM[2.5 stones]", 5.0, None),
        ("RU[Japanese]KM[0]RE[B+3]", 0.0, None),
        ("RU[Chinese]KM[0]RE[B+0.5]", 0.0, None),
        ("RU[Chinese]KM[8]", 8.0, None),
        ("RU[Japanese]KM[-3]KM[-3.0]", -3.0, None),
        ("RU[Korean]", 6.5, Some("no komi")),
        ("RU[NZ]KM[]", 7.0, Some("no komi")),
        ("RU[Chinese]AB[dd]AW[pp]", 7.5, Some("an even game")),
        ("RU[Japanese]HA[1]", 0.5, Some("a handicap game")),
        ("RU[Chinese];AB[dd][pp];W[dp]", 0.5, Some("a handicap game")),
        ("KM[7]", 7.0, Some("no rules: using tromp-taylor")),
        ("RU[Martian]KM[7]", 7.0, Some("no known rules")),
        ("RU[Chinese]KM[3.75]", 7.5, Some("counts stones")),
        ("RU[Chinese]KM[2¾]", 5.5, Some("counts stones")),
        ("RU[GOE]KM[8]", 7.5, Some("Ing")),
        ("RU[Korean]KM[65]PC[Tygem]", 6.5, Some("tenths")),
        ("RU[Japanese]KM[650]", 6.5, Some("hundredths")),
        ("AP[foxwq]RU[Chinese]KM[375]", 7.5, Some("hundredths")),
        ("AP[foxwq]RU[Japanese]KM[325]", 6.5, Some("hundredths")),
        ("AP[foxwq]RU[Japanese]KM[50]", 0.5, Some("hundredths")),
        ("AP[foxwq]RU[Japanese]KM[0]HA[0]RE[B+2.5]", 6.5, Some("Fox")),
        ("AP[GNU Go:3.8]GN[]RU[Japanese]KM[0]RE[W+R]", 6.5, Some("Fox")),
        ("AP[foxwq]RU[Chinese]KM[0]HA[0]", 7.5, Some("Fox")),
        ("AP[foxwq]RU[Chinese]KM[0]HA[2]AB[dp][pd]", 0.0, Some("as written")),
        ("AP[foxwq]RU[Japanese]KM[0]HA[2]AB[dp][pd]RE[W+0.5]", 0.5, Some("Fox")),
        ("AP[foxwq]RU[Japanese]KM[0]HA[1]RE[W+69.0]", 0.0, Some("whole points")),
        ("RU[Japanese]KM[0]HA[1]RE[W+1.5]", 0.5, Some("half point")),
    ] {
        let mut position = Position::from_sgf(format!("(;{header})").as_bytes()).unwrap();
        position.play("K10").unwrap();
        assert_eq!(position.rules_and_komi().unwrap().1, komi, "{header}");
        match (position.warnings(), warning) {
            ([], None) => {}
            ([told], Some(words)) if told.contains(words) => {}
            (told, _) => panic!("{header}: {told:?}"),
        }
    }
}

#[test]
fn an_ambiguous_komi_is_refused_until_one_is_set() {
    let mut options = RecordOptions::default();
    options.komi = Some(5.5);
    for (header, cause) in [
        ("KM[six]", "KM[six] is no number"),
        ("KM[NaN]", "KM[NaN] is no number"),
        ("KM[6.75]", "whole or half points"),
        ("KM[65]", "tenths"),
        ("KM[6.5];KM[0.5]", "KM[6.5] and KM[0.5] disagree"),
        ("AP[foxwq]RU[Chinese]KM[50]", "of a point or of a stone"),
        ("RU[Japanese]KM[0]RE[B+2.5]", "the half point in the result"),
    ] {
        let sgf = format!("(;{header})").into_bytes();
        let refusal = Position::from_sgf(&sgf).unwrap_err().to_string();
        assert!(refusal.contains(cause) && refusal.contains("set the komi"), "{refusal}");
        let position = Record::parse(&sgf, &options).unwrap().position(0).unwrap();
        assert_eq!(position.rules_and_komi().unwrap().1, 5.5);
    }
}
