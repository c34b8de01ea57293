//! What is written is what is read, in the promised order, in the writing transaction and after it.

use std::collections::BTreeMap;
use std::fmt::Debug;

use pawl_core::{ActionId, State, Time};
use pawl_engine::store::{Access, ActionQuery, ActionRow, EventQuery, Listing, StoreError, Tables};

use crate::rig::{ALL, Place, action, append, digest};

/// In the order of their bytes, which is no language's.
const AWKWARD: [&str; 14] =
    ["\0", "\0\0", "\u{1}", "\u{1}\u{1}", "\u{1}\u{2}", " ", "\"{,}\\'%", "B", "NULL", "a", "a\0b", "a b", "é", "🦀"];

/// Returns what `look` finds, which must be the same before the commit and, in another process, after it.
async fn written<T: PartialEq + Debug + Send + 'static>(
    write: fn(&mut dyn Tables) -> Result<(), StoreError>,
    look: fn(&mut dyn Tables) -> Result<T, StoreError>,
) -> T {
    let place = Place::new();
    let within = place.open().await.write(move |tables| look(tables).and(write(tables)).and(look(tables))).await;
    assert_eq!(place.open().await.read(look).await, within);
    within
}

fn ids(tables: &mut dyn Tables, query: ActionQuery<'_>, limit: usize) -> Result<String, StoreError> {
    Ok(tables.actions(&query, limit)?.into_iter().map(|row| row.id.0).collect::<Vec<_>>().join(" "))
}

#[tokio::test]
async fn items_hold_any_text_and_sort_by_their_bytes() {
    let write = |tables: &mut dyn Tables| AWKWARD.iter().rev().try_for_each(|text| tables.put_item(text, Some(text)));
    let found = written(write, |tables| {
        Ok((tables.items("", "\u{10ffff}", ALL)?, tables.items("a", "a b", ALL)?, tables.item("a\0b")?))
    });
    let pairs = |texts: &[&str]| texts.iter().map(|text| (text.to_string(), text.to_string())).collect::<Vec<_>>();
    assert_eq!(found.await, (pairs(&AWKWARD), pairs(&["a", "a\0b"]), Some("a\0b".into())));
}

#[tokio::test]
async fn items_behave_as_a_map_whatever_the_order_of_reads_and_writes() {
    let place = Place::new();
    let (process, mut model) = (place.open().await, BTreeMap::<String, String>::new());
    for round in 0..40 {
        let start = model.clone();
        let steps = process.write(move |tables| {
            let (mut model, mut pairs) = (start.clone(), Vec::new());
            for step in 0..40 {
                let [kind, a, b, limit, ..] = digest(round * 100 + step).0;
                let (key, to, limit) = (format!("{}", a % 6), format!("{}", b % 7), usize::from(limit % 8));
                match kind % 5 {
                    0 => tables.put_item(&key, None).map(|()| _ = model.remove(&key))?,
                    1 => tables.put_item(&key, Some(&to)).map(|()| _ = model.insert(key, to))?,
                    2 => pairs.push((format!("{:?}", tables.item(&key)?), format!("{:?}", model.get(&key)))),
                    _ => {
                        let within: Vec<_> =
                            model.iter().filter(|(k, _)| (&key..&to).contains(k)).take(limit).collect();
                        pairs.push((format!("{:?}", tables.items(&key, &to, limit)?), format!("{within:?}")));
                    }
                }
            }
            Ok((model, pairs))
        });
        let (after, pairs) = steps.await;
        pairs.iter().for_each(|(found, expected)| assert_eq!(found, expected, "in round {round}"));
        model = after;
    }
}

#[tokio::test]
async fn events_are_found_by_subject_and_by_place() {
    let write = |tables: &mut dyn Tables| {
        let events = [("b", 1), ("a", 1), ("b", 2), ("B", 1), ("b", 3)];
        events
            .iter()
            .try_for_each(|(name, version)| append(tables, name, *version, &format!("{name}{version}")).map(drop))
    };
    let found = written(write, |tables| {
        let queries = [
            (EventQuery::Of("b"), ALL),
            (EventQuery::Of("b"), 2),
            (EventQuery::LastOf("b"), 1),
            (EventQuery::LastOf("b"), ALL),
            (EventQuery::LastOf("c"), 1),
            (EventQuery::AfterSubject("", 0), ALL),
            (EventQuery::AfterSubject("b", 1), 1),
            (EventQuery::AfterPlace(0, 0), ALL),
            (EventQuery::AfterPlace(0, 3), ALL),
            (EventQuery::AfterPlace(0, i64::MAX as u64), 1),
        ];
        let bodies = |(query, limit)| Ok(tables.events(&query, limit)?.into_iter().map(|row| row.body).collect());
        queries.into_iter().map(bodies).collect::<Result<Vec<String>, _>>()
    });
    assert_eq!(found.await, ["b1b2b3", "b1b2", "b3", "b3b2b1", "", "B1a1b1b2b3", "b2", "b1a1b2B1b3", "B1b3", ""]);
}

