//! Each game's player: what the search is told of the game, and what is made of its results.

pub mod chess;
pub mod go;
