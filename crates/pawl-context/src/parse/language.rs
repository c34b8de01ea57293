//! The languages that are parsed, and what the nodes of their grammars mean.

use std::sync::OnceLock;

use super::{Kind, is_word_character};
use crate::{Error, Filter};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Language {
    Rust,
    Python,
    Go,
    JavaScript,
    TypeScript,
    Tsx,
    Java,
    C,
    Cpp,
    CSharp,
}

/// For messages.
pub(crate) const PARSED_LANGUAGES: &str = if cfg!(feature = "large-grammars") {
    "Rust, Python, TypeScript, JavaScript, Go, Java, C, C++ or C#"
} else {
    "Rust, Python, TypeScript, JavaScript, Go, Java or C (C++ and C# need a build with `--features large-grammars`)"
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeRole {
    /// A definition, named by its `name` field.
    Defines(Kind),
    /// A definition in Java, C, C++ or C#, if it is more than a declaration.
    Declares(Kind),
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
    /// `None` also if this build lacks the grammar.
    pub(crate) fn of(path: &str, text: &str) -> Option<Self> {
        let is_cpp =
            |line: &str| ["class ", "namespace ", "template <", "template<"].iter().any(|it| line.starts_with(it));
        let language = match path.rsplit_once('.')?.1 {
            "rs" => Some(Self::Rust),
            "py" | "pyi" => Some(Self::Python),
            "go" => Some(Self::Go),
            "js" | "jsx" | "mjs" | "cjs" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            "tsx" => Some(Self::Tsx),
            "java" => Some(Self::Java),
            "h" if text.lines().any(is_cpp) => Some(Self::Cpp),
            "c" | "h" => Some(Self::C),
            "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => Some(Self::Cpp),
            "cs" => Some(Self::CSharp),
            _ => None,
        };
        language.filter(|language| language.grammar().is_some())
    }

    fn name(self) -> &'static str {
        match self {
            Self::Rust => "Rust",
            Self::Python => "Python",
            Self::Go => "Go",
            Self::JavaScript => "JavaScript",
            Self::TypeScript | Self::Tsx => "TypeScript",
            Self::Java => "Java",
            Self::C => "C",
            Self::Cpp => "C++",
            Self::CSharp => "C#",
        }
    }

    /// Languages of one family can refer to each other's definitions.
    pub(crate) fn family(self) -> Self {
        match self {
            Self::TypeScript | Self::Tsx => Self::JavaScript,
            Self::Cpp => Self::C,
            _ => self,
        }
    }

    /// In these, a bare name can mean a member of the type around it, or a definition that no import names.
    pub(crate) fn is_c_like(self) -> bool {
        matches!(self, Self::Java | Self::C | Self::Cpp | Self::CSharp)
    }

    /// JavaScript writes no types, and Go never says which interfaces a type implements.
    pub(crate) fn offers(self, filter: Filter) -> bool {
        !matches!((self, filter), (Self::JavaScript, Filter::Types) | (Self::Go, Filter::Implementations))
    }

    pub(crate) fn check_offers(self, filter: Filter) -> Result<(), Error> {
        if self.offers(filter) {
            return Ok(());
        }
        let offered = Filter::all().iter().copied().filter(|&other| self.offers(other)).collect();
        Err(Error::FacetNotOffered { language: self.name(), filter, offered })
    }

    /// Whether a word, which is a slice of the line, stands where a definition's name can. When in doubt, it does.
    pub(crate) fn may_define(self, line: &str, word: &str) -> bool {
        let start = word.as_ptr().addr() - line.as_ptr().addr();
        let (before, after) = (line[..start].trim_end(), line[start + word.len()..].trim_start());
        let follows =
            |keywords: &[&str]| keywords.contains(&&before[before.trim_end_matches(is_word_character).len()..]);
        let is_assigned = after.starts_with('=') && !after.starts_with("==");
        match self {
            Self::Python => {
                let starts_statement = before.is_empty() || before.ends_with(['=', ';', ':']);
                follows(&["def", "class"]) || (starts_statement && (is_assigned || after.starts_with(':')))
            }
            Self::Rust => {
                follows(&["fn", "struct", "enum", "union", "trait", "type", "const", "static", "mut", "mod"])
                    || before.ends_with("macro_rules!")
            }
            _ => is_assigned || !(before.ends_with('.') || before.ends_with("->")),
        }
    }

    pub(super) fn grammar(self) -> Option<tree_sitter::Language> {
        let grammar = match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            #[cfg(feature = "large-grammars")]
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            #[cfg(feature = "large-grammars")]
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
            #[cfg(not(feature = "large-grammars"))]
            Self::Cpp | Self::CSharp => return None,
        };
        Some(grammar.into())
    }

    /// By node kind id, so that the walk compares no strings.
    pub(super) fn meanings(self) -> &'static [NodeRole] {
        static TABLES: [OnceLock<Vec<NodeRole>>; 10] = [const { OnceLock::new() }; 10];
        TABLES[self as usize].get_or_init(|| {
            let Some(grammar) = self.grammar() else { return Vec::new() };
            let meaning = |id| match grammar.node_kind_for_id(id) {
                Some(kind) if grammar.node_kind_is_named(id) => self.meaning(kind),
                _ => NodeRole::Nothing,
            };
            (0..=u16::MAX).take(grammar.node_kind_count()).map(meaning).collect()
        })
    }

    fn meaning(self, kind: &str) -> NodeRole {
        match (self, kind) {
            (_, "identifier" | "type_identifier" | "field_identifier" | "property_identifier") => NodeRole::Name,
            (_, "private_property_identifier" | "shorthand_property_identifier") => NodeRole::Name,
            (_, "comment" | "line_comment" | "block_comment") => NodeRole::Comment,
            (_, "attribute_item" | "decorator") => NodeRole::Annotation,
            (Self::Rust, _) => rust(kind),
            (Self::Python, _) => python(kind),
            (Self::Go, _) => go(kind),
            (Self::JavaScript | Self::TypeScript | Self::Tsx, _) => script(kind),
            (Self::Java | Self::CSharp, _) => java_or_c_sharp(kind),
            (Self::C | Self::Cpp, _) => c_or_cpp(kind),
        }
    }
}