#[tokio::test]
async fn events_and_actions_hold_any_text() {
    let place = Place::new();
    let row =
        |text: &str, at| ActionRow { run: text.into(), caller: text.into(), body: text.into(), ..action(text, at) };
    let write = move |tables: &mut dyn Tables| {
        let both = |(text, at)| tables.put_action(row(text, at), true).and(append(tables, text, 1, text));
        AWKWARD.into_iter().zip(0..).map(both).collect::<Result<Vec<_>, _>>()
    };
    let (events, process) = (place.open().await.write(write).await, place.open().await);
    assert_eq!(process.read(|tables| tables.events(&EventQuery::AfterSubject("", 0), ALL)).await, events);
    for (text, at) in AWKWARD.into_iter().zip(0..) {
        let listing = Listing { run: Some(text.into()), ..Listing::default() };
        let listed = process.read(move |tables| tables.actions(&ActionQuery::Listed(&listing), ALL)).await;
        let by_id = process.write(move |tables| tables.actions(&ActionQuery::Id(&ActionId(text.into())), 1)).await;
        assert_eq!((listed, by_id), (vec![row(text, at)], vec![row(text, at)]));
    }
}

#[tokio::test]
async fn a_large_payload_comes_back_whole() {
    let write = |tables: &mut dyn Tables| append(tables, "large", 1, &"0123456789".repeat(600_000)).map(drop);
    let found = written(write, |tables| Ok(tables.events(&EventQuery::Of("large"), 1)?.pop().map(|row| row.payload)));
    assert!(found.await == Some(Some("0123456789".repeat(600_000))));
}

#[tokio::test]
async fn dropping_payloads_keeps_digests_later_events_and_other_subjects() {
    let write = |tables: &mut dyn Tables| {
        append(tables, "a", 1, "old")?;
        append(tables, "b", 1, "other")?;
        tables.drop_payloads("a")?;
        append(tables, "a", 2, "new").map(drop)
    };
    let found = written(write, |tables| tables.events(&EventQuery::AfterSubject("", 0), ALL)).await;
    assert_eq!(found.iter().map(|row| row.payload.as_deref()).collect::<Vec<_>>(), [None, Some("new"), Some("other")]);
    assert_eq!(found[0].payload_digest, Some(digest("old")));
}

#[tokio::test]
async fn actions_are_found_in_every_way() {
    let write = |tables: &mut dyn Tables| {
        let (content, key) = (digest("same"), Some(digest("key")));
        let rows = [
            ActionRow { content, key, state: State::Done, started: Some(Time(50)), ..action("ab", 10) },
            ActionRow { content, run: "other".into(), ..action("ac", 20) },
            ActionRow { key, state: State::Unknown, started: Some(Time(40)), ..action("b", 30) },
            ActionRow { content, state: State::Denied, caller: "other".into(), ..action("c", 40) },
        ];
        rows.into_iter().try_for_each(|row| tables.put_action(row, true))
    };
    let found = written(write, |tables| {
        let mut list = |listing| ids(tables, ActionQuery::Listed(&listing), ALL);
        Ok([
            list(Listing::default())?,
            list(Listing { state: Some(State::Done), ..Listing::default() })?,
            list(Listing { state: Some(State::Unknown), ..Listing::default() })?,
            list(Listing { run: Some("run".into()), since: Some(Time(30)), ..Listing::default() })?,
            list(Listing { before: Some((Time(30), ActionId("b".into()))), ..Listing::default() })?,
            ids(tables, ActionQuery::Id(&ActionId("a".into())), 1)?,
            ids(tables, ActionQuery::IdPrefix("ac"), ALL)?,
            tables.actions(&ActionQuery::IdPrefix("a"), ALL)?.len().to_string(),
            ids(tables, ActionQuery::Content(digest("same")), 2)?,
            ids(tables, ActionQuery::UnsettledContent(digest("same")), ALL)?,
            ids(tables, ActionQuery::Key(digest("key")), ALL)?,
            ids(tables, ActionQuery::StartedBy("caller"), ALL)?,
        ])
    });
    assert_eq!(found.await, ["c b ac ab", "ab", "b", "c b", "ac ab", "", "ac", "2", "c ac", "ac", "b ab", "ab b"]);
}

#[tokio::test]
async fn an_action_moves_on_and_is_seen_to() {
    let place = Place::new();
    let process = place.open().await;
    let find = |tables: &mut dyn Tables| tables.actions(&ActionQuery::Id(&ActionId("a".into())), 1);
    let moved = |state, body: &str| ActionRow { state, started: Some(Time(2)), body: body.into(), ..action("a", 1) };
    let opened = process.submit(Access::Write, &[digest("a")], move |tables| {
        let before = ids(tables, ActionQuery::Content(digest("a")), ALL)?;
        tables.put_action(action("a", 1), true)?;
        tables.put_action(moved(State::Started, "one"), false)?;
        Ok((before, tables.actions(&ActionQuery::Content(digest("a")), ALL)?))
    });
    assert_eq!(opened.await.unwrap(), (String::new(), vec![moved(State::Started, "one")]));
    let within = process
        .write(move |tables| find(tables).and(tables.put_action(moved(State::Done, "two"), false)).and(find(tables)));
    assert_eq!(within.await, [moved(State::Done, "two")]);
    assert_eq!(process.read(find).await, [moved(State::Done, "two")]);
}
