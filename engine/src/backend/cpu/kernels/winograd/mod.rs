//! A 3x3 convolution by Winograd's F(4x4, 3x3) or F(5x5, 3x3), with a quarter of the
//! multiplications or fewer.
//!
//! The board is cut into tiles of 4x4 outputs, each of which needs 6x6 inputs, or of 5x5 and 7x7.
//! Inputs and filters are transformed so that each of the 36 or 49 places is one matrix product over
//! the channels, and the products are transformed back. A tile that hangs over the board's edge
//! leaves out its last row or column of places.

mod axis;

use std::{array, mem};

use super::convolution::Convolution;
use super::matrix::{Packing, Rows, Strip, flush};
use super::{Buffer, Pass};
use crate::backend::cpu::simd::{LINE, Simd, combine};
use crate::graph::{Conv, Graph, Op, Size};

/// The most floats that a network's filters may take in large tiles. A network that needs more may
/// have to transform them in each pass, which costs more than such tiles save.
const MOST_FOR_LARGE: usize = 40 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tile {
    Small = 4,
    Large = 5,
}

impl Tile {
    /// The faster for `graph`.
    pub fn of(graph: &Graph) -> Self {
        let filters = graph.ops.iter().map(|op| match op {
            Op::Conv(op) if op.size == 3 => op.weights.len() / 9,
            _ => 0,
        });
        let fits = filters.sum::<usize>() <= MOST_FOR_LARGE / Self::Large.places();
        let products = |tile: Self| {
            let along = |len: usize| {
                len.div_ceil(tile as usize) * (tile as usize + 1) + len / tile as usize
            };
            along(graph.board.width) * along(graph.board.height)
        };
        if fits && products(Self::Large) < products(Self::Small) {
            Self::Large
        } else {
            Self::Small
        }
    }

    pub fn places(self) -> usize {
        (self as usize + 2).pow(2)
    }

    /// Transforms the filters into one packed factor for each place.
    pub fn pack<S: Simd>(self, pass: Pass<S>, op: &Conv, to: &mut [f32]) {
        match self {
            Self::Small => pack::<S, 6>(pass, op, to),
            Self::Large => pack::<S, 7>(pass, op, to),
        }
    }

    pub fn run<S: Simd>(
        self,
        pass: Pass<S>,
        conv: Convolution,
        weights: &[f32],
        scratch: &mut Buffer,
        outputs: [&mut [f32]; 2],
    ) {
        match self {
            Self::Small => Tiling::<4, 6>(pass.size).run(pass, conv, weights, scratch, outputs),
            Self::Large => Tiling::<5, 7>(pass.size).run(pass, conv, weights, scratch, outputs),
        }
    }
}

/// The shape of each place's right factor.
pub fn packing(op: &Conv) -> Packing {
    Packing { depth: op.weights.len() / (9 * op.bias.len()), columns: op.bias.len() }
}

fn pack<S: Simd, const SPAN: usize>(pass: Pass<S>, op: &Conv, to: &mut [f32]) {
    let (s, packing, filter) = (pass.simd, packing(op), axis::filter::<SPAN>());
    let (Packing { depth, columns }, len) = (packing, packing.len::<S>());
    // A row of places at a time: so many streams of stores would evict one another from the cache.
    let pack_row = |[top, middle, bottom]: [f32; 3], to: &mut [f32]| {
        vectorised!(s, {
            let (top, middle, bottom) = (s.splat(top), s.splat(middle), s.splat(bottom));
            for k in 0..depth {
                let taps: [&[f32]; 9] =
                    array::from_fn(|tap| &op.weights[(tap * depth + k) * columns..][..columns]);
                for Strip { first, width, start } in packing.strips::<S>() {
                    for offset in (0..width).step_by(S::LANES) {
                        let (c, mut line) = (first + offset, [s.splat(0.0); 3]);
                        for (x, sum) in line.iter_mut().enumerate() {
                            *sum = s.mul(top, flush(s, s.load(&taps[x][c..])));
                            *sum = s.mul_add(middle, flush(s, s.load(&taps[3 + x][c..])), *sum);
                            *sum = s.mul_add(bottom, flush(s, s.load(&taps[6 + x][c..])), *sum);
                        }
                        for (place, &[a, b, c]) in filter.iter().enumerate() {
                            let sum = s.mul_add(s.splat(b), line[1], s.mul(s.splat(a), line[0]));
                            let to = &mut to[place * len + start + k * width + offset..];
                            s.store(&mut to[..S::LANES], s.mul_add(s.splat(c), line[2], sum));
                        }
                    }
                }
            }
        });
    };
    let rows = to.chunks_exact_mut(SPAN * pass.packed_len(packing)).zip(filter);
    pass.each(rows, |(to, taps)| pass.pack(packing, to, |to| pack_row(taps, to)));
}

