//! Holds the store to plain SQL on the indexed tables, over seeded histories of several processes, with rollbacks and
//! crashes. Every answer must be the same.

use std::path::Path;

use pawl_core::limits::TAIL_SLOTS_MAX;
use pawl_core::{ActionId, Digest, Owner, State, Time};

use super::connect::Database;
use super::liveness::Liveness;
use super::recent::Write;
use super::tables::{Begin, Sql};
use super::tail::Tail;
use super::transaction::{Transaction, WriteTo};
use crate::store::{ActionQuery, ActionRow, EventQuery, EventRow, Head, Listing, StoreError, Tables};

const SUBJECTS: [&str; 6] = ["clock", "key", "a/1", "a/2", "a/é", "b/"];

#[derive(Clone)]
struct Dice(Digest);

impl Dice {
    fn below(&mut self, end: u64) -> u64 {
        self.0 = Digest::of(&[&self.0.0]);
        u64::from_be_bytes(*self.0.0.first_chunk().unwrap()) % end
    }

    fn name(&mut self, end: u64) -> String {
        self.below(end).to_string()
    }

    fn digest(&mut self) -> Digest {
        Digest([self.below(4) as u8; 32])
    }

    /// Now and then it fills several slots, or the whole tail.
    fn text(&mut self) -> String {
        let length = [TAIL_SLOTS_MAX * 1000, 3000, 3000, 3000].get(self.below(60) as usize).map_or(20, |long| *long);
        self.name(100).repeat(length as usize)
    }

    fn state(&mut self) -> State {
        [State::Proposed, State::Started, State::Done, State::Unknown, State::Denied][self.below(5) as usize]
    }
}

/// Does one thing that the dice choose, and gives what the tables answered. An error is one of the answers.
fn step(tables: &mut dyn Tables, dice: &mut Dice) -> Result<String, StoreError> {
    let (subject, limit) = (SUBJECTS[dice.below(6) as usize], [0, 1, 1, 2, 5, 30, usize::MAX][dice.below(7) as usize]);
    let (head, number) = (tables.head()?, dice.below(150));
    let (id, created) = (ActionId(format!("{:x}", number * 37 % 151)), Time(number.cast_signed()));
    let answer: Box<dyn std::fmt::Debug> = match dice.below(40) {
        0..6 => {
            let last = tables.events(&EventQuery::LastOf(subject), 1)?.pop().map_or(0, |row| row.version);
            let (seq, version) = (head.seq + 1, (last + u64::from(dice.below(40) > 0)).max(1));
            let (body, payload, payload_digest) = (dice.name(9), Some(dice.text()), Some(dice.digest()));
            let (subject, at, mac) = (subject.into(), Time(seq.cast_signed()), dice.0);
            tables
                .append(EventRow { lane: 0, seq, subject, version, at, body, payload_digest, mac, payload })
                .map(Box::new)?
        }
        6..14 => {
            let (state, body, mac) = (dice.state(), dice.text(), dice.digest());
            let started = Some(Time(dice.below(20).cast_signed())).filter(|started| started.0 > 5);
            let (run, caller, content, key) = (dice.name(3), dice.name(3), dice.digest(), Some(dice.digest()));
            let found = tables.actions(&ActionQuery::Id(&id), 1)?.pop();
            let new = found.is_none() || dice.below(40) == 0;
            let row = match found {
                Some(row) => ActionRow { state, started, body, mac, ..row },
                None => ActionRow { id, created, started, state, run, caller, content, key, body, mac },
            };
            tables.put_action(row, new).map(Box::new)?
        }
        14..19 => {
            tables.put_item(&dice.name(30), Some(dice.text()).filter(|_| number > 60).as_deref()).map(Box::new)?
        }
        19 if number < 15 => tables.drop_payloads(subject).map(Box::new)?,
        19..21 => Box::new(tables.item(&dice.name(30))?),
        21..24 => Box::new(tables.items(&dice.name(30), &dice.name(100), limit)?),
        24 => Box::new(tables.events(&EventQuery::Of(subject), limit)?),
        25 | 26 => Box::new(tables.events(&EventQuery::LastOf(subject), limit)?),
        27 => Box::new(tables.events(&EventQuery::AfterPlace(u32::from(number < 9), dice.below(head.seq + 2)), limit)?),
        28 => Box::new(tables.events(&EventQuery::AfterSubject(subject, dice.below(head.seq / 5 + 1)), limit)?),
        29 => {
            let after = EventQuery::AfterPlace(0, dice.below(head.seq + 1));
            let row = tables.events(&after, 1)?.pop().map_or(head, |row| Head { lane: 0, seq: row.seq, mac: row.mac });
            Box::new((tables.has_event(&row)?, tables.has_event(&Head { mac: dice.0, ..row })?, tables.reading()?.last))
        }
        30 => Box::new(tables.actions(&ActionQuery::Id(&id), limit)?),
        31 => {
            let mut rows = tables.actions(&ActionQuery::IdPrefix(&dice.name(9)), usize::MAX)?;
            rows.sort_by_key(|row| row.created);
            Box::new(rows)
        }
        32 => Box::new(tables.actions(&ActionQuery::Content(dice.digest()), limit)?),
        33 => Box::new(tables.actions(&ActionQuery::UnsettledContent(dice.digest()), limit)?),
        34 => Box::new(tables.actions(&ActionQuery::Key(dice.digest()), limit)?),
        35 => Box::new(tables.actions(&ActionQuery::StartedBy(&dice.name(3)), limit)?),
        _ => {
            let listing = Listing {
                state: Some(dice.state()).filter(|_| dice.below(2) == 0),
                run: Some(dice.name(3)).filter(|_| dice.below(3) == 0),
                since: Some(Time(dice.below(150).cast_signed())).filter(|_| dice.below(3) == 0),
                before: Some((created, id)).filter(|_| dice.below(3) == 0),
            };
            Box::new(tables.actions(&ActionQuery::Listed(&listing), limit)?)
        }
    };
    Ok(format!("{head:?} {answer:?}"))
}

