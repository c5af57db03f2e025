//! Reading FEN as people paste it, with an error that says what is wrong.

use cozy_chess::{Board, BoardBuilder, BoardBuilderError, Color, File, Piece, Rank, Square};

const START: &str = "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1";

/// The board, and the plies since a capture or a pawn move, which the board itself caps at 100.
///
/// The fields after the side to move may be left out. Castling may be written as in Chess960.
pub fn parse(fen: &str) -> Result<(Board, u32), String> {
    let fen = fen.trim_start_matches('\u{feff}').trim();
    let mut fields = if fen == "startpos" { START } else { fen }.split_whitespace();
    let mut builder = BoardBuilder::empty();
    place_pieces(&mut builder, fields.next().ok_or("it is empty")?)?;
    builder.side_to_move = match fields.next() {
        Some("w" | "W") => Color::White,
        Some("b" | "B") => Color::Black,
        Some(other) => return Err(format!("the side to move must be w or b, not {other:?}")),
        None => return Err("the side to move is missing (is the whole FEN in quotes?)".to_owned()),
    };
    for right in fields.next().filter(|&rights| rights != "-").unwrap_or_default().chars() {
        allow_castling(&mut builder, right).ok_or_else(|| {
            format!("no king and rook stand ready for the castling right {right}")
        })?;
    }
    if let Some(square) = fields.next().filter(|&square| square != "-") {
        let parsed = square.to_ascii_lowercase().parse();
        builder.en_passant = Some(parsed.map_err(|_| format!("{square:?} is not a square"))?);
    }
    let mut count = |name: &str| match fields.next() {
        Some(text) => text.parse::<u16>().map_err(|_| format!("{text:?} is not a {name}")),
        None => Ok(0),
    };
    let quiet_plies = count("halfmove clock")?;
    builder.fullmove_number = count("move number")?.max(1);
    if let Some(extra) = fields.next() {
        return Err(format!("{extra:?} follows its sixth and last field"));
    }
    Ok((build(&builder)?, quiet_plies.into()))
}

fn place_pieces(builder: &mut BoardBuilder, placement: &str) -> Result<(), String> {
    let ranks = placement.split('/').count();
    if ranks != Rank::NUM {
        return Err(format!("the board has {ranks} ranks, not 8"));
    }
    for (rank, row) in Rank::ALL.into_iter().zip(placement.rsplit('/')) {
        let mut files = 0;
        for letter in row.chars() {
            if let Some(empty) = letter.to_digit(10) {
                files += empty as usize;
                continue;
            }
            let piece = Piece::try_from(letter.to_ascii_lowercase())
                .map_err(|_| format!("{letter:?} on rank {rank} is not a piece"))?;
            if let Some(file) = File::try_index(files) {
                *builder.square_mut(Square::new(file, rank)) = Some((piece, owner(letter)));
            }
            files += 1;
        }
        if files != File::NUM {
            return Err(format!("rank {rank} has {files} squares, not 8"));
        }
    }
    let squares = |piece, colour| {
        let builder = &*builder;
        Square::ALL.into_iter().filter(move |&at| builder.square(at) == Some((piece, colour)))
    };
    for (colour, name) in [(Color::White, "White"), (Color::Black, "Black")] {
        let kings = squares(Piece::King, colour).count();
        if kings != 1 {
            return Err(format!("{name} has {kings} kings"));
        }
        let is_stranded = |at: &Square| matches!(at.rank(), Rank::First | Rank::Eighth);
        if let Some(square) = squares(Piece::Pawn, colour).find(is_stranded) {
            return Err(format!("a pawn cannot stand on {square}"));
        }
    }
    Ok(())
}

/// `K` and `Q` mean the outermost rook on that side; a file's letter means the rook there.
fn allow_castling(builder: &mut BoardBuilder, right: char) -> Option<()> {
    let (colour, rank) = (owner(right), Rank::First.relative_to(owner(right)));
    let holds =
        |file: File, piece| builder.square(Square::new(file, rank)) == Some((piece, colour));
    let king = File::ALL.into_iter().find(|&file| holds(file, Piece::King))?;
    let mut rooks = File::ALL.into_iter().filter(|&file| holds(file, Piece::Rook));
    let rook = match right.to_ascii_lowercase() {
        'k' => rooks.rfind(|&file| file > king),
        'q' => rooks.find(|&file| file < king),
        letter => rooks.find(|&file| char::from(file) == letter),
    }?;
    let rights = builder.castle_rights_mut(colour);
    *if rook > king { &mut rights.short } else { &mut rights.long } = Some(rook);
    Some(())
}

fn build(builder: &BoardBuilder) -> Result<Board, String> {
    let board = builder.build().map_err(|error| match error {
        BoardBuilderError::InvalidEnPassant => "no pawn has just passed the en passant square",
        _ => "no game leads here: a side has too many pieces, or the side not to move is in check",
    })?;
    if cozy_chess::get_king_moves(board.king(Color::White)).has(board.king(Color::Black)) {
        return Err("the kings stand next to each other".to_owned());
    }
    Ok(board)
}

fn owner(letter: char) -> Color {
    if letter.is_ascii_uppercase() { Color::White } else { Color::Black }
}