/// A board in tiles. A band is a row of them.
#[derive(Clone, Copy)]
struct Tiling<const SIDE: usize, const SPAN: usize>(Size);

/// For each place, `[y][x]`, a row of channels for each tile that has it.
type Places<'a, const SPAN: usize> = [[&'a mut [f32]; SPAN]; SPAN];

impl<const SIDE: usize, const SPAN: usize> Tiling<SIDE, SPAN> {
    /// How many of the tiles along a side of `len` points have the `place`.
    fn count(len: usize, place: usize) -> usize {
        if place == SPAN - 1 { len / SIDE } else { len.div_ceil(SIDE) }
    }

    /// Cuts the places, which start every `stride` floats, into those of each band, without end.
    /// Each comes with the band's top.
    fn bands(
        self,
        floats: &mut [f32],
        stride: usize,
        channels: usize,
    ) -> impl Iterator<Item = (usize, Places<'_, SPAN>)> {
        let (Size { width, height }, mut places) = (self.0, floats.chunks_exact_mut(stride));
        let mut rest: Places<SPAN> =
            array::from_fn(|_| array::from_fn(|_| places.next().unwrap_or_default()));
        (0..height).step_by(SIDE).cycle().map(move |top| {
            let mut band: Places<SPAN> = array::from_fn(|_| array::from_fn(|_| &mut [][..]));
            for y in 0..SPAN - usize::from(top + SIDE > height) {
                for x in 0..SPAN {
                    let len = Self::count(width, x) * channels;
                    (band[y][x], rest[y][x]) = mem::take(&mut rest[y][x]).split_at_mut(len);
                }
            }
            (top, band)
        })
    }

    fn run<S: Simd>(
        self,
        pass: Pass<S>,
        conv: Convolution,
        weights: &[f32],
        scratch: &mut Buffer,
        [output, second]: [&mut [f32]; 2],
    ) {
        let (s, Size { width, height }, packing) = (pass.simd, self.0, packing(conv.op));
        let (inputs, outputs) = (conv.inputs, packing.padded_columns::<S>());
        let (channels, down) = (inputs.max(outputs).next_multiple_of(LINE), Self::count(height, 0));
        // The extra line keeps what is read together in different sets of the cache.
        let stride = pass.samples * down * Self::count(width, 0) * channels + LINE;
        let spare = SPAN * (SPAN * channels + LINE);
        // On one thread, each place's products go where the place before had its inputs, which are
        // still in the cache.
        let gap = if pass.shared { SPAN * SPAN * stride } else { stride };
        let scratch = scratch.first(pass.threads() * spare + gap + SPAN * SPAN * stride);
        let (spares, places) = scratch.split_at_mut(pass.threads() * spare);

        let zeros = vec![0.0; SPAN * inputs];
        let boards = conv.input.chunks_exact(conv.rows * inputs);
        let boards = boards.flat_map(|board| std::iter::repeat_n(board, down));
        let bands = boards.zip(self.bands(&mut places[gap..], stride, inputs));
        pass.each_with(spares, bands, |spare, (board, (top, mut places))| {
            vectorised!(s, self.transform(s, board, top, &zeros, spare, &mut places));
        });

        let multiply = |place: usize, floats: &[f32], products: &mut [f32]| {
            let tiles = Self::count(height, place / SPAN) * Self::count(width, place % SPAN);
            let left = Rows { floats, stride: inputs, count: pass.samples * tiles };
            let right = &weights[place * pass.packed_len(packing)..];
            if tiles > 0 {
                pass.multiply(Packing { columns: outputs, ..packing }, left, right, products);
            }
        };
        if pass.shared {
            let (products, spectra) = places.split_at_mut(gap);
            pass.each(products.chunks_exact_mut(stride).enumerate(), |(place, products)| {
                multiply(place, &spectra[place * stride..], products);
            });
        } else {
            for place in 0..SPAN * SPAN {
                let (products, spectra) = places[place * stride..].split_at_mut(stride);
                multiply(place, spectra, products);
            }
        }

        let line = width * packing.columns;
        let [bands, mut seconds] = [output, second].map(|all| {
            all.chunks_mut(height * line).flat_map(move |board| board.chunks_mut(SIDE * line))
        });
        let bands = bands.map(|band| (band, seconds.next().unwrap_or_default()));
        let bands = bands.zip(self.bands(places, stride, outputs)).enumerate();
        pass.each_with(spares, bands, |spare, (index, ((band, second), (top, places)))| {
            vectorised!(s, self.restore(s, &places, packing.columns, spare, band));
            conv.finish(s, index / down * conv.rows + top * width, band, second);
        });
    }

