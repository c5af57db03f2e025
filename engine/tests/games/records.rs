//! SGF as servers and editors write it.

use clforge_engine::{Colour, Error, Position, Record, RecordOptions};

use crate::inputs;
use crate::random_game::random_game;

const PLAIN: &str = "(;SZ[9]RU[Japanese]KM[6.5];B[ee];W[cc];B[];W[gc])";

fn parse(sgf: impl AsRef<[u8]>) -> Result<Record, Error> {
    Record::parse(sgf.as_ref(), &RecordOptions::default())
}

#[track_caller]
fn assert_same_game(sgf: impl AsRef<[u8]>, plain: &str) {
    let shown = sgf.as_ref().escape_ascii().to_string();
    let every_input = |record: Record| -> Vec<_> {
        record.positions().map(|position| inputs(&position.unwrap())).collect()
    };
    let record = parse(&sgf).unwrap_or_else(|error| panic!("{error}: {shown}"));
    assert!(every_input(record) == every_input(parse(plain).unwrap()), "{shown}");
}

fn refusal(sgf: impl AsRef<[u8]>) -> String {
    Position::from_sgf(sgf.as_ref()).unwrap_err().to_string()
}

#[test]
fn layout_and_spelling_change_nothing() {
    for sgf in [
        format!("\u{feff}{PLAIN}"),
        PLAIN.replace(';', "\r\n;"),
        PLAIN.replace(';', "\\r\\n;"),
        PLAIN.replace('[', " \u{a0}[ "),
        PLAIN.replace("B[]", "B[tt]"),
        PLAIN.replace("6.5", "6,50"),
        PLAIN.replace("Japanese", "JAPANESE rules"),
        PLAIN.replace("(;", "("),
        PLAIN.replace("SZ", "SiZe").replace("W[", "White["),
        PLAIN.replace("SZ", "sz").replace("B[", "b["),
        PLAIN.replace(";W", r"C[a \] (;B[aa\]) \\]LB[aa:x][bb:y];W"),
        format!("Subject: a game (for you)\n\n{PLAIN}\n-- \nbye)\0"),
    ] {
        assert_same_game(&sgf, PLAIN);
        assert_eq!(parse(&sgf).unwrap().warnings(), [""; 0], "{sgf}");
    }
}

#[test]
fn a_handicap_that_fox_only_states_is_placed() {
    for (header, stones) in [
        ("AP[foxwq]HA[2]", "[dp][pd]"),
        ("AP[GNU Go:3.8]GN[]HA[3]", "[dp][pd][dd]"),
        ("AP[foxwq]HA[5]", "[dp][pd][dd][pp][jj]"),
        ("AP[foxwq]HA[6]DT[2018-01-01]", "[dp][pd][dd][pp][dj][pj]"),
        ("AP[foxwq]HA[7]DT[2017-12-31]", "[dp][pd][dd][pp][jd][jp][jj]"),
        ("AP[foxwq]HA[9]", "[dp][pd][dd][pp][dj][pj][jd][jp][jj]"),
        ("AP[GNU Go:3.8]HA[2]", "[]"),
    ] {
        assert_same_game(format!("(;{header};W[cf])"), &format!("(;KM[0.5]AB{stones};W[cf])"));
    }
}

#[test]
fn rules_are_found_among_other_words() {
    for rules in ["Japanese (Korean)", "1989 Japanese"] {
        assert_same_game(PLAIN.replace("Japanese", rules), PLAIN);
    }
}

#[test]
fn utf16_is_read_by_its_mark() {
    let text = format!("\u{feff}{}", PLAIN.replace(";W", "C[崝屜];W"));
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = text.encode_utf16().flat_map(order).collect();
        assert_same_game(&bytes, PLAIN);
        assert!(refusal(&bytes[2..]).contains("UTF-16 with no byte order mark"));
    }
}

