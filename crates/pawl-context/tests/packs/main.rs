//! Packs of small trees, through the library.
#![cfg(test)]

mod budget;
mod c_like;
mod diff;
mod files;
mod languages;
mod project;
mod question;
mod symbol;
