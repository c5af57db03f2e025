//! What a twin of a profile is on top of a given device, and where it falls short.

use clforge_devices::Device;

const FP16: &str = "cl_khr_fp16";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Imitation {
    /// The values that stay the wrapped driver's, since the profile lacks them.
    pub not_imitated: Vec<&'static str>,
    /// The profile's extensions that are not advertised, since the wrapped driver lacks them.
    pub missing_extensions: Vec<String>,
    /// The limits that are reported, but that the wrapped driver cannot reach.
    pub beyond_the_driver: Vec<&'static str>,
}

impl Imitation {
    pub fn new(profile: &Device, wrapped: &Device) -> Self {
        let known = [
            ("platform name", !profile.platform.name.is_empty()),
            ("platform vendor", profile.platform.vendor.is_some()),
            ("platform version", profile.platform.version.is_some()),
            ("device name", !profile.name.is_empty()),
            ("device type", profile.device_type.is_some()),
            ("device vendor", profile.vendor_name.is_some()),
            ("vendor id", profile.vendor_id.is_some()),
            ("device version", profile.version.is_some()),
            ("OpenCL C version", profile.opencl_c_version.is_some()),
            ("driver version", profile.driver_version.is_some()),
            ("full or embedded profile", profile.profile.is_some()),
            ("compute units", profile.compute_units.is_some()),
            ("clock", profile.clock_mhz.is_some()),
            ("local memory type", profile.local_mem_type.is_some()),
            ("image support", profile.image_support.is_some()),
            ("fp16", profile.fp16.is_some()),
            ("extension list", profile.extensions.is_some()),
        ];
        let widest = |device: &Device| device.max_work_item_sizes?.into_iter().max();
        let limits = [
            ("work-group size", profile.max_work_group_size, wrapped.max_work_group_size),
            ("work-item sizes", widest(profile), widest(wrapped)),
            ("local memory size", profile.local_mem_bytes, wrapped.local_mem_bytes),
            ("global memory", profile.global_mem_bytes, wrapped.global_mem_bytes),
            ("largest buffer", profile.max_alloc_bytes, wrapped.max_alloc_bytes),
            ("constant memory", profile.max_constant_bytes, wrapped.max_constant_bytes),
        ];
        let known = known.into_iter().chain(limits.map(|(name, ours, _)| (name, ours.is_some())));
        let beyond = limits.iter().filter(|(_, ours, real)| real.is_some() && ours > real);
        let only_fp16 =
            || profile.has_extension(FP16).then(|| FP16.to_owned()).into_iter().collect();
        let mut missing_extensions = profile.extensions.clone().unwrap_or_else(only_fp16);
        missing_extensions.retain(|extension| !wrapped.has_extension(extension));
        Self {
            not_imitated: known.filter(|(_, known)| !known).map(|(name, _)| name).collect(),
            missing_extensions,
            beyond_the_driver: beyond.map(|(name, ..)| *name).collect(),
        }
    }

    /// Whether a twin of `profile` advertises this extension of the wrapped driver.
    pub fn keeps_extension(profile: &Device, extension: &str) -> bool {
        match profile.extensions {
            Some(_) => profile.has_extension(extension),
            None => extension != FP16 || profile.fp16 != Some(false),
        }
    }
}

#[cfg(test)]
mod tests {
    use clforge_devices::Profile;

    use super::*;

    fn device(id: &str) -> &'static Device {
        &Profile::find(id).unwrap().device
    }

    #[test]
    fn it_says_what_it_cannot_imitate() {
        let imitation = Imitation::new(device("adreno-750"), device("apple-m1"));
        assert!(imitation.not_imitated.contains(&"largest buffer"));
        assert!(!imitation.not_imitated.contains(&"work-group size"));
        assert_eq!(imitation.missing_extensions, [FP16]);
        assert_eq!(imitation.beyond_the_driver, ["work-group size", "work-item sizes"]);
    }

    #[test]
    fn only_an_extension_that_the_profile_is_known_to_lack_is_hidden() {
        assert!(Imitation::keeps_extension(device("mali-g710"), FP16));
        assert!(!Imitation::keeps_extension(device("apple-m1"), FP16));
        let mut listed = Device::default();
        listed.set_extensions("cl_khr_icd");
        assert!(Imitation::keeps_extension(&listed, "cl_khr_icd"));
        assert!(!Imitation::keeps_extension(&listed, "cl_khr_fp64"));
    }
}
