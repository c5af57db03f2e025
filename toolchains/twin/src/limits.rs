//! Which launches a device with a profile's limits refuses, and with which error.

use clforge_devices::{Device, Vendor};
use clforge_opencl::ffi::{
    CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, CL_OUT_OF_RESOURCES,
};

/// What the wrapped driver says about a compiled kernel.
#[derive(Clone, Copy, Debug)]
pub struct Compiled {
    pub max_group: u64,
    pub local_bytes: u64,
    /// Its `reqd_work_group_size`.
    pub required: Option<[u64; 3]>,
}

pub struct Limits<'a> {
    pub profile: &'a Device,
    /// An injected limit for every kernel, with its error.
    pub kernel_limit: Option<(u64, Option<i32>)>,
}

impl Limits<'_> {
    /// The answer to `CL_KERNEL_WORK_GROUP_SIZE`.
    pub fn max_group(&self, kernel: &Compiled) -> u64 {
        let injected = self.kernel_limit.map_or(u64::MAX, |(limit, _)| limit);
        self.device_limit(kernel).min(injected).min(kernel.max_group)
    }

    /// `uniform` says whether the groups must divide the global size, as before OpenCL C 2.0.
    pub fn check(
        &self,
        kernel: &Compiled,
        global: [u64; 3],
        local: [u64; 3],
        uniform: bool,
    ) -> Result<(), i32> {
        let group = volume(local);
        let divides = (0..3).all(|axis| global[axis].is_multiple_of(local[axis]));
        if group > self.device_limit(kernel) || (uniform && !divides) {
            return Err(CL_INVALID_WORK_GROUP_SIZE);
        }
        if (0..3).any(|axis| local[axis] > self.item_limit(axis)) {
            return Err(CL_INVALID_WORK_ITEM_SIZE);
        }
        if let Some((_, code)) = self.kernel_limit.filter(|(limit, _)| group > *limit) {
            return Err(code.unwrap_or(CL_INVALID_WORK_GROUP_SIZE));
        }
        if self.exceeds_local_memory(kernel) { Err(CL_OUT_OF_RESOURCES) } else { Ok(()) }
    }

    pub fn exceeds_local_memory(&self, kernel: &Compiled) -> bool {
        self.profile.local_mem_bytes.is_some_and(|limit| kernel.local_bytes > limit)
    }

    /// A group for a launch that leaves the choice to the driver, whose own could be too large.
    pub fn choose(&self, kernel: &Compiled, global: [u64; 3]) -> [u64; 3] {
        let mut room = self.max_group(kernel).max(1);
        [0, 1, 2].map(|axis| {
            let most = room.min(self.item_limit(axis)).min(global[axis]);
            let size = (1..=most).rfind(|size| global[axis].is_multiple_of(*size)).unwrap_or(1);
            room /= size;
            size
        })
    }

    fn item_limit(&self, axis: usize) -> u64 {
        self.profile.max_work_item_sizes.map_or(u64::MAX, |sizes| sizes[axis])
    }

    fn device_limit(&self, kernel: &Compiled) -> u64 {
        let stated = self.profile.max_work_group_size.unwrap_or(u64::MAX);
        match kernel.required {
            // AMD states 256, and lets a kernel that requires more have as many as one dimension.
            Some(required) if self.profile.vendor() == Vendor::Amd => {
                stated.max(volume(required).min(self.item_limit(0)))
            }
            _ => stated,
        }
    }
}

pub fn volume(sizes: [u64; 3]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}

#[cfg(test)]
mod tests {
    use clforge_devices::Profile;

    use super::*;

    const PLAIN: Compiled = Compiled { max_group: 4096, local_bytes: 0, required: None };

    fn limits(id: &str) -> Limits<'static> {
        Limits { profile: &Profile::find(id).unwrap().device, kernel_limit: None }
    }

    #[test]
    fn amd_lets_a_required_size_exceed_the_stated_one() {
        let (amd, size) = (limits("gfx1030"), [32, 32, 1]);
        assert_eq!(amd.check(&PLAIN, size, size, true), Err(CL_INVALID_WORK_GROUP_SIZE));
        assert_eq!(
            amd.check(&Compiled { required: Some(size), ..PLAIN }, size, size, true),
            Ok(())
        );
    }

    #[test]
    fn a_chosen_group_is_always_one_that_is_accepted() {
        let mut random = fastrand::Rng::with_seed(7);
        for profile in Profile::all() {
            for _ in 0..200 {
                let kernel_limit = random.bool().then(|| (random.u64(1..300), None));
                let limits = Limits { profile: &profile.device, kernel_limit };
                let global = [(); 3].map(|()| random.u64(1..5000));
                let local = limits.choose(&PLAIN, global);
                assert_eq!(limits.check(&PLAIN, global, local, true), Ok(()), "{}", profile.id);
            }
        }
    }
}