#[test]
fn a_characters_second_byte_is_no_bracket_or_backslash() {
    let comments: [(&str, &[u8]); 10] = [
        ("Shift_JIS", b"\x95\x5c"),
        ("Shift_JIS", b"\x83\x5d\x81\x5b\x83\x93"),
        ("Shift_JIS", b"\x96\x5d) \xb1"),
        ("Shift_JIS", b"\x95\x5c\\]\xb1"),
        ("GBK", b"\xba\xda\xd5\x5c"),
        ("GBK", b"\xb1\x5d\xb0\xd7"),
        ("GBK", b"\xd5\x5c\x5c"),
        ("Big5", b"\xb3\x5c\xa5\x5c"),
        ("ISO-8859-1", b"caf\xe9"),
        ("UTF-8", "黒の勝ち".as_bytes()),
    ];
    let (before, after) = PLAIN[2..].split_once(";W").unwrap();
    for (encoding, comment) in comments {
        for declared in [&format!("CA[{encoding}]"), "", "CA[UTF-8]", "CA[GB2312]"] {
            let opening = format!("(;{declared}{before}C[");
            assert_same_game(
                [opening.as_bytes(), comment, b"];W", after.as_bytes()].concat(),
                PLAIN,
            );
        }
    }
}

#[test]
fn the_main_line_is_played_though_a_variation_is_longer() {
    let sgf = "(;SZ[9]RU[Japanese]KM[6.5];B[ee](;W[cc](;B[];W[gc])(;B[aa];W[bb];B[ii]))(;KM[0]))";
    assert_same_game(sgf, PLAIN);
}

#[test]
fn a_variation_at_every_move_needs_no_stack() {
    let sgf = format!("(;SZ[9]{};B[ee]{})", "(;C[deep]".repeat(200_000), ")".repeat(200_000));
    assert_same_game(sgf, "(;SZ[9];B[ee])");
}

#[test]
fn a_collection_gives_the_game_that_is_asked_for() {
    let collection = format!("{PLAIN}\n(;SZ[13];B[aa])");
    assert_same_game(&collection, PLAIN);
    assert!(parse(&collection).unwrap().warnings()[0].contains("several games"));
    let mut options = RecordOptions::default();
    options.game = 1;
    assert_eq!(Record::parse(collection.as_bytes(), &options).unwrap().moves(), 1);
    options.game = 2;
    let error = Record::parse(collection.as_bytes(), &options).unwrap_err();
    assert_eq!(error.to_string(), "there is no game 3: it holds 2");
}

#[test]
fn stones_are_set_up_in_the_root_below_it_and_between_moves() {
    let root = "(;RU[Chinese]AB[dd][de][ed][ee];W[pp];B[pd])";
    assert_same_game("(;RU[Chinese]HA[4];AB[dd][de];AB[ed][ee];W[pp];B[pd])", root);
    assert_same_game("(;RU[Chinese]AB[dd:ef]AW[aa];AE[df:ef][aa];W[pp];B[pd])", root);

    let edited = Position::from_sgf(b"(;SZ[9];B[aa];W[bb];AE[aa]AW[cc]PL[W])").unwrap();
    assert_eq!((edited.moves_played(), edited.to_move()), (2, Colour::White));
    let same_stones = Position::from_sgf(b"(;SZ[9]AW[bb][cc]PL[W])").unwrap();
    assert!(inputs(&edited) == inputs(&same_stones));
}

#[test]
fn an_illegal_move_has_a_number_and_spares_the_positions_before_it() {
    let opening = "(;SZ[5];B[bc];W[cc];B[ad];W[dd];B[be];W[ce];B[cd];W[bd]";
    for (last, message) in [
        ("B[cd]", "move 9 (Black C2) is illegal: it retakes a ko at once"),
        ("B[cc]", "move 9 (Black C3) is illegal: the point is occupied"),
        ("W[fa]", "move 9 (W[fa]) is illegal: it is not on the 5x5 board"),
    ] {
        let record = parse(format!("{opening};{last};W[aa])")).unwrap();
        assert_eq!(record.position(10).unwrap_err().to_string(), message);
        assert_eq!(record.positions().map_while(Result::ok).count(), 9);
        assert_eq!(record.positions().count(), 10);
    }
}

