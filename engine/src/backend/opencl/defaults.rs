//! The tiles that run before tuning, and those that the tuner tries first.

use std::mem::discriminant;

use super::{Class, Device, GemmShape, Tile};

/// Large tiles first. These two lists were measured on an H200.
const TENSOR_CORES: &[Tile] = &[
    Tile::tensor_cores([32, 3], [2, 4], [4, 2]),
    Tile::tensor_cores([64, 2], [2, 2], [4, 2]),
    Tile::tensor_cores([64, 4], [2, 2], [2, 1]),
    Tile::tensor_cores([64, 4], [2, 2], [1, 1]),
];
const DESKTOP: &[Tile] = &[
    Tile::tiled(8, [8, 16], [8, 2]),
    Tile::tiled(16, [16, 8], [8, 2]),
    Tile::tiled(16, [8, 16], [8, 1]),
    Tile::tiled(16, [8, 8], [4, 1]),
];
/// These won there too, on some shape.
const OCCASIONALLY_FASTEST: &[Tile] = &[
    Tile::tensor_cores([32, 3], [2, 2], [4, 4]),
    Tile::tensor_cores([32, 3], [2, 2], [3, 4]),
    Tile::tensor_cores([64, 2], [2, 2], [3, 2]),
    Tile::tensor_cores([128, 4], [1, 2], [1, 1]),
    Tile::tiled(16, [16, 16], [8, 2]),
    Tile::tiled(32, [8, 16], [4, 1]),
    Tile::tiled(32, [4, 8], [4, 1]),
];
/// Each fits tighter limits than the one before.
const PHONE: &[Tile] = &[
    Tile::direct(8, [16, 4], [4, 1]),
    Tile::direct(4, [4, 4], [4, 1]),
    Tile::direct(8, [1, 1], [4, 1]),
];
/// Twelve sums fill the sixteen vector registers of AVX2.
const CPU: &[Tile] = &[Tile::direct(8, [1, 1], [6, 2]), Tile::direct(8, [1, 1], [4, 2])];

/// Best first. The caller drops those that the device cannot take.
pub fn for_gemm(device: &Device, shape: &GemmShape, rows: usize, half_math: bool) -> Vec<Tile> {
    // The transforms cost more than they save on few channels.
    let winograd = shape.size == 3 && !shape.pairs && shape.depth.min(shape.columns) >= 48;
    let adapted = |tiles: &[Tile]| -> Vec<Tile> {
        tiles.iter().map(|tile| tile.with_winograd(winograd).with_half_math(half_math)).collect()
    };
    let fitting = |tiles: &[Tile]| {
        let too_large = tiles.iter().take_while(|tile| is_too_large(tile, device, shape, rows));
        tiles[too_large.count().min(tiles.len() - 1)..].to_vec()
    };
    match device.class() {
        Class::Cpu => adapted(CPU),
        Class::Phone => adapted(PHONE),
        Class::Desktop => {
            [fitting(TENSOR_CORES), fitting(&adapted(DESKTOP)), adapted(PHONE)].concat()
        }
    }
}

/// Whether it would leave compute units idle, or much of itself unused.
fn is_too_large(tile: &Tile, device: &Device, shape: &GemmShape, rows: usize) -> bool {
    let [height, width] = tile.extent();
    let (gemms, rows) = if tile.winograd { (36, rows / 14) } else { (1, rows) };
    let across = shape.columns.div_ceil(width);
    let least_tenths = if width > 64 { 9 } else { 7 };
    2 * gemms * rows.div_ceil(height) * across < 3 * device.compute_units()
        || 10 * shape.columns < least_tenths * across * width
        || 2 * rows < height
}

/// Tiles of the same kernel that are known to be good, the nearest in size first.
pub fn rivals(default: Tile) -> Vec<Tile> {
    let known = [TENSOR_CORES, DESKTOP, OCCASIONALLY_FASTEST].concat().into_iter();
    let alike = known.filter(|tile| discriminant(&tile.method) == discriminant(&default.method));
    let mut rivals: Vec<_> = alike.map(|tile| tile.with_winograd(default.winograd)).collect();
    let area = |tile: &Tile| tile.extent().iter().product::<usize>();
    rivals.sort_by_key(|tile| 16 * area(tile).max(area(&default)) / area(tile).min(area(&default)));
    rivals
}
