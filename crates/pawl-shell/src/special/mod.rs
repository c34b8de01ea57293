//! Programs whose arguments say too much for a line of data. An entry hands over with `special NAME`.

mod code;
mod columns;
mod databases;
mod files;
mod find;
mod interpreters;
mod names;
mod network;
mod printing;
mod processes;
mod tokens;
mod values;
mod wrappers;

use crate::walk::{Call, Walk};

macro_rules! specials {
    ($($special:ident $method:ident,)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Special { $($special,)* }

        impl Special {
            pub(crate) fn named(name: &str) -> Option<Self> {
                match name { $(stringify!($method) => Some(Self::$special),)* _ => None }
            }
        }

        impl Walk<'_> {
            /// `command` is what follows a wrapper's own options.
            pub(crate) fn special(&mut self, special: Special, call: &Call, command: &[String]) {
                match special { $(Special::$special => self.$method(call, command),)* }
            }
        }
    };
}

specials! {
    Awk awk, Copy copy, Curl curl, Cut cut, Dd dd, Echo echo, Env env, Find find, Httpie httpie,
    Interpreter interpreter, Jobs jobs, Kill kill, Link link, Mkdir mkdir, Mktemp mktemp, Mounts mounts, Paths paths,
    Pkill pkill, Sed sed, Shell shell, Socket socket, Sql sql, Sqlite sqlite, Ssh ssh, Sudo sudo, Tar tar, Tr tr,
    Xargs xargs, Agent agent, Contained contained, Starts starts, Stops stops,
    Migration migration, Targets targets, Task task,
}

impl Special {
    /// Whether its own options end at its first operand.
    pub(crate) fn is_wrapper(self) -> bool {
        matches!(
            self,
            Self::Contained | Self::Env | Self::Interpreter | Self::Shell | Self::Ssh | Self::Sudo | Self::Xargs
        )
    }

    /// Whether it would wait if it were given nothing but `--help`.
    pub(crate) fn needs_arguments(self) -> bool {
        matches!(self, Self::Pkill | Self::Stops | Self::Sql | Self::Ssh | Self::Socket)
    }
}
