//! A process is alive from its first write until it ends.

use pawl_core::Owner;

use crate::rig::{Place, increment, until};

#[tokio::test]
async fn a_writer_is_alive_until_it_closes() {
    let place = Place::new();
    let (writer, other) = (place.open().await, place.open().await);
    writer.write(|tables| increment(tables, "count")).await;
    assert!(other.sees_alive(&writer).await && writer.sees_alive(&writer).await);
    writer.0.close().await;
    until(async || !other.sees_alive(&writer).await).await;
}

#[tokio::test]
async fn a_store_that_is_dropped_ends_too() {
    let place = Place::new();
    let (writer, other) = (place.open().await, place.open().await);
    writer.write(|tables| increment(tables, "count")).await;
    let owner = writer.0.owner();
    drop(writer);
    let alive = async |owner: Owner| other.read(move |tables| tables.is_alive(&owner)).await;
    until(async || !alive(owner.clone()).await).await;
    assert!(!alive(Owner("nobody".into())).await);
}
