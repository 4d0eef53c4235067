//! How much state this process has room for, so that a run fails with a message before the system ends it with none.

use std::fs;
use std::path::Path;

/// The rest is for batches, the allocator's overhead, a collection's old room while it grows, and a checkpoint's copy.
const STATE_SHARE_DIVISOR: u64 = 2;

/// None where the system does not say.
pub fn room_for_state() -> Option<u64> {
    Some(usable_bytes(&|path| fs::read_to_string(path).ok())? / STATE_SHARE_DIVISOR)
}

type Read<'a> = &'a dyn Fn(&Path) -> Option<String>;

/// The least of the machine's memory, the process's own limits, and those of its control groups.
fn usable_bytes(read: Read<'_>) -> Option<u64> {
    let number = |file: &str, label: &str| {
        let text = read(Path::new(file))?;
        text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    let machine = number("/proc/meminfo", "MemTotal:").map(|kibibytes| kibibytes << 10);
    let own = ["Max address space", "Max data size"].map(|label| number("/proc/self/limits", label));
    own.into_iter().chain([machine, control_group_bytes(read)]).flatten().min()
}

fn control_group_bytes(read: Read<'_>) -> Option<u64> {
    let groups = read(Path::new("/proc/self/cgroup"))?;
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, file) = match controllers {
            "" => ("/sys/fs/cgroup", "memory.max"),
            "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        // A parent's limit also binds, and a container sees its own group as the root.
        let limit = |group: &Path| read(&Path::new(root).join(group).join(file))?.trim().parse::<u64>().ok();
        Path::new(group).ancestors().filter_map(limit).min()
    });
    limits.min()
}

#[test]
fn the_least_limit_counts() {
    let machine = ("/proc/meminfo", "MemTotal:       8000 kB\nMemFree:  10 kB\n");
    let usable = |files: &[(&str, &str)]| {
        usable_bytes(&|path| files.iter().find(|(name, _)| Path::new(name) == path).map(|(_, text)| text.to_string()))
    };
    assert_eq!(usable(&[]), None);
    assert_eq!(usable(&[machine]), Some(8_192_000));
    let own = "Max data size     unlimited    unlimited    bytes\nMax address space    5000    unlimited    bytes\n";
    assert_eq!(usable(&[machine, ("/proc/self/limits", own)]), Some(5000));
    let nested = [("/sys/fs/cgroup/a/b/memory.max", "max\n"), ("/sys/fs/cgroup/a/memory.max", "4000\n")];
    assert_eq!(usable(&[machine, ("/proc/self/cgroup", "0::/a/b\n"), nested[0], nested[1]]), Some(4000));
    let contained = ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n");
    assert_eq!(usable(&[machine, ("/proc/self/cgroup", "4:memory:/box/1\n1:cpu:/\n0::/\n"), contained]), Some(3000));
}
