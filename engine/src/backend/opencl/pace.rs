//! How much arithmetic one launch may hold, so that no watchdog wakes and no screen stalls.

use super::{Class, Device, Kernels};

/// The seconds that a launch should take, where its speed is followed.
const SHORT: f64 = 0.03;

#[derive(Debug)]
pub struct Pace {
    pub flops: f64,
    /// The least and the most that it may become.
    range: [f64; 2],
}

impl Pace {
    /// Phones differ a hundredfold, and so do the safe kernels' speeds, so there it is only a start.
    pub fn new(device: &Device, kernels: Kernels) -> Self {
        let flops = device.flops_per_launch(kernels);
        let is_followed = device.class() == Class::Phone
            || device.class() == Class::Desktop && kernels == Kernels::Safe;
        Self { flops, range: if is_followed { [flops / 16.0, flops * 32.0] } else { [flops; 2] } }
    }

    /// Takes in that so much was done in so long. It moves by doublings, so that passes keep
    /// their lengths.
    pub fn learn(&mut self, flops: f64, seconds: f64) {
        let doublings = (flops / seconds * SHORT / self.flops).log2().floor();
        if doublings.is_finite() {
            self.flops =
                (self.flops * doublings.min(1.0).exp2()).clamp(self.range[0], self.range[1]);
        }
    }

    /// The work-groups of each piece, for a launch of `groups` and `flops`.
    pub fn piece(&self, groups: usize, flops: f64) -> usize {
        groups.div_ceil((flops / self.flops).ceil().max(1.0) as usize)
    }
}

#[cfg(test)]
mod tests {
    use clforge_devices::Profile;

    use super::*;

    #[test]
    fn a_phones_launches_follow_its_speed_and_a_desktops_do_not() {
        let settled = |id, rate: f64| {
            let device = Device::imagined(Profile::find(id).unwrap().device.clone());
            let mut pace = Pace::new(&device, Kernels::All);
            (0..10).for_each(|_| pace.learn(rate, 1.0));
            pace
        };
        for rate in [2e9, 3e10, 5e11] {
            let seconds = settled("mali-g72", rate).flops / rate;
            assert!((SHORT / 2.0..=SHORT).contains(&seconds), "{rate}: {seconds}");
        }
        assert_eq!(settled("mali-g72", 2e9).piece(100, 3e8), 10);
        assert_eq!(settled("gfx1030", 2e9).piece(100, 3e8), 100);
    }
}
