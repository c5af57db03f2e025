//! Transformer bodies and attention policy heads.

use super::{Policy, Transformer, Writer, message, number};

const HEADS: usize = 2;
/// The channels for each head that smolgen's shared matrix takes.
const SMOLGEN: usize = 3;
/// The channels of an attention policy head.
pub const POLICY: usize = 12;
/// The fields of its queries, keys, promotions, encoders and their heads, where it is the only one.
pub const SINGLE: [u64; 5] = [17, 19, 22, 21, 24];

impl Writer {
    pub(super) fn transformer(&mut self, kind: Transformer) -> Vec<Vec<u8>> {
        let (channels, extra) = (self.recipe.channels, if kind.late { 5 } else { 64 });
        let mut parts = vec![self.dense(25, 112 + extra, channels, 1.5), number(28, HEADS as u64)];
        if kind.late {
            parts.extend([self.dense(37, 64 * 12, 64 * extra, 4.0), self.norm(39, channels)]);
            parts.extend([self.feed_forward(41, channels), self.norm(42, channels)]);
        }
        if kind.gates {
            parts.push(self.norm(33, 64 * channels));
        }
        if kind.smolgen {
            parts.push(self.values(35, SMOLGEN * 64 * 64, 0.0, 1.5));
        }
        parts.extend((0..3).map(|_| self.encoder(27, channels, kind.smolgen)));

        if kind.late {
            let shared = self.dense(1, channels, POLICY, 1.0);
            let [main, other] =
                [3, 4].map(|at| message(at, &[self.attention_policy([3, 5, 7, 8, 9])]));
            parts.push(message(45, &[shared, main, other]));
            let values = [1, 2].map(|field| message(field, &self.value([1, 3, 5])));
            parts.push(message(44, &values));
        } else {
            parts.extend([self.dense(4, channels, POLICY, 1.0), self.attention_policy(SINGLE)]);
            parts.extend(self.value([29, 7, 9]));
        }
        if self.recipe.moves_left {
            parts.extend([self.dense(31, channels, 2, 1.2), self.dense(13, 2 * 64, 8, 1.2)]);
            parts.extend([self.values(15, 8, 1.0, 0.5), self.values(16, 1, 1.0, 0.5)]);
        }
        parts
    }

    pub(super) fn attention_policy(&mut self, fields: [u64; 5]) -> Vec<u8> {
        let [queries, keys, promotions, encoder, heads] = fields;
        let mut parts = [queries, keys].map(|field| self.dense(field, POLICY, 10, 1.5)).to_vec();
        parts.extend([self.values(promotions, 4 * 10, 0.0, 0.3), number(heads, HEADS as u64)]);
        if let Policy::Attention { encoders } = self.recipe.policy {
            parts.extend((0..encoders).map(|_| self.encoder(encoder, POLICY, false)));
        }
        parts.concat()
    }

    fn value(&mut self, [embedding, hidden, last]: [u64; 3]) -> [Vec<u8>; 3] {
        [
            self.dense(embedding, self.recipe.channels, 4, 1.2),
            self.dense(hidden, 4 * 64, 12, 1.2),
            self.dense(last, 12, if self.recipe.wdl { 3 } else { 1 }, 0.8),
        ]
    }

    fn encoder(&mut self, field: u64, channels: usize, smolgen: bool) -> Vec<u8> {
        let mut attention = [1, 3, 5].map(|at| self.dense(at, channels, channels, 1.2)).to_vec();
        attention.push(self.dense(7, channels, channels, 1.5));
        if smolgen {
            let parts = [
                self.values(1, channels * 2, 0.0, 0.5),
                self.dense(2, 64 * 2, 7, 1.0),
                self.norm(4, 7),
                self.dense(6, 7, HEADS * SMOLGEN, 1.0),
                self.norm(8, HEADS * SMOLGEN),
            ];
            attention.push(message(9, &parts));
        }
        let rest = [self.norm(2, channels), self.feed_forward(4, channels), self.norm(5, channels)];
        message(field, &[message(1, &attention), rest.concat()])
    }

    fn feed_forward(&mut self, field: u64, channels: usize) -> Vec<u8> {
        message(field, &[self.dense(1, channels, 20, 1.0), self.dense(3, 20, channels, 1.0)])
    }

    /// Scales in `field` and biases in the next.
    fn norm(&mut self, field: u64, count: usize) -> Vec<u8> {
        [self.values(field, count, 1.0, 0.4), self.values(field + 1, count, 0.0, 0.2)].concat()
    }
}