    /// Writes the places of the band that starts at `top`. `zeros` is a tile's line of inputs.
    #[inline(always)]
    fn transform<S: Simd>(
        self,
        s: S,
        board: &[f32],
        top: usize,
        zeros: &[f32],
        spare: &mut [f32],
        places: &mut Places<SPAN>,
    ) {
        let (Size { width, height }, channels) = (self.0, zeros.len() / SPAN);
        let pitch = spare.len() / SPAN;
        for (tile, left) in (0..width).step_by(SIDE).enumerate() {
            // The columns that are on the board, counted from the one before the tile.
            let (first, end) = (usize::from(left == 0), SPAN.min(width + 1 - left));
            let from = array::from_fn(|y| match (top + y).wrapping_sub(1) {
                y if y < height => &board[(y * width + left + first - 1) * channels..],
                _ => zeros,
            });
            let mut lines = spare.chunks_exact_mut(pitch);
            let to = array::from_fn(|_| &mut lines.next().unwrap_or_default()[first * channels..]);
            combine(
                s,
                (end - first) * channels,
                from,
                to,
                #[inline(always)]
                |it| axis::forward::<S, SPAN>(s, it),
            );

            for (line, places) in spare.chunks_exact(pitch).zip(&mut *places) {
                if !places[0].is_empty() {
                    let from = array::from_fn(|x| {
                        if (first..end).contains(&x) { &line[x * channels..] } else { zeros }
                    });
                    let to = places.each_mut().map(|place| &mut place[tile * channels..]);
                    combine(
                        s,
                        channels,
                        from,
                        to,
                        #[inline(always)]
                        |it| axis::forward(s, it),
                    );
                }
            }
        }
    }

    /// Writes the sums of a band. What stands in for a place that a tile lacks reaches no point of
    /// the board.
    #[inline(always)]
    fn restore<S: Simd>(
        self,
        s: S,
        places: &Places<SPAN>,
        channels: usize,
        spare: &mut [f32],
        band: &mut [f32],
    ) {
        let (width, pitch) = (self.0.width, spare.len() / SPAN);
        let stride = channels.next_multiple_of(S::LANES);
        for (tile, left) in (0..width).step_by(SIDE).enumerate() {
            for (line, places) in spare.chunks_exact_mut(pitch).zip(places) {
                if !places[0].is_empty() {
                    let mut from = places.each_ref().map(|place| &place[tile * stride..]);
                    if from[SPAN - 1].is_empty() {
                        from[SPAN - 1] = from[0];
                    }
                    let mut points = line.chunks_exact_mut(channels);
                    let to: [_; SIDE] = array::from_fn(|_| points.next().unwrap_or_default());
                    combine(
                        s,
                        channels,
                        from,
                        to,
                        #[inline(always)]
                        |it| axis::backward(s, it),
                    );
                }
            }
            let from: [_; SPAN] = array::from_fn(|y| &spare[y * pitch..]);
            let mut lines = band.chunks_exact_mut(width * channels);
            let to: [_; SIDE] = array::from_fn(|_| {
                lines.next().map_or(&mut [][..], |line| &mut line[left * channels..])
            });
            let len = SIDE.min(width - left) * channels;
            combine(
                s,
                len,
                from,
                to,
                #[inline(always)]
                |it| axis::backward(s, it),
            );
        }
    }
}
