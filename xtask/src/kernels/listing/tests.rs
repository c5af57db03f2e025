//! `recorded/` has what Mesa 26.2 and clang 21 printed for its `source.txt`, less what is not read.
//! The counts here were made from those listings, line by line.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::flow::{Step, Work};
use super::*;
use crate::kernels::gpus::Family;
use crate::kernels::mesa;

const ADRENO: &str = include_str!("recorded/adreno-750.txt");
const BIFROST: &str = include_str!("recorded/mali-g72.txt");
const VALHALL: &str = include_str!("recorded/mali-g710.txt");
const RADEON: &str = include_str!("recorded/gfx1100-mesa.txt");
const CLANG: &str = include_str!("recorded/gfx1100-rocm.txt");
const DESCRIBED: &str = "kernel sums 0 0 256 0 0 0\nkernel table 800 0 256 8 4 1\ndone 0\n";

fn both(listings: Result<Vec<Listing>>) -> [Figures; 2] {
    Vec::from_iter(listings.unwrap().into_iter().map(|it| it.figures)).try_into().unwrap()
}

fn of_mesa(family: Family, output: &str) -> [Figures; 2] {
    both(mesa::kernels(family, output, DESCRIBED))
}

#[test]
fn each_compilers_figures_are_read() {
    for ([sums, table], registers, waves, instructions, arithmetic, scratch) in [
        (of_mesa(Family::Adreno, ADRENO), 8, 16, 8, 2, 800),
        (of_mesa(Family::Mali, BIFROST), 6, 1, 13, 2, 800),
        (of_mesa(Family::Mali, VALHALL), 11, 2, 14, 2, 800),
        (of_mesa(Family::Radeon, RADEON), 12, 16, 12, 2, 800),
        // One instruction does both products.
        (both(amd::read_clang(CLANG)), 3, 16, 7, 1, 804),
    ] {
        assert_eq!((&*sums.name, sums.registers, sums.waves), ("sums", registers, waves));
        let it = sums.code.inner_loop.unwrap();
        assert_eq!((it.instructions, it.arithmetic), (instructions, arithmetic));
        assert_eq!((it.memory, it.scratch, sums.scratch_bytes, sums.spills), (1, 0, 0, 0));
        assert_eq!((&*table.name, table.scratch_bytes, table.spills), ("table", scratch, 0));
        assert_eq!(table.code.inner_loop.unwrap().scratch, 1);
        let required = (sums.required_work_group_size, table.required_work_group_size);
        assert_eq!(required, (None, Some([8, 4, 1])));
    }
}

#[test]
fn spills_are_told_from_arrays() {
    let spills = |[_, table]: [Figures; 2]| table.spills;
    assert_eq!(spills(of_mesa(Family::Mali, &VALHALL.replace("0:0 sp", "82:136 sp"))), 82);
    assert_eq!(spills(of_mesa(Family::Adreno, &ADRENO.replace("@store_scratch", ""))), 1);
    let spilled = RADEON.replace("Spilled VGPRs: 0", "Spilled VGPRs: 5");
    assert_eq!(spills(of_mesa(Family::Radeon, &spilled)), 5);
    assert_eq!(
        spills(both(amd::read_clang(&CLANG.replace("spill_count: 0", "spill_count: 3")))),
        6
    );
}

#[test]
fn matrix_instructions_are_counted_as_arithmetic() {
    for name in ["v_wmma_f32_16x16x16_f16", "v_mfma_f32_32x32x8f16"] {
        let [sums, _] = both(amd::read_clang(&CLANG.replace("v_dual_fmac_f32", name)));
        let it = sums.code.inner_loop.unwrap();
        assert_eq!((sums.code.matrix_instructions, it.matrix, it.arithmetic_share), (1, 1, 0.143));
    }
}

