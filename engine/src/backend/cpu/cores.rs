//! Which cores of an ARM processor compute. Threads take equal shares of a batch, so one that ran
//! on a little core would keep all the others waiting.

/// A core, as the kernel's sysfs describes it. Old kernels have neither file.
#[derive(Clone, Copy, Debug)]
struct Core {
    /// `cpu_capacity`: its speed, where the fastest core has 1024.
    capacity: Option<u64>,
    /// `regs/identification/midr_el1`, which names its design.
    midr: Option<u64>,
    is_allowed: bool,
}

/// The implementers and parts of designs that execute in order: Cortex-A7, A53, A35, A55, A510 and
/// A520, and the Silver cores of Kryo 200, 300 and 400.
const IN_ORDER: [(u64, &[u64]); 2] =
    [(0x41, &[0xc07, 0xd03, 0xd04, 0xd05, 0xd46, 0xd80]), (0x51, &[0x801, 0x803, 0x805])];

/// The numbers of the cores that this process may use and that are not little. Empty unless that
/// leaves out some of those that it may use.
pub fn big() -> Vec<usize> {
    choose(&system::cores())
}

fn choose(cores: &[Core]) -> Vec<usize> {
    let capacities = || cores.iter().filter_map(|core| core.capacity);
    // Only the slowest class, since a middle core can have less than half of the fastest's speed.
    let slowest = capacities().min().filter(|&least| capacities().any(|most| least < most / 2));
    let is_little = |core: &Core| {
        let in_order = |midr: u64| {
            let (implementer, part) = (midr >> 24 & 0xff, midr >> 4 & 0xfff);
            IN_ORDER.iter().any(|(maker, parts)| *maker == implementer && parts.contains(&part))
        };
        core.midr.is_some_and(in_order) || (slowest.is_some() && core.capacity == slowest)
    };
    let allowed = (0..cores.len()).filter(|&number| cores[number].is_allowed);
    let (little, big): (Vec<_>, _) = allowed.partition(|&number| is_little(&cores[number]));
    if little.is_empty() { Vec::new() } else { big }
}

pub use system::pin;

#[cfg(any(target_os = "linux", target_os = "android"))]
#[allow(unsafe_code)]
mod system {
    use std::ffi::c_ulong;
    use std::fs;
    use std::path::{Path, PathBuf};

    use super::Core;

    /// A bit for each of 1024 cores. The `cpu_set_t` of 32-bit Android has only 32.
    type Mask = [c_ulong; 1024 / BITS];
    const BITS: usize = c_ulong::BITS as usize;

    pub(super) fn cores() -> Vec<Core> {
        if cfg!(any(target_arch = "aarch64", target_arch = "arm")) {
            read(Path::new("/sys/devices/system/cpu"), &allowed())
        } else {
            Vec::new()
        }
    }

    pub(super) fn read(folder: &Path, allowed: &[usize]) -> Vec<Core> {
        let folders = (0..).map(|number| folder.join(format!("cpu{number}")));
        let core = |(number, folder): (usize, PathBuf)| {
            let value = |name, radix| {
                let text = fs::read_to_string(folder.join(name)).ok()?;
                u64::from_str_radix(text.trim().trim_start_matches("0x"), radix).ok()
            };
            Core {
                capacity: value("cpu_capacity", 10),
                midr: value("regs/identification/midr_el1", 16),
                is_allowed: allowed.contains(&number),
            }
        };
        folders.take_while(|folder| folder.exists()).enumerate().map(core).collect()
    }

    /// The cores that the calling thread may run on, and so those that it starts.
    pub(super) fn allowed() -> Vec<usize> {
        let mut mask: Mask = [0; _];
        // SAFETY: it writes no more than the size that it is given.
        unsafe { libc::sched_getaffinity(0, size_of::<Mask>(), mask.as_mut_ptr().cast()) };
        (0..mask.len() * BITS).filter(|core| mask[core / BITS] >> (core % BITS) & 1 == 1).collect()
    }