fn everything(tables: &mut dyn Tables) -> impl PartialEq + use<> {
    let events = tables.events(&EventQuery::AfterPlace(0, 0), usize::MAX).unwrap();
    let actions = tables.actions(&ActionQuery::Listed(&Listing::default()), usize::MAX).unwrap();
    (events, actions, tables.items("", "~", usize::MAX).unwrap())
}

fn process(file: &Path) -> (Database, Tail) {
    let database = Database::open(Some(file)).unwrap();
    // No power is lost here.
    database.connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
    (database, Tail::default())
}

/// Returns the most slots that the tail had.
fn history(seed: u64) -> i64 {
    let (folder, mut dice) = (tempfile::tempdir().unwrap(), Dice(Digest::of(&[&seed.to_be_bytes()])));
    let (file, nobody) = (folder.path().join("journal.db"), Liveness::new(None, Owner::NONE));
    let (mut processes, mut plain) = ([(); 3].map(|()| process(&file)), Database::open(None).unwrap());
    let mut slots_max = 0;
    for turn in 0..250 {
        let (database, tail) = &mut processes[dice.below(3) as usize];
        let write_to = if dice.below(50) == 0 { WriteTo::Tables } else { WriteTo::Tail };
        let sql = Sql::begin(database, &nobody, Begin::Write).unwrap();
        let mut tested = Transaction::new(sql, std::mem::take(tail), write_to).unwrap();
        let mut expected = Sql::begin(&mut plain, &nobody, Begin::Write).unwrap();
        let succeeded = (0..dice.below(10)).all(|_| {
            let (found, wanted) = (step(&mut tested, &mut dice.clone()).ok(), step(&mut expected, &mut dice).ok());
            assert!(found == wanted, "seed {seed}, turn {turn}:\n{:.900}", format!("{found:?}"));
            wanted.is_some()
        });
        if succeeded && dice.below(10) > 0 {
            *tail = expected.commit().and(tested.commit()).unwrap();
        } else {
            drop((tested, expected));
        }
        if dice.below(20) == 0 {
            processes[dice.below(3) as usize] = process(&file);
        }
        let count = "SELECT count(*) FROM tail";
        slots_max = slots_max.max(processes[0].0.connection.query_row(count, [], |row| row.get(0)).unwrap());
    }
    let expected = everything(&mut Sql::begin(&mut plain, &nobody, Begin::Read).unwrap());
    for ((mut database, tail), write_to) in processes.into_iter().zip([WriteTo::Tail, WriteTo::Tables, WriteTo::Tail]) {
        let mut tested = Transaction::new(Sql::begin(&mut database, &nobody, Begin::Write).unwrap(), tail, write_to);
        assert!(everything(tested.as_mut().unwrap()) == expected, "seed {seed}");
        tested.and_then(Transaction::commit).unwrap();
    }
    let tables = everything(&mut Sql::begin(&mut process(&file).0, &nobody, Begin::Read).unwrap());
    assert!(tables == expected, "seed {seed}: the tables have not caught up");
    slots_max
}

