//! The languages that are parsed, and what the nodes of their grammars mean.

use std::sync::OnceLock;

use super::Kind;
use crate::{Error, Filter};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    Rust,
    Python,
    Go,
    JavaScript,
    TypeScript,
    Tsx,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    /// A definition, named by its `name` field.
    Defines(Kind),
    /// A definition, if what it assigns or where it stands makes it one.
    Assigns,
    /// A definition, if it is `it("…", …)` or `test("…", …)`.
    Calls,
    Imports,
    Aliases,
    Name,
    Comment,
    /// An attribute or a decorator.
    Annotation,
    String,
    /// Its names are parameters or other locals.
    Binds,
    /// Its names are what a type extends or implements.
    Extends,
    Nothing,
}

impl Language {
    pub(crate) fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "rs" => Some(Self::Rust),
            "py" | "pyi" => Some(Self::Python),
            "go" => Some(Self::Go),
            "js" | "jsx" | "mjs" | "cjs" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            "tsx" => Some(Self::Tsx),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Rust => "Rust",
            Self::Python => "Python",
            Self::Go => "Go",
            Self::JavaScript => "JavaScript",
            Self::TypeScript | Self::Tsx => "TypeScript",
        }
    }

    /// Languages of one family can refer to each other's definitions.
    pub(crate) fn family(self) -> Self {
        if matches!(self, Self::TypeScript | Self::Tsx) { Self::JavaScript } else { self }
    }

    /// JavaScript writes no types, and Go never says which interfaces a type implements.
    pub(crate) fn offers(self, filter: Filter) -> bool {
        !matches!((self, filter), (Self::JavaScript, Filter::Types) | (Self::Go, Filter::Implementations))
    }

    pub(crate) fn check_offers(self, filter: Filter) -> Result<(), Error> {
        if self.offers(filter) {
            return Ok(());
        }
        let offered = Filter::ALL.iter().copied().filter(|&other| self.offers(other)).collect();
        Err(Error::FacetNotOffered { language: self.name(), filter, offered })
    }

    pub(super) fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        }
        .into()
    }

    /// By node kind id, so that the walk compares no strings.
    pub(super) fn meanings(self) -> &'static [Meaning] {
        static TABLES: [OnceLock<Vec<Meaning>>; 6] = [const { OnceLock::new() }; 6];
        TABLES[self as usize].get_or_init(|| {
            let grammar = self.grammar();
            let meaning = |id| match grammar.node_kind_for_id(id) {
                Some(kind) if grammar.node_kind_is_named(id) => self.meaning(kind),
                _ => Meaning::Nothing,
            };
            (0..=u16::MAX).take(grammar.node_kind_count()).map(meaning).collect()
        })
    }

    fn meaning(self, kind: &str) -> Meaning {
        match (self, kind) {
            (_, "identifier" | "type_identifier" | "field_identifier" | "property_identifier") => Meaning::Name,
            (_, "private_property_identifier" | "shorthand_property_identifier") => Meaning::Name,
            (_, "comment" | "line_comment" | "block_comment") => Meaning::Comment,
            (_, "attribute_item" | "decorator") => Meaning::Annotation,
            (Self::Rust, _) => rust(kind),
            (Self::Python, _) => python(kind),
            (Self::Go, _) => go(kind),
            (Self::JavaScript | Self::TypeScript | Self::Tsx, _) => script(kind),
        }
    }
}

fn rust(kind: &str) -> Meaning {
    match kind {
        "function_item" | "function_signature_item" | "macro_definition" => Meaning::Defines(Kind::Function),
        "struct_item" | "enum_item" | "union_item" | "trait_item" | "type_item" => Meaning::Defines(Kind::Type),
        "const_item" | "static_item" => Meaning::Defines(Kind::Constant),
        "impl_item" => Meaning::Defines(Kind::Impl),
        "mod_item" => Meaning::Defines(Kind::Module),
        "use_declaration" | "extern_crate_declaration" => Meaning::Imports,
        "use_as_clause" => Meaning::Aliases,
        "closure_parameters" | "tuple_pattern" => Meaning::Binds,
        _ => Meaning::Nothing,
    }
}

fn python(kind: &str) -> Meaning {
    match kind {
        "function_definition" => Meaning::Defines(Kind::Function),
        "class_definition" => Meaning::Defines(Kind::Type),
        "assignment" => Meaning::Assigns,
        "import_statement" | "import_from_statement" | "future_import_statement" => Meaning::Imports,
        "aliased_import" => Meaning::Aliases,
        "string" => Meaning::String,
        "parameters" | "lambda_parameters" | "typed_parameter" | "pattern_list" | "tuple_pattern" => Meaning::Binds,
        "as_pattern_target" | "list_splat_pattern" | "dictionary_splat_pattern" => Meaning::Binds,
        _ => Meaning::Nothing,
    }
}

fn go(kind: &str) -> Meaning {
    match kind {
        "function_declaration" | "method_declaration" => Meaning::Defines(Kind::Function),
        "type_spec" | "type_alias" => Meaning::Defines(Kind::Type),
        "const_spec" | "var_spec" => Meaning::Defines(Kind::Constant),
        "import_declaration" => Meaning::Imports,
        _ => Meaning::Nothing,
    }
}

fn script(kind: &str) -> Meaning {
    match kind {
        "function_declaration" | "generator_function_declaration" | "function_signature" => {
            Meaning::Defines(Kind::Function)
        }
        "method_definition" | "method_signature" | "abstract_method_signature" => Meaning::Defines(Kind::Function),
        "class_declaration" | "abstract_class_declaration" | "interface_declaration" => Meaning::Defines(Kind::Type),
        "type_alias_declaration" | "enum_declaration" => Meaning::Defines(Kind::Type),
        "internal_module" => Meaning::Defines(Kind::Module),
        "variable_declarator" | "assignment_expression" | "pair" => Meaning::Assigns,
        "field_definition" | "public_field_definition" => Meaning::Assigns,
        "call_expression" => Meaning::Calls,
        "import_statement" => Meaning::Imports,
        "import_specifier" => Meaning::Aliases,
        "formal_parameters" | "array_pattern" => Meaning::Binds,
        "class_heritage" | "extends_clause" | "implements_clause" | "extends_type_clause" => Meaning::Extends,
        _ => Meaning::Nothing,
    }
}