#[test]
fn a_move_that_other_rules_allow_is_played_with_a_warning() {
    let record = parse("(;SZ[5]RU[JP]KM[0];B[aa];W[ab];B[ee];W[bb];B[ed];W[ca];B[ba])").unwrap();
    assert!(record.warnings()[0].starts_with("move 7 (Black B5) is illegal: it is suicide"));
    assert!(record.position(7).is_ok());
}

#[test]
fn a_bad_record_is_refused_with_its_cause() {
    for (sgf, cause) in [
        ("", "not an SGF record"),
        ("<html>(404)</html>", "not an SGF record"),
        ("(;SZ[9];B[ee]", "cut short"),
        ("(;SZ[9];B[e", "cut short"),
        ("(;SZ[9]\n;B[ee]\n;W cc)", "line 3: a property has no value"),
        ("(;SZ[9]\n;B[aa]b]])", "line 2"),
        ("(;GM[3])", "not a game of Go"),
        ("(;SZ[21])", "each side must be 2 to 19"),
        ("(;SZ[large])", "SZ[large] is not a board size"),
        ("(;SZ[9]AB[jj])", "AB[jj] is not on the 9x9 board"),
        ("(;SZ[9]AB[aa]AW[ab][ba])", "stone on A9 has no liberty"),
    ] {
        assert!(refusal(sgf).contains(cause), "{sgf}: {}", refusal(sgf));
    }
    assert_eq!(refusal(b"\x1f\x8b\x08(;\xec"), "it is a gzip file, not an SGF record");
}

#[test]
fn limits_are_stated() {
    assert!(refusal(vec![b' '; Record::MAX_BYTES + 1]).contains("at most 64 MiB"));
    for filler in [";", "(", "AB[aa]", ";B[]"] {
        assert!(refusal(format!("(;{})", filler.repeat(1_000_001))).contains("at most 1000000"));
    }
    assert!(refusal(format!("(;{})", ";B[]".repeat(10_001))).contains("at most 10000 moves"));
    assert_eq!(parse(format!("(;{})", ";B[]".repeat(10_000))).unwrap().moves(), 10_000);
}

#[test]
fn a_record_of_any_legal_game_reads_back_as_that_game() {
    for seed in 1_000..1_050 {
        let game = random_game(seed);
        let record = parse(&game.sgf).unwrap();
        assert_eq!(record.warnings(), [""; 0]);
        assert!(inputs(&record.position(record.moves()).unwrap()) == inputs(&game.end), "{seed}");
    }
}

#[test]
fn a_damaged_record_is_refused_or_gives_positions_that_encode() {
    let pieces = ["(", ")", ";", "[", "]", "\\", "AB[aa:cc]", "AE[bb]", "AW[ab]", "PL[W]", "B[ba]"];
    let (mut random, mut read) = (fastrand::Rng::with_seed(3), 0);
    let games: Vec<_> = (0..10).map(|index| random_game(index * 7 + 1).sgf).collect();
    for game in games.iter().cycle().take(1_000) {
        let mut sgf = game.clone().into_bytes();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..sgf.len());
            match random.u8(..3) {
                0 => sgf[at] = random.u8(..),
                1 => drop(sgf.remove(at)),
                _ => drop(sgf.splice(at..at, random.choice(pieces).unwrap().bytes())),
            }
        }
        let Ok(record) = parse(&sgf) else { continue };
        for position in record.positions().flatten() {
            assert!(inputs(&position).global.iter().all(|value| value.is_finite()));
        }
        read += 1;
    }
    assert!((100..900).contains(&read), "{read} of 1,000 were read");
}