    /// Keeps the calling thread on `cores`, if there are any and the system lets it.
    pub fn pin(cores: &[usize]) {
        let mut mask: Mask = [0; _];
        cores.iter().for_each(|core| mask[core / BITS] |= 1 << (core % BITS));
        if !cores.is_empty() {
            // SAFETY: it reads no more than the size that it is given.
            unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), mask.as_ptr().cast()) };
        }
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod system {
    pub(super) fn cores() -> Vec<super::Core> {
        Vec::new()
    }

    pub fn pin(_cores: &[usize]) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many cores, their implementer and part, and their capacity.
    type Cluster = (usize, u64, u64);
    const SNAPDRAGON_855: &[Cluster] = &[(4, 0x51805, 378), (3, 0x51804, 871), (1, 0x51804, 1024)];
    const TENSOR: &[Cluster] = &[(4, 0x41d05, 160), (2, 0x41d0b, 498), (2, 0x41d44, 1024)];

    fn cores(clusters: &[Cluster]) -> Vec<Core> {
        let cluster = |&(count, design, capacity): &Cluster| {
            let midr = Some(design >> 12 << 24 | 0x1f << 16 | (design & 0xfff) << 4 | 2);
            vec![Core { capacity: Some(capacity), midr, is_allowed: true }; count]
        };
        clusters.iter().flat_map(cluster).collect()
    }

    /// The designs and their order are the chips'. Capacities vary by kernel, and are typical ones.
    #[test]
    fn phones_keep_all_but_their_little_cores() {
        let phones: [(&str, &[Cluster], _); 9] = [
            ("Snapdragon 855", SNAPDRAGON_855, 4..8),
            ("Tensor", TENSOR, 4..8),
            (
                "Snapdragon 8 Gen 2",
                &[(3, 0x41d46, 280), (2, 0x41d4d, 855), (2, 0x41d47, 855), (1, 0x41d4e, 1024)],
                3..8,
            ),
            (
                "Snapdragon 8 Gen 3",
                &[(2, 0x41d80, 379), (5, 0x41d81, 923), (1, 0x41d82, 1024)],
                2..8,
            ),
            ("Helio G85", &[(6, 0x41d05, 380), (2, 0x41d0a, 1024)], 6..8),
            ("Kirin 970", &[(4, 0x41d03, 540), (4, 0x41d09, 1024)], 4..8),
            (
                "Snapdragon 8 Elite, with no little core",
                &[(6, 0x51001, 765), (2, 0x51001, 1024)],
                0..0,
            ),
            ("Helio P35, with no other", &[(4, 0x41d03, 1024), (4, 0x41d03, 801)], 0..0),
            ("Raspberry Pi 5", &[(4, 0x41d0b, 1024)], 0..0),
        ];
        for (name, clusters, big) in phones {
            assert_eq!(choose(&cores(clusters)), Vec::from_iter(big), "{name}");
        }
    }

    #[test]
    fn either_file_is_enough_and_with_neither_all_cores_compute() {
        let with = |change: fn(Core) -> Core| {
            choose(&cores(TENSOR).into_iter().map(change).collect::<Vec<_>>())
        };
        assert_eq!(with(|core| Core { midr: None, ..core }), [4, 5, 6, 7]);
        assert_eq!(with(|core| Core { capacity: None, ..core }), [4, 5, 6, 7]);
        assert!(with(|core| Core { midr: None, capacity: None, ..core }).is_empty());
    }

    #[test]
    fn only_allowed_cores_are_taken() {
        for (allowed, big) in [(0..6, 4..6), (3..5, 4..5), (0..4, 0..0), (5..8, 0..0), (0..0, 0..0)]
        {
            let mut cores = cores(SNAPDRAGON_855);
            (0..).zip(&mut cores).for_each(|(at, core)| core.is_allowed = allowed.contains(&at));
            assert_eq!(choose(&cores), Vec::from_iter(big), "{allowed:?}");
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn sysfs_is_read_as_the_kernel_writes_it() {
        let folder = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("cpu0/regs/identification/midr_el1", "0x00000000412fd050\n"),
            ("cpu1/cpu_capacity", "250\n"),
            ("cpu2/cpu_capacity", "1024\n"),
            ("cpu3/cpu_capacity", "nonsense\n"),
            ("cpu4/cpu_capacity", "1024\n"),
        ] {
            let file = folder.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        assert_eq!(choose(&system::read(folder.path(), &[0, 1, 2, 3])), [2, 3]);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn threads_are_counted_and_pinned_unless_more_are_wanted() {
        let all = system::allowed();
        let start = |wanted, big: &[usize]| {
            let threads = super::super::Threads::on(wanted, big.to_vec()).unwrap();
            (threads.count(), threads.each(&mut [()], |()| system::allowed()).concat())
        };
        let last = &all[all.len() - 1..];
        assert_eq!(start(None, last), (1, last.to_vec()));
        assert_eq!(start(Some(1), last), (1, last.to_vec()));
        assert_eq!(start(Some(3), last), (3, all.clone()));
        assert_eq!(start(None, &[1023]), (1, all.clone()), "a core that is not there");
        assert_eq!(system::allowed(), all, "the caller's thread is left alone");
    }
}
