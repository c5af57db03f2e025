//! FEN, moves and lc0's input planes.

use clforge_engine::internals::formats::{ChessPolicy, ChessSpec, Spec};
use clforge_engine::internals::games::{encode, random_move};
use clforge_engine::{Evaluation, Position};

const CASTLING: &str = "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0 1";
const FORMATS: [u32; 7] = [1, 2, 3, 4, 5, 132, 133];

fn game(fen: &str, moves: &str) -> Position {
    let mut position = Position::from_fen(fen).unwrap();
    moves.split_whitespace().for_each(|chosen| position.play(chosen).unwrap());
    position
}

fn spec(input_format: u32, policy: ChessPolicy) -> Spec {
    Spec::Chess(ChessSpec { input_format, policy, wdl: true })
}

fn planes(position: &Position, input_format: u32) -> Vec<f32> {
    encode(position, &spec(input_format, ChessPolicy::Dense))
        .unwrap()
        .0
        .spatial
        .floats()
        .into_owned()
}

#[test]
fn a_fen_is_read_as_people_paste_it() {
    let plain = planes(&game(CASTLING, ""), 1);
    for fen in [
        "  r3k2r/8/8/8/8/8/8/R3K2R   w\tKQkq -\r\n",
        "r3k2r/8/8/8/8/8/8/R3K2R w qkQK - 0 0",
        "r3k2r/8/8/8/8/8/8/R3K2R w HAha",
    ] {
        assert!(planes(&game(fen, ""), 1) == plain, "{fen}");
    }
    assert_eq!(planes(&game("4k3/8/8/8/8/8/8/R3K3 w - - 120 90", "Ra2"), 1)[109], 121.0);
}

#[test]
fn a_bad_fen_is_refused_with_its_cause() {
    for (fen, cause) in [
        ("", "empty"),
        ("4k3/8/8/8/8/8/4K3 w", "7 ranks"),
        ("4k3/8/8/8/8/9/8/4K3 w", "rank 3 has 9 squares"),
        ("4k3/8/8/8/8/8/8/4K2X w", "'X' on rank 1 is not a piece"),
        ("8/8/8/8/8/8/8/4K3 w", "Black has 0 kings"),
        ("4k2P/8/8/8/8/8/8/4K3 w", "pawn cannot stand on h8"),
        ("8/8/8/8/8/8/4k3/4K3 w", "kings stand next to each other"),
        ("4k3/8/8/8/8/8/8/4K3", "side to move is missing"),
        ("4k3/8/8/8/8/8/8/4K3 x", "must be w or b"),
        ("4k3/8/8/8/8/8/8/4K3 w K", "castling right K"),
        ("4k3/8/8/8/8/8/8/4K3 w - e6", "no pawn has just passed"),
        ("4k3/8/8/8/8/8/8/4K3 w - e9", "not a square"),
        ("4k3/8/8/8/8/8/8/4K3 w - - -1 1", "not a halfmove clock"),
        ("4k3/8/8/8/8/8/8/4K3 w - - 0 1 moves", "follows its sixth"),
        ("4k3/8/8/8/8/8/8/K3R3 w", "the side not to move is in check"),
    ] {
        let message = Position::from_fen(fen).unwrap_err().to_string();
        assert!(message.contains(cause), "{fen}: {message}");
    }
}

#[test]
fn castling_has_one_name_and_several_spellings() {
    let legal = game(CASTLING, "").legal_moves();
    assert!(legal.contains(&"e1g1".into()) && !legal.contains(&"e1h1".into()));
    for moves in ["e1h1 e8a8", "O-O O-O-O", "0-0 0-0-0", "E1G1 e8c8"] {
        assert!(planes(&game(CASTLING, moves), 1) == planes(&game(CASTLING, "e1g1 e8c8"), 1));
    }
    let chess960 = game("4k3/8/8/8/8/8/8/5KR1 w K", "");
    assert!(chess960.legal_moves().contains(&"f1g1".into()));
}

#[test]
fn a_bad_move_has_a_number_and_a_way_forward() {
    let refusal = |fen, moves, chosen| game(fen, moves).play(chosen).unwrap_err().to_string();
    assert!(
        refusal("startpos", "e4", "e2e4")
            .starts_with("move 2 (e2e4) is illegal: Black can play a7a5 a7a6")
    );
    assert!(refusal("8/1P3k2/8/8/8/8/2K5/8 w", "", "b7b8").ends_with("as in b7b8q"));
    assert!(refusal("startpos", "f3 e5 g4 Qh4#", "a3").ends_with("the game is over"));
    for text in ["", "e2e4x", "é2é4", "e2", "Ke2", "0000"] {
        assert!(refusal("startpos", "", text).starts_with("move 1"), "{text}");
    }
}

