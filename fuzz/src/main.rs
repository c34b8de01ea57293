//! One fuzzer for every target. `PAWL_FUZZ_TARGET` names the one to run, and its seeds go to `corpus/NAME`.

#![no_main]

use std::sync::LazyLock;

use pawl_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("PAWL_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        eprintln!("The targets are:");
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        std::process::exit(2)
    })
});

fn sow() -> std::io::Result<()> {
    let folder = std::path::Path::new("corpus").join(TARGET.name);
    std::fs::create_dir_all(&folder)?;
    let mut seeds = (TARGET.seeds)().into_iter().enumerate();
    seeds.try_for_each(|(at, seed)| std::fs::write(folder.join(format!("seed-{at}")), seed))
}

libfuzzer_sys::fuzz_target!(init: sow().expect("the seeds are written"), |bytes: &[u8]| {
    (TARGET.run)(bytes);
});
