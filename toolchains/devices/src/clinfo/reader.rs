//! Follows a paste from line to line, and keeps track of whose lines they are.

use super::line::{self, Field, Key};
use super::{ListedDevice, ListedPlatform, Listing, value};
use crate::Platform;

#[derive(Default)]
struct Reader {
    listing: Listing,
    /// The platform whose devices are being described.
    platform: Option<usize>,
    /// Whether its last device takes further lines.
    in_device: bool,
    /// Whether that device is described by AMD's program, which gives the name near the end.
    amd: bool,
    /// The work-item sizes so far, where each has a line of its own.
    sizes: [Option<u64>; 3],
    build_log: Option<String>,
    in_null_platform: bool,
    /// How many lines only clinfo would print.
    recognised: usize,
}

pub fn read(text: &str) -> Option<Listing> {
    let lines = unwrap(super::lines(text));
    let last_line = text.rsplit(['\n', '\r']).next().unwrap_or_default();
    let may_be_cut = !line::clean(last_line).is_empty() && !last_line.ends_with(['`', '>', ']']);
    let mut reader = Reader::default();
    for (index, line) in lines.iter().enumerate() {
        let rest = &lines[index + 1..];
        if !(may_be_cut && rest.is_empty()) || reader.is_whole(line) {
            reader.take(line, rest.first().map(String::as_str));
        }
        if reader.listing.has_second_run {
            break;
        }
    }
    reader.finish()
}

/// Joins a list of extensions that a terminal broke into several lines, even inside a name.
fn unwrap(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut joined: Vec<String> = Vec::new();
    let mut in_list = false;
    for line in lines {
        let (first, others) = line.split_once(' ').unwrap_or((&line, ""));
        let continues = first.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
            && others.split_whitespace().all(|name| name.starts_with("cl") || name == "c");
        match joined.last_mut() {
            Some(list) if in_list && continues && line != "clinfo" => {
                if line.starts_with("cl_") || line.starts_with("cles_") {
                    list.push(' ');
                }
                list.push_str(&line);
            }
            _ => {
                in_list = line.to_lowercase().contains("extensions") && !line.contains("0x");
                joined.push(line);
            }
        }
    }
    joined
}

impl Reader {
    /// Whether a last line with no line end can be trusted: `10` may have been `1024`.
    fn is_whole(&mut self, line: &str) -> bool {
        match self.recognise(line) {
            Some((Key::PlatformCount | Key::DeviceCount | Key::LoaderVersion, _)) | None => true,
            Some((
                Key::Device(Field::Name | Field::Type | Field::LocalType | Field::Images),
                _,
            )) => true,
            Some((Key::Device(Field::WorkGroup), size)) => {
                let sizes = self.last_device().and_then(|last| last.device.max_work_item_sizes);
                sizes.is_some_and(|sizes| value::number(size) == Some(sizes[0]))
            }
            Some((Key::Device(Field::WorkItems), sizes)) => {
                let sizes: Vec<_> = sizes.split(['x', ' ']).collect();
                sizes.iter().all(|size| *size == sizes[0])
            }
            Some((_, value)) => value.ends_with("iB)") || value.ends_with("Hz"),
        }
    }

