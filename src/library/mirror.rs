//! Public twins of the inner crates' enums, whose traits and stored spellings stay free to change.

/// Declares an enum that Pawl tells (`from` an inner one, with its word) or is told (`into` one).
macro_rules! mirror {
    ($(#[$about:meta])* $name:ident from $inner:ty { $($variant:ident $meaning:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $meaning] $variant,)*
        }

        impl $name {
            fn of(inner: $inner) -> Self {
                match inner { $(<$inner>::$variant => Self::$variant,)* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    };
    ($(#[$about:meta])* $name:ident into $inner:ty { $($variant:ident $meaning:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $meaning] $variant,)*
        }

        impl $name {
            pub(super) fn inner(self) -> $inner {
                match self { $(Self::$variant => <$inner>::$variant,)* }
            }
        }
    };
}