/// `PAWL_HISTORIES` sets how many.
#[test]
fn every_answer_is_that_of_plain_tables() {
    let seeds = std::env::var("PAWL_HISTORIES").map_or(4, |count| count.parse().unwrap());
    let slots = (0..seeds).map(history).max().unwrap();
    assert!((20..=TAIL_SLOTS_MAX.cast_signed()).contains(&slots), "{slots}");
}

fn commit(process: &mut (Database, Tail), work: impl FnOnce(&mut dyn Tables)) {
    let (nobody, (database, tail)) = (Liveness::new(None, Owner::NONE), process);
    let sql = Sql::begin(database, &nobody, Begin::Write).unwrap();
    sql.pad_log();
    let mut transaction = Transaction::new(sql, std::mem::take(tail), WriteTo::Tail).unwrap();
    work(&mut transaction);
    *tail = transaction.commit().unwrap();
}

#[test]
fn a_process_forgets_what_a_restored_file_has_lost() {
    let folder = tempfile::tempdir().unwrap();
    let [mut one, mut other] = [(); 2].map(|()| process(&folder.path().join("journal.db")));
    for key in ["kept", "lost"] {
        commit(&mut one, |tables| tables.put_item(key, Some("")).unwrap());
    }
    other.0.connection.execute_batch("DELETE FROM tail WHERE slot = 1").unwrap();
    commit(&mut other, |tables| tables.put_item("later", Some("")).unwrap());
    let expected = ["kept", "later"].map(|key| (key.to_owned(), String::new()));
    commit(&mut one, |tables| assert_eq!(tables.items("", "~", 9).unwrap(), expected));
}

#[test]
fn a_padded_log_is_recovered_whole() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    let (mut writer, mut sizes) = (process(&file("journal.db")), Vec::new());
    for number in 1..=200 {
        commit(&mut writer, |tables| tables.put_item(&number.to_string(), Some("")).unwrap());
        sizes.push(file("journal.db-wal").metadata().unwrap().len());
    }
    sizes.dedup();
    assert!(sizes.len() < 40, "most commits leave the log's size alone: {sizes:?}");
    // As after a crash: the copy has no index of its log.
    for suffix in ["", "-wal"] {
        std::fs::copy(file(&format!("journal.db{suffix}")), file(&format!("copy.db{suffix}"))).unwrap();
    }
    commit(&mut process(&file("copy.db")), |tables| assert_eq!(tables.items("", "~", 999).unwrap().len(), 200));
}

#[test]
fn the_layout_of_a_write_is_that_of_the_format() {
    let (digest, id) = (Digest([7; 32]), ActionId("i".into()));
    let (subject, body, payload, payload_digest) = ("s".into(), "b".into(), Some("p".into()), Some(digest));
    let event =
        EventRow { lane: 0, seq: 1, subject, version: 2, at: Time(3), body, payload_digest, mac: digest, payload };
    let (run, caller, body, started) = ("r".into(), "c".into(), "b".into(), Some(Time(2)));
    let (created, state, content, key, mac) = (Time(1), State::Done, digest, None, digest);
    let action = ActionRow { id, created, started, state, run, caller, content, key, body, mac };
    let writes = [Write::Event(event), Write::Action(action, true), Write::Item("k".into(), Some("v".into()))];
    let stored =
        writes.map(|write| hex::encode(postcard::to_allocvec(&write).unwrap()).replace(&digest.to_string(), "D"));
    assert_eq!(stored, ["0000010173020601620120D20D010170", "010169020104030172016320D00016220D01", "02016b010176"]);
    let states =
        "proposed approved started done failed unsent unknown abandoned undone denied expired superseded stale";
    let by_number = (0..13).map(|number| postcard::from_bytes::<State>(&[number]).unwrap().to_string());
    assert_eq!(Vec::from_iter(by_number).join(" "), states);
}
