//! The whole command, over real git repositories. The checks in them need a POSIX shell.

mod base;
mod changes;
mod checks_file;
mod execute;
mod explicit;
mod repository;
mod routing;
mod saved;