#[test]
fn a_position_repeats_only_with_the_same_rights() {
    let repeats = |fen, moves| planes(&game(fen, moves), 1)[12] == 1.0;
    assert!(repeats("startpos", "Nf3 Nf6 Ng1 Ng8"));
    assert!(repeats("startpos", "e4 Nf6 Nf3 Ng8 Ng1"), "no pawn could have taken on e3");
    assert!(!repeats("4k1n1/8/8/8/3p4/8/4P3/4K1N1 w", "e4 Nf6 Nf3 Ng8 Ng1"));
    assert!(!repeats(CASTLING, "Rb1 Rb8 Ra1 Ra8"));
}

#[test]
fn mate_and_stalemate_have_their_exact_values_whatever_the_network_says() {
    let (spec, logits) = (spec(1, ChessPolicy::Dense), vec![vec![], vec![1.0; 3], vec![30.0]]);
    for (position, exact) in [
        (game("startpos", "f3 e5 g4 Qh4#"), (-1.0, 0.0, Some(0.0))),
        (game("7k/5Q2/6K1/8/8/8/8/8 b", ""), (0.0, 1.0, Some(0.0))),
    ] {
        let decoded = encode(&position, &spec).unwrap().1.decode(&logits).unwrap();
        let Evaluation::Chess(it) = decoded else { panic!("it is chess") };
        assert_eq!((it.q, it.d, it.plies_left), exact);
    }
}

/// A sum in which every plane and square has a weight of its own.
fn checksum(planes: &[f32]) -> u64 {
    (1..)
        .zip(planes)
        .map(|(index, value): (u64, _)| index * index * (value * 100.0).round() as u64)
        .sum()
}

#[test]
fn every_input_format_is_filled_as_lc0_fills_it() {
    let recorded = include_str!("lc0-planes.tsv").lines().filter(|line| !line.starts_with('#'));
    for line in recorded {
        let [fen, moves, sums] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let position = game(fen, moves);
        assert_eq!(sums.split(' ').count(), FORMATS.len());
        for (format, sum) in FORMATS.into_iter().zip(sums.split(' ')).filter(|(_, sum)| *sum != "-")
        {
            assert_eq!(checksum(&planes(&position, format)).to_string(), sum, "{format}: {line}");
        }
    }
}

#[test]
fn every_legal_move_has_a_policy_entry_of_its_own() {
    let mut random = fastrand::Rng::with_seed(4);
    let logits = vec![(0..5120).map(|index| (index as f32).sqrt() / 3.0).collect(), vec![0.0; 3]];
    let starts =
        [CASTLING, "startpos", "1n2k3/P1P5/8/8/8/8/5p1p/K5N1 w", "8/2k5/8/8/8/5Q2/1K6/7r b"];
    for (fen, format) in starts.into_iter().flat_map(|fen| FORMATS.map(|format| (fen, format))) {
        let heads = [ChessPolicy::Dense, ChessPolicy::Convolutional, ChessPolicy::Attention];
        let (mut position, spec) = (game(fen, ""), spec(format, random.choice(heads).unwrap()));
        for _ in 0..100 {
            let decoded = encode(&position, &spec).unwrap().1.decode(&logits).unwrap();
            assert!(matches!(decoded, Evaluation::Chess(_)));
            let moves = decoded.best_moves();
            assert_eq!(moves.len(), position.legal_moves().len());
            assert!(moves.windows(2).all(|pair| pair[0].1 > pair[1].1), "{position:?} {moves:?}");
            let Some(chosen) = random_move(&position, &mut random) else { break };
            position.play(&chosen).unwrap();
        }
    }
}

#[test]
fn damaged_fens_and_moves_never_panic() {
    let mut random = fastrand::Rng::with_seed(5);
    let alphabet: Vec<char> = "kqrbnpKQRBNP12345678/ wb-acehO=x+é".chars().collect();
    let mut read = 0;
    for _ in 0..20_000 {
        let mut fen: Vec<char> = "r3k2r/1P6/8/3pP3/8/8/6p1/R3K2R w KQkq d6 0 9".chars().collect();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..fen.len());
            fen[at] = *random.choice(&alphabet).unwrap();
        }
        let Ok(mut position) = Position::from_fen(&String::from_iter(fen)) else { continue };
        for _ in 0..10 {
            let text: String =
                (0..random.usize(..6)).map(|_| random.choice(&alphabet).unwrap()).collect();
            let before = position.moves_played();
            let played = position.play(&text).is_ok();
            assert_eq!(position.moves_played(), before + usize::from(played));
            if let Some(chosen) = random_move(&position, &mut random) {
                position.play(&chosen).unwrap();
            }
        }
        read += 1;
    }
    assert!(read > 500, "{read}");
}