fn rust(kind: &str) -> NodeRole {
    match kind {
        "function_item" | "function_signature_item" | "macro_definition" => NodeRole::Defines(Kind::Function),
        "struct_item" | "enum_item" | "union_item" | "trait_item" | "type_item" => NodeRole::Defines(Kind::Type),
        "const_item" | "static_item" => NodeRole::Defines(Kind::Constant),
        "impl_item" => NodeRole::Defines(Kind::Impl),
        "mod_item" => NodeRole::Defines(Kind::Module),
        "use_declaration" | "extern_crate_declaration" => NodeRole::Imports,
        "use_as_clause" => NodeRole::Aliases,
        "closure_parameters" | "tuple_pattern" => NodeRole::Binds,
        _ => NodeRole::Nothing,
    }
}

fn python(kind: &str) -> NodeRole {
    match kind {
        "function_definition" => NodeRole::Defines(Kind::Function),
        "class_definition" => NodeRole::Defines(Kind::Type),
        "assignment" => NodeRole::Assigns,
        "import_statement" | "import_from_statement" | "future_import_statement" => NodeRole::Imports,
        "aliased_import" => NodeRole::Aliases,
        "string" => NodeRole::String,
        "parameters" | "lambda_parameters" | "typed_parameter" | "pattern_list" | "tuple_pattern" => NodeRole::Binds,
        "as_pattern_target" | "list_splat_pattern" | "dictionary_splat_pattern" => NodeRole::Binds,
        _ => NodeRole::Nothing,
    }
}

fn go(kind: &str) -> NodeRole {
    match kind {
        "function_declaration" | "method_declaration" => NodeRole::Defines(Kind::Function),
        "type_spec" | "type_alias" => NodeRole::Defines(Kind::Type),
        "const_spec" | "var_spec" => NodeRole::Defines(Kind::Constant),
        "import_declaration" => NodeRole::Imports,
        _ => NodeRole::Nothing,
    }
}

fn script(kind: &str) -> NodeRole {
    match kind {
        "function_declaration" | "generator_function_declaration" | "function_signature" => {
            NodeRole::Defines(Kind::Function)
        }
        "method_definition" | "method_signature" | "abstract_method_signature" => NodeRole::Defines(Kind::Function),
        "class_declaration" | "abstract_class_declaration" | "interface_declaration" => NodeRole::Defines(Kind::Type),
        "type_alias_declaration" | "enum_declaration" => NodeRole::Defines(Kind::Type),
        "internal_module" => NodeRole::Defines(Kind::Module),
        "variable_declarator" | "assignment_expression" | "pair" => NodeRole::Assigns,
        "field_definition" | "public_field_definition" => NodeRole::Assigns,
        "call_expression" => NodeRole::Calls,
        "import_statement" => NodeRole::Imports,
        "import_specifier" => NodeRole::Aliases,
        "formal_parameters" | "array_pattern" => NodeRole::Binds,
        "class_heritage" | "extends_clause" | "implements_clause" | "extends_type_clause" => NodeRole::Extends,
        _ => NodeRole::Nothing,
    }
}

fn java_or_c_sharp(kind: &str) -> NodeRole {
    match (kind.strip_suffix("_declaration").unwrap_or_default(), kind) {
        ("method" | "constructor" | "compact_constructor" | "property", _) => NodeRole::Declares(Kind::Function),
        (_, "local_function_statement") => NodeRole::Declares(Kind::Function),
        ("class" | "interface" | "enum" | "record" | "struct" | "annotation_type" | "delegate", _) => {
            NodeRole::Declares(Kind::Type)
        }
        ("field" | "constant", _) => NodeRole::Declares(Kind::Constant),
        ("import" | "package", _) | (_, "using_directive") => NodeRole::Imports,
        (_, "inferred_parameters") => NodeRole::Binds,
        _ => NodeRole::Nothing,
    }
}

fn c_or_cpp(kind: &str) -> NodeRole {
    match kind {
        "function_definition" | "preproc_function_def" => NodeRole::Declares(Kind::Function),
        "struct_specifier" | "class_specifier" | "union_specifier" | "enum_specifier" => NodeRole::Declares(Kind::Type),
        "type_definition" | "alias_declaration" => NodeRole::Declares(Kind::Type),
        "declaration" | "field_declaration" | "preproc_def" => NodeRole::Declares(Kind::Constant),
        "preproc_include" => NodeRole::Imports,
        "reference_declarator" | "structured_binding_declarator" | "preproc_params" => NodeRole::Binds,
        _ => NodeRole::Nothing,
    }
}
