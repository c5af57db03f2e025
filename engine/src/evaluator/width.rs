//! How a search shares its playouts among threads, to keep a device busy.

use super::LONGEST_BATCH;

/// A GPU takes about as long for fewer positions as for half of them, so they go in one batch.
const FILLS_A_GPU: usize = 24;

/// How many positions a search has in flight: `batch` on each of `threads`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Width {
    pub threads: usize,
    pub batch: usize,
}

impl Width {
    /// For one of so many `searches`, which can place `most`, on a device whose batches are `useful`.
    pub(super) fn of(
        is_on_cpu: bool,
        useful: usize,
        cores: usize,
        searches: usize,
        most: usize,
    ) -> Self {
        // The driver's threads must find a core at once.
        let spare = cores.saturating_sub(2) / searches;
        // One batch is gathered while another runs, unless that takes the cores from it.
        let (batches, most_threads) = match is_on_cpu {
            true if cores < 4 => (1, 1),
            true => (2, 2),
            false if most < FILLS_A_GPU => (1, 1),
            // Gathering the longest batch takes the host as long as the device takes for it.
            false if useful == LONGEST_BATCH => (3, spare),
            false => (2, spare),
        };
        let all = (batches * useful).div_ceil(searches).min(most).max(1);
        let threads = (all / 8).min(most_threads).max(all.min(batches));
        Self { threads, batch: all / threads }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_any_machine_a_search_has_some_in_flight_and_never_too_many() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let useful = random.choice([1, 2, 9, 100, LONGEST_BATCH]).unwrap();
            let (cores, searches, most) =
                (random.usize(1..20), random.usize(1..20), random.usize(1..900));
            let Width { threads, batch } = Width::of(random.bool(), useful, cores, searches, most);
            assert!((1..=most).contains(&(threads * batch)) && threads <= cores.max(3));
        }
    }
}