#[test]
fn of_two_forms_of_a_kernel_the_worse_counts() {
    let worse = VALHALL.replace("11 registers", "40 registers");
    for output in [worse.clone() + VALHALL, VALHALL.to_owned() + &worse] {
        assert_eq!(of_mesa(Family::Mali, &output)[0].registers, 40);
    }
}

#[test]
fn a_radeon_kernel_that_repeats_another_gets_its_own_row() {
    let (sums, table) = RADEON.split_at(RADEON.find("decl_function __wrapped_table").unwrap());
    let output = [sums, sums.split_once('\n').unwrap().1, table].concat();
    let read = amd::read_mesa(&output, &["sums", "sums_again", "table"]).unwrap();
    let rows = Vec::from_iter(read.iter().map(|it| (&*it.figures.name, it.figures.registers)));
    assert_eq!(rows, [("sums", 12), ("sums_again", 12), ("table", 24)]);
}

#[test]
fn a_figure_that_is_missing_is_not_guessed() {
    assert!(amd::read_clang(&CLANG.replace("vgpr_count", "other")).is_err());
    assert_eq!(amd::read_clang("\t.text\n").unwrap(), []);
    for (family, output, word) in [
        (Family::Adreno, ADRENO, "full,"),
        (Family::Mali, VALHALL, "registers used"),
        (Family::Mali, VALHALL, "__wrapped_table"),
        (Family::Radeon, RADEON, "Spilled"),
    ] {
        assert!(mesa::kernels(family, &output.replace(word, "?"), DESCRIBED).is_err(), "{word}");
    }
}

#[test]
fn a_long_epilogue_is_not_taken_for_the_inner_loop() {
    let mut steps = Vec::new();
    for (label, arithmetic, other) in [("products", 50, 10), ("epilogue", 70, 120)] {
        steps.push(Step::Label(label));
        steps.extend(vec![Step::Do(Work::Arithmetic); arithmetic]);
        steps.extend(vec![Step::Do(Work::Other); other]);
        steps.push(Step::Branch(label));
    }
    assert_eq!(Code::of(&steps).inner_loop.unwrap().arithmetic, 50);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(17), cases: 64, ..Default::default() })]

    /// Two nested loops and a plain one, whose blocks stand in any order.
    #[test]
    fn the_inner_loop_is_found_whatever_the_layout(
        order in Just(Vec::from_iter(1..6usize)).prop_shuffle(),
        inner in 3..20usize,
    ) {
        let blocks: [(&str, usize, &[&str]); 6] = [
            ("entry", 50, &["outer"]),
            ("outer", 10, &["inner"]),
            ("inner", inner, &["inner", "latch"]),
            ("latch", 10, &["outer", "plain"]),
            ("plain", 20, &["plain", "exit"]),
            ("exit", 50, &[]),
        ];
        let mut steps = Vec::new();
        for (label, count, next) in [0].into_iter().chain(order).map(|at| blocks[at]) {
            steps.extend([Step::Label(label), Step::Do(Work::Other)]);
            steps.extend(vec![Step::Do(Work::Arithmetic); count]);
            steps.extend(next.iter().map(|it| Step::Branch(it)).chain([Step::Stop]));
        }
        let it = Code::of(&steps).inner_loop.unwrap();
        prop_assert_eq!((it.instructions, it.arithmetic), (inner as u64 + 1, inner as u64));
    }

    #[test]
    fn a_listing_with_a_hole_never_panics(start in 0.0..1.0, length in 0..400usize) {
        let cut = |text: &str| {
            let at = (start * text.len() as f64) as usize;
            [&text[..at], text.get(at + length..).unwrap_or_default()].concat()
        };
        let _ = amd::read_clang(&cut(CLANG));
        let _ = mesa::kernels(Family::Adreno, &cut(ADRENO), DESCRIBED);
        let _ = mesa::kernels(Family::Mali, &cut(BIFROST), DESCRIBED);
        let _ = mesa::kernels(Family::Radeon, &cut(RADEON), DESCRIBED);
    }
}
