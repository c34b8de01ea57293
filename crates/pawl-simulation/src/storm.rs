//! The faults that are tied to no step, and the outsider who changes documents behind Pawl's back.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::task::JoinSet;

use crate::cluster::Cluster;
use crate::policy::DOCS;
use crate::world::Harm;

const CLOCK_JUMP_MS_MAX: u64 = 20_000;

pub(crate) fn begin(cluster: &Arc<Cluster>, tasks: &mut JoinSet<()>) {
    let cluster = cluster.clone();
    tasks.spawn(async move {
        while !cluster.world.is_calm() {
            strike(&cluster);
            cluster.world.pause(1, 1000).await;
        }
    });
}

fn strike(cluster: &Cluster) {
    let world = &cluster.world;
    let living: Vec<_> = world.lives.lock().iter().filter(|life| life.goes_on()).cloned().collect();
    let victim = world.pick(&living);
    victim.iter().for_each(|life| _ = world.survives(life, 15, "crash at any moment"));
    if world.harms(Harm::Clock, 8) {
        let by_ms = world.between(1, CLOCK_JUMP_MS_MAX) as i64;
        world.jump_clock(if world.chance(50) { by_ms } else { -by_ms });
    }
    // One process is restarted with the new epoch, and the others run on with the old.
    if world.injects(Harm::Epoch, 3, "epoch is raised") {
        cluster.epoch.fetch_add(1, Ordering::Relaxed);
        victim.iter().for_each(|life| world.crash(life));
    }
    if world.chance(12)
        && let Some((doc, field)) = world.pick(&DOCS).zip(world.pick(&["title", "owner"]))
    {
        world.recipient.lock().write(world, doc, field, &format!("outsider {}", cluster.number()));
    }
}
