//! Each model version, block, activation and norm, on generated networks, against KataGo.
//!
//! `katago.jsonl` holds what KataGo 1.17.2 answered. `CLFORGE_KATAGO` names a KataGo to ask in
//! place of the installed one, which is too old for some networks; with `CLFORGE_BLESS=1` as well,
//! its answers are recorded.

use std::env;
use std::path::PathBuf;

use clforge_testkit::write;
use serde_json::Value;

use crate::generate::katago::{Recipe, Tip};
use crate::reference::cases::compare::disagreement;
use crate::{bless, engine, katago};

/// A rectangle, under rules by which a game can be void.
const GAME: &str = "(;SZ[6:5]RU[Japanese]KM[3.5];B[cc];W[db];B[dc];W[cb];B[bb];W[ec];B[ed])";
const SYMMETRY: u8 = 5;

/// The networks that KataGo 1.16.4 reads.
fn established() -> Vec<Recipe> {
    let mut recipes: Vec<_> = (8..=16).map(Recipe::convolutional).collect();
    recipes.extend(
        ["RELU", "IDENTITY"].map(|activation| Recipe { activation, ..Recipe::convolutional(14) }),
    );
    recipes.extend([8, 16].map(|version| Recipe {
        text: true,
        seed: 1,
        ..Recipe::convolutional(version)
    }));
    recipes
}

fn all() -> Vec<Recipe> {
    let newer = [
        Recipe::convolutional(17),
        Recipe { action_values: true, activation: "SILU", ..Recipe::convolutional(17) },
        Recipe::transformer(15),
        Recipe { tip: Tip::RmsByPoint, activation: "SILU", ..Recipe::transformer(17) },
        Recipe { tip: Tip::RmsByBoard, text: true, ..Recipe::transformer(17) },
    ];
    [established(), newer.to_vec()].concat()
}

/// Compares our answer for each network with `expected(its index, its file)`.
fn agree(recipes: &[Recipe], mut expected: impl FnMut(usize, &PathBuf) -> Value) {
    let folder = tempfile::tempdir().unwrap();
    let game = write(folder.path().join("game.sgf"), GAME);
    for (index, recipe) in recipes.iter().enumerate() {
        // KataGo goes by the name.
        let name = if recipe.text { "network.txt" } else { "network.bin" };
        let model = write(folder.path().join(name), recipe.generate().bytes);
        let (game, symmetry) = (game.to_str().unwrap(), &SYMMETRY.to_string());
        let ours =
            engine("eval", &model, &["--backend", "cpu", "--sgf", game, "--symmetry", symmetry]);
        assert_eq!(
            disagreement(&ours.success().json(), &expected(index, &model)),
            None,
            "{recipe:?}"
        );
    }
}

#[test]
fn agree_with_katagos_recorded_answers() {
    let recorded: Vec<_> = include_str!("katago.jsonl").lines().collect();
    agree(&all(), |index, _| serde_json::from_str(recorded[index]).unwrap());
}

#[test]
#[ignore = "needs KataGo"]
fn agree_with_a_live_katago() {
    let newer = env::var_os("CLFORGE_KATAGO").map(PathBuf::from);
    let recipes = if newer.is_some() { all() } else { established() };
    let (program, mut lines) = (newer.clone().unwrap_or_else(katago::installed), String::new());
    agree(&recipes, |_, model| {
        let answer = katago::ask(&program, model, GAME.as_bytes(), &[7], SYMMETRY).remove(0);
        lines += &format!("{answer}\n");
        answer
    });
    if newer.is_some() {
        bless("tests/networks/katago.jsonl", lines.as_bytes());
    }
}
