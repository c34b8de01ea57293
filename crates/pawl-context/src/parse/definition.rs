//! Decides whether a node is a definition, and of what.

use std::ops::Range;

use tree_sitter::Node;

use super::language::NodeRole;
use super::{Kind, declaration, identifiers};
use crate::limits::SIGNATURE_CHARS_MAX;

/// What a node says about itself. The rest of a definition comes from where it stands.
pub(super) struct Head {
    pub(super) kind: Kind,
    pub(super) name: String,
    /// Where the name is, so that it is not taken for a reference.
    pub(super) name_at: Range<usize>,
    /// The type that it names as its owner: a Go receiver's, or `Type` in `Type::name` or `Type.prototype.name = …`.
    pub(super) owner: Option<String>,
    /// A Go method's name for its receiver.
    pub(super) receiver: Option<String>,
    /// Where the classes or the trait that it derives from are named.
    pub(super) bases_at: Range<usize>,
    pub(super) is_test: bool,
}

impl Head {
    pub(super) fn new(kind: Kind, name: Node, text: &str) -> Self {
        Self {
            kind,
            name: text_of(name, text).trim_matches(['"', '\'', '#']).chars().take(SIGNATURE_CHARS_MAX).collect(),
            name_at: name.byte_range(),
            owner: None,
            receiver: None,
            bases_at: 0..0,
            is_test: false,
        }
    }

    /// A test that has a title in place of a name.
    pub(super) fn test(at: Node, title: &str, text: &str) -> Self {
        let name = format!("test_{}", identifiers(title).collect::<Vec<_>>().join("_"));
        Self {
            name: name.chars().take(SIGNATURE_CHARS_MAX).collect(),
            is_test: true,
            ..Self::new(Kind::Function, at, text)
        }
    }
}

pub(super) fn text_of<'t>(node: Node, text: &'t str) -> &'t str {
    text.get(node.byte_range()).unwrap_or_default()
}

pub(super) fn field<'n>(node: Node<'n>, names: &[&str]) -> Option<Node<'n>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

/// `within` is the kind of the definition around the node.
pub(super) fn head(node: Node, parent: Node, meaning: NodeRole, within: Option<Kind>, text: &str) -> Option<Head> {
    let head = match meaning {
        NodeRole::Defines(Kind::Constant) if within == Some(Kind::Function) => None,
        NodeRole::Defines(Kind::Module) if field(node, &["body"]).is_none() => None,
        NodeRole::Defines(kind) => declared(node, kind, within, text),
        NodeRole::Declares(kind) => declaration::head(node, parent, kind, within, text),
        NodeRole::Assigns => assigned(node, within, text),
        NodeRole::Calls => test_case(node, text),
        _ => None,
    };
    head.filter(|head| !head.name.is_empty())
}

fn declared(node: Node, kind: Kind, within: Option<Kind>, text: &str) -> Option<Head> {
    let name = if kind == Kind::Impl { type_name(field(node, &["type"])?) } else { field(node, &["name"])? };
    let mut head = Head::new(kind, name, text);
    if let Some(receiver) = field(node, &["receiver"]).and_then(|list| list.named_child(0)) {
        head.owner = field(receiver, &["type"]).map(|owner| text_of(type_name(owner), text).to_owned());
        head.receiver = field(receiver, &["name"]).map(|name| text_of(name, text).to_owned());
    }
    let bases = field(node, &["superclasses"]).or_else(|| field(node, &["trait"]).map(type_name));
    head.bases_at = bases.map_or(0..0, |bases| bases.byte_range());
    head.is_test = match node.kind() {
        // A method is a test only if its class is one: `Pool.test_connection` is not.
        "function_definition" => head.name.starts_with("test_") && within != Some(Kind::Type),
        "class_definition" => {
            bases.is_some_and(|bases| text_of(bases, text).contains("TestCase"))
                || (head.name.starts_with("Test") && text_of(node, text).contains("def test_"))
        }
        "function_declaration" => {
            ["Test", "Benchmark", "Fuzz"].iter().any(|prefix| head.name.starts_with(prefix))
                && field(node, &["parameters"]).is_some_and(|list| text_of(list, text).contains("*testing."))
        }
        _ => false,
    };
    Some(head)
}

