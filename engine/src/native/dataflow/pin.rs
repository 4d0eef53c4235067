//! Binds a worker to a core.

use std::{io, mem};

/// Binds this thread to the `worker`-th of the cores that it may use, going round again if they are fewer.
pub fn to_core(worker: usize) -> io::Result<()> {
    let check = |status| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    // SAFETY: a set of cores is only bits, each call is given its size, and each core is within it.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        check(libc::sched_getaffinity(0, size_of_val(&set), &mut set))?;
        let cores: Vec<usize> = (0..libc::CPU_SETSIZE as usize).filter(|&core| libc::CPU_ISSET(core, &set)).collect();
        libc::CPU_ZERO(&mut set);
        libc::CPU_SET(cores[worker % cores.len()], &mut set);
        check(libc::sched_setaffinity(0, size_of_val(&set), &set))
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    #[test]
    fn workers_go_round_the_cores_one_each() {
        let allowed = |worker| {
            super::to_core(worker).unwrap();
            let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
            status
                .lines()
                .find_map(|line| line.strip_prefix("Cpus_allowed_list:"))
                .unwrap()
                .trim()
                .parse::<usize>()
                .unwrap()
        };
        let cores: Vec<usize> = (0..2).map(|worker| thread::spawn(move || allowed(worker)).join().unwrap()).collect();
        assert!(cores[0] < cores[1] || thread::available_parallelism().unwrap().get() == 1, "{cores:?}");
    }
}
