//! Each game's player: what the search is told of the game, and what is made of its results.

pub mod chess;
pub mod go;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

fn hash(parts: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(parts)
}