/// `Name` in `&path::Name<T>` or `*Name[T]`.
pub(super) fn type_name(mut node: Node) -> Node {
    loop {
        let inner = if node.kind() == "pointer_type" { node.named_child(0) } else { None };
        match field(node, &["type", "name", "trait"]).or(inner) {
            Some(inner) => node = inner,
            None => return node,
        }
    }
}

fn assigned(node: Node, within: Option<Kind>, text: &str) -> Option<Head> {
    let target = field(node, &["name", "left", "key", "property"])?;
    let value = field(node, &["value", "right"]);
    let kind = match value.map(|value| value.kind()) {
        Some("arrow_function" | "function_expression" | "generator_function") => Kind::Function,
        Some("class") => Kind::Type,
        _ if matches!(within, None | Some(Kind::Module))
            && matches!(node.kind(), "assignment" | "variable_declarator")
            && target.kind() == "identifier" =>
        {
            Kind::Constant
        }
        _ => return None,
    };
    if target.kind() != "member_expression" {
        return Some(Head::new(kind, target, text));
    }
    let mut head = Head::new(kind, field(target, &["property"])?, text);
    head.name_at = target.byte_range();
    match text_of(field(target, &["object"])?, text) {
        // `module.exports = function name() {}` defines `name`.
        "module" => {
            return Some(
                value.and_then(|value| field(value, &["name"])).map_or(head, |name| Head::new(kind, name, text)),
            );
        }
        "exports" | "module.exports" | "this" => {}
        object => head.owner = identifiers(object.trim_end_matches(".prototype")).next_back().map(str::to_owned),
    }
    Some(head)
}

fn test_case(node: Node, text: &str) -> Option<Head> {
    if !matches!(text_of(field(node, &["function"])?, text), "it" | "test" | "it.only" | "test.only" | "Deno.test") {
        return None;
    }
    let arguments = field(node, &["arguments"]).filter(|arguments| arguments.named_child_count() > 1)?;
    let title = arguments.named_child(0).filter(|title| title.kind().ends_with("string"))?;
    Some(Head::test(title, text_of(title, text), text))
}

/// Whether the node is `… = require(…)`.
pub(super) fn is_require(node: Node, text: &str) -> bool {
    node.kind() == "variable_declarator"
        && field(node, &["value"]).is_some_and(|value| text_of(value, text).starts_with("require("))
}

/// From the start of the node's line to its body, on one line and cut to a length that a heading can bear.
pub(super) fn signature(node: Node, text: &str) -> String {
    let start = node.start_byte() - node.start_position().column.min(SIGNATURE_CHARS_MAX);
    let body = field(node, &["body"]).or_else(|| field(field(node, &["value", "right"])?, &["body"]));
    let whole = text.get(start..body.map_or(node.end_byte(), |body| body.start_byte())).unwrap_or_default();
    let mut signature = String::new();
    let is_annotation = |line: &&str| {
        line.starts_with(['@', '[']) && line.ends_with([']', ')']) || !line.contains(' ') && line.starts_with('@')
    };
    let lines = whole.lines().map(str::trim).skip_while(is_annotation);
    for line in lines.filter(|line| !line.starts_with("//") && !line.starts_with('#')) {
        if !signature.is_empty() && !signature.ends_with('(') && !line.starts_with(')') {
            signature.push(' ');
        }
        signature.extend(line.chars().take(SIGNATURE_CHARS_MAX + 1));
        if let Some((cut, _)) = signature.char_indices().nth(SIGNATURE_CHARS_MAX) {
            signature.truncate(cut);
            return signature + "…";
        }
        if body.is_none() {
            break;
        }
    }
    signature.trim_end_matches([':', '{', ' ']).to_owned()
}
