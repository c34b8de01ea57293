//! A wall of parcel lockers: which door a parcel gets, and when it is sent back.

use std::collections::BTreeMap;

pub const HOLD_HOURS: u64 = 72;
pub const ATTEMPTS_MAX: u8 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    Small,
    Medium,
    Large,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Parcel {
    pub size: Size,
    pub code: u32,
    pub arrived_hour: u64,
    pub attempts: u8,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    Full,
    Empty,
    WrongCode,
    Blocked,
}

/// Tells a recipient what happened to a parcel.
pub trait Notifier {
    fn notify(&mut self, door: u16, message: &str);
}

pub struct Silent;

impl Notifier for Silent {
    fn notify(&mut self, _door: u16, _message: &str) {}
}

#[derive(Default)]
pub struct Outbox {
    pub messages: Vec<String>,
}

impl Notifier for Outbox {
    fn notify(&mut self, door: u16, message: &str) {
        self.messages.push(format!("door {door}: {message}"));
    }
}

pub struct Wall {
    doors: BTreeMap<u16, Size>,
    parcels: BTreeMap<u16, Parcel>,
}

impl Wall {
    pub fn new(sizes: &[Size]) -> Self {
        Self { doors: (1..).zip(sizes.iter().copied()).collect(), parcels: BTreeMap::new() }
    }

    pub fn deposit(&mut self, parcel: Parcel, notifier: &mut dyn Notifier) -> Result<u16, Refusal> {
        let door = self.smallest_free_door(parcel.size).ok_or(Refusal::Full)?;
        self.parcels.insert(door, parcel);
        notifier.notify(door, "your parcel has arrived");
        Ok(door)
    }

    fn smallest_free_door(&self, size: Size) -> Option<u16> {
        let fitting = self.doors.iter().filter(|(door, own)| **own >= size && self.is_free(**door));
        fitting.min_by_key(|(_, own)| **own).map(|(door, _)| *door)
    }

    fn is_free(&self, door: u16) -> bool {
        !self.parcels.contains_key(&door)
    }

    pub fn open(&mut self, door: u16, code: u32) -> Result<Parcel, Refusal> {
        let parcel = self.parcels.get_mut(&door).ok_or(Refusal::Empty)?;
        check_code(parcel, code)?;
        self.parcels.remove(&door).ok_or(Refusal::Empty)
    }

    /// Empties the doors whose parcels nobody came for.
    pub fn sweep(&mut self, hour: u64, notifier: &mut dyn Notifier) -> Vec<Parcel> {
        let overdue: Vec<u16> =
            self.parcels.iter().filter(|(_, parcel)| is_overdue(parcel, hour)).map(|(door, _)| *door).collect();
        for door in &overdue {
            notifier.notify(*door, "your parcel is going back");
        }
        overdue.iter().filter_map(|door| self.parcels.remove(door)).collect()
    }
}

fn check_code(parcel: &mut Parcel, code: u32) -> Result<(), Refusal> {
    if parcel.attempts >= ATTEMPTS_MAX {
        return Err(Refusal::Blocked);
    }
    if parcel.code != code {
        parcel.attempts += 1;
        return Err(Refusal::WrongCode);
    }
    Ok(())
}

fn is_overdue(parcel: &Parcel, hour: u64) -> bool {
    hour.saturating_sub(parcel.arrived_hour) > HOLD_HOURS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parcel(size: Size) -> Parcel {
        Parcel { size, code: 4711, arrived_hour: 0, attempts: 0 }
    }

    #[test]
    fn a_small_parcel_leaves_the_large_door_free() {
        let mut wall = Wall::new(&[Size::Large, Size::Small]);
        assert_eq!(wall.deposit(parcel(Size::Small), &mut Silent), Ok(2));
    }

    #[test]
    fn three_wrong_codes_block_the_door() {
        let mut wall = Wall::new(&[Size::Small]);
        assert_eq!(wall.deposit(parcel(Size::Small), &mut Silent), Ok(1));
        for _ in 0..3 {
            assert_eq!(wall.open(1, 0), Err(Refusal::WrongCode));
        }
        assert_eq!(wall.open(1, 4711), Err(Refusal::Blocked));
    }

    #[test]
    fn the_last_hour_is_not_overdue() {
        assert!(!is_overdue(&parcel(Size::Small), 72));
        assert!(is_overdue(&parcel(Size::Small), 73));
    }
}