    fn recognise<'a>(&self, line: &'a str) -> Option<(Key, &'a str)> {
        let amd = || line::recognise_amd(line).filter(|_| self.amd && self.in_device);
        line::recognise(line).or_else(|| amd().map(|(field, value)| (Key::Device(field), value)))
    }

    fn take(&mut self, line: &str, next: Option<&str>) {
        let Some((key, value)) = self.recognise(line) else {
            return self.take_other(line);
        };
        // Other tools put a colon after the same labels. AMD's program counts its platforms first.
        let has_colon = line[..line.len() - value.len()].trim_end().ends_with(':');
        if has_colon && self.recognised == 0 && !self.opens_amd_listing(key, value) {
            return;
        }
        match key {
            Key::PlatformCount | Key::DeviceCount => return self.take_count(key, value),
            Key::NullPlatform => self.in_null_platform = true,
            Key::LoaderVendor => self.listing.loader = value::text(value),
            Key::LoaderVersion => {
                let vendor = self.listing.loader.take().unwrap_or_default();
                self.listing.loader = Some(format!("{vendor} {value}").trim().to_owned());
            }
            _ if self.in_null_platform => {}
            Key::PlatformName if self.introduces_devices(next) => self.select(value),
            Key::PlatformName
            | Key::PlatformVendor
            | Key::PlatformVersion
            | Key::PlatformProfile => {
                self.describe_platform(key, value);
            }
            Key::Device(field) => self.describe_device(field, value, has_colon),
            Key::Other => {}
        }
        // One line is enough if it has clinfo's columns, and not if it could start a sentence.
        self.recognised += if line.contains("   ") || line.starts_with("CL_") { 2 } else { 1 };
    }

    fn opens_amd_listing(&self, key: Key, value: &str) -> bool {
        match key {
            Key::PlatformCount | Key::PlatformProfile => true,
            Key::Device(Field::Type) => value.starts_with("CL_DEVICE_TYPE_"),
            _ => false,
        }
    }

    fn take_count(&mut self, key: Key, value: &str) {
        let Some(count) = value::number(value).and_then(|count| count.try_into().ok()) else {
            return;
        };
        self.recognised += 2;
        if key == Key::DeviceCount {
            if self.platform().device_count.is_some() {
                self.select("");
            }
            self.platform().device_count = Some(count);
        } else if self.listing.platform_count.is_some() {
            self.listing.has_second_run = true;
        } else {
            // Whatever came before was `--list`, or an excerpt of what follows.
            let listing = Listing { platform_count: Some(count), ..Listing::default() };
            *self = Self { listing, recognised: self.recognised, ..Self::default() };
        }
    }

    fn take_other(&mut self, line: &str) {
        if let Some((key, name)) = line::recognise_list(line) {
            self.take_list(key, name);
        } else if line.starts_with("ERROR: clGetPlatformIDs(") {
            self.take_count(Key::PlatformCount, "0");
        } else if line.starts_with("ERROR: clGetDeviceIDs(") && self.recognised > 0 {
            self.take_count(Key::DeviceCount, "0");
        } else if line.contains("=== CL_PROGRAM_BUILD_LOG ===") {
            self.build_log = Some(String::new());
        } else if let Some(log) = &mut self.build_log {
            log.extend([line, "\n"]);
        }
    }

    fn take_list(&mut self, key: Key, name: &str) {
        if self.listing.platform_count.is_some() {
            return;
        }
        if key == Key::PlatformName {
            // The list has nothing between a platform and its devices, so none means none.
            if let Some(last) = self.listing.platforms.last_mut() {
                last.device_count = Some(last.devices.len());
            }
            self.select(name);
            self.recognised += 2;
        } else if self.platform.is_some() {
            self.describe_device(Field::Name, name, false);
        }
    }

    /// A platform is named once among its properties, and again before its devices.
    fn introduces_devices(&self, next: Option<&str>) -> bool {
        let all_described = self.listing.platform_count.is_some_and(|count| {
            self.listing.platforms.iter().filter(|listed| !listed.platform.name.is_empty()).count()
                >= count
        });
        let next = next.and_then(line::recognise).map(|(key, _)| key);
        all_described || matches!(next, Some(Key::DeviceCount | Key::Device(_)))
    }

    fn select(&mut self, name: &str) {
        let platforms = &mut self.listing.platforms;
        let unvisited = self.platform.map_or(0, |index| index + 1)..platforms.len();
        let found = unvisited.into_iter().find(|index| platforms[*index].platform.name == name);
        self.platform = Some(found.unwrap_or_else(|| {
            let platform = Platform { name: name.to_owned(), ..Platform::default() };
            platforms.push(ListedPlatform { platform, ..ListedPlatform::default() });
            platforms.len() - 1
        }));
        self.in_device = false;
    }

    /// The forms differ in which property comes first, so a repeated one starts the next platform.
    fn describe_platform(&mut self, key: Key, value: &str) {
        let platforms = &mut self.listing.platforms;
        let repeated = platforms.last().is_none_or(|last| match key {
            Key::PlatformName => !last.platform.name.is_empty(),
            Key::PlatformVendor => last.platform.vendor.is_some(),
            Key::PlatformVersion => last.platform.version.is_some(),
            _ => last.platform.profile.is_some(),
        });
        if repeated {
            platforms.push(ListedPlatform::default());
        }
        let platform = &mut platforms.last_mut().expect("pushed if empty").platform;
        match key {
            Key::PlatformName => platform.name = value.to_owned(),
            Key::PlatformVendor => platform.vendor = value::text(value),
            Key::PlatformVersion => platform.version = value::text(value),
            _ => platform.profile = value::text(value),
        }
    }

    fn describe_device(&mut self, field: Field, value: &str, has_colon: bool) {
        let opens_amd = has_colon && field == Field::Type && value.starts_with("CL_DEVICE_TYPE_");
        let opens = opens_amd || (field == Field::Name && !has_colon);
        if has_colon && !opens_amd && !(self.amd && self.in_device) {
            return;
        }
        if opens || !self.in_device {
            self.platform().devices.push(ListedDevice::default());
            (self.in_device, self.amd, self.sizes) = (true, opens_amd, [None; 3]);
        }
        if let Field::WorkItem(dimension) = field {
            self.sizes[dimension] = value::number(value);
        }
        let (sizes, log) = (self.sizes, self.build_log.take());
        let listed = self.last_device().expect("pushed above");
        value::store(&mut listed.device, field, value);
        if let [Some(x), Some(y), Some(z)] = sizes {
            listed.device.max_work_item_sizes.get_or_insert([x, y, z]);
        }
        if field == Field::KernelMultiple && value.starts_with('<') && !value.contains(": get ") {
            listed.build_failure = Some(log.unwrap_or_default() + value);
        }
        self.in_device = !(self.amd && field == Field::Extensions);
    }

    /// The current platform: the only one described so far, or else one with no name.
    fn platform(&mut self) -> &mut ListedPlatform {
        if self.platform.is_none() {
            let only = self.listing.platforms.first().filter(|_| self.listing.platforms.len() == 1);
            let name = only.map(|only| only.platform.name.clone()).unwrap_or_default();
            self.select(&name);
        }
        &mut self.listing.platforms[self.platform.expect("selected above")]
    }

    fn last_device(&mut self) -> Option<&mut ListedDevice> {
        self.listing.platforms.get_mut(self.platform?)?.devices.last_mut()
    }

    fn finish(mut self) -> Option<Listing> {
        for listed in &mut self.listing.platforms {
            for device in &mut listed.devices {
                device.device.platform = listed.platform.clone();
            }
        }
        let Listing { platform_count, platforms, .. } = &self.listing;
        let says_something = platform_count.is_some() || !platforms.is_empty();
        (self.recognised >= 2 && says_something).then_some(self.listing)
    }
}
