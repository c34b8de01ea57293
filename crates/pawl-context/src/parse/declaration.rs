//! The definitions of Java, C, C++ and C#, whose grammars put a name beside a type or deep inside a declarator.

use std::iter::successors;

use tree_sitter::Node;

use super::definition::{Head, field, text_of, type_name};
use super::{Kind, identifiers};

const BASE_LISTS: &[&str] = &["superclass", "super_interfaces", "extends_interfaces", "base_list", "base_class_clause"];
/// Those of JUnit, TestNG, xUnit, NUnit and MSTest.
const TEST_ANNOTATIONS: &[&str] = &["@Test", "@ParameterizedTest", "@RepeatedTest", "[Test", "[Fact", "[Theory"];

/// `within` is the kind of the definition around the node.
pub(super) fn head(node: Node, parent: Node, kind: Kind, within: Option<Kind>, text: &str) -> Option<Head> {
    let mut head = match node.kind() {
        "function_definition" => test_macro(node, text).or_else(|| function(node, text))?,
        "type_definition" => Head::new(kind, declarators(node).last()?, text),
        "declaration" | "field_declaration" | "constant_declaration" => variable(node, within, text)?,
        // An include guard has no value.
        "preproc_def" if field(node, &["value"]).is_none() => return None,
        // Without a body, `struct name` is a use. In a typedef, the typedef is the definition.
        specifier if specifier.ends_with("_specifier") => {
            field(node, &["body"]).filter(|_| parent.kind() != "type_definition")?;
            Head::new(kind, type_name(field(node, &["name"])?), text)
        }
        _ => Head::new(kind, field(node, &["name"])?, text),
    };
    if head.kind == Kind::Type {
        let lists: Vec<_> = node.children(&mut node.walk()).filter(|it| BASE_LISTS.contains(&it.kind())).collect();
        head.bases_at =
            lists.first().zip(lists.last()).map_or(0..0, |(first, last)| first.start_byte()..last.end_byte());
    }
    let before_name = text.get(node.start_byte()..head.name_at.start).unwrap_or_default();
    head.is_test |= TEST_ANNOTATIONS.iter().any(|annotation| before_name.contains(annotation));
    Some(head)
}

/// From the outermost to the name: `*name[3]`, `name[3]`, `name`.
fn declarators(node: Node) -> impl Iterator<Item = Node> {
    successors(field(node, &["declarator"]), |&outer| match outer.kind() {
        "reference_declarator" | "parenthesized_declarator" | "attributed_declarator" => outer.named_child(0),
        "operator_cast" => None,
        _ => field(outer, &["declarator"]),
    })
}

fn function(node: Node, text: &str) -> Option<Head> {
    let is_cast = |name: Node| text_of(name, text).contains("operator ");
    // A macro before a brace can pass for a function with no parameters.
    declarators(node).find(|&it| it.kind() == "function_declarator" || is_cast(it))?;
    let written = declarators(node).last()?;
    let (mut name, mut owner) = (written, None);
    while let Some(inner) = field(name, &["name"]) {
        (name, owner) = (inner, field(name, &["scope"]).or(owner));
    }
    let mut head = Head::new(Kind::Function, name, text);
    if is_cast(name) {
        head.name = head.name.split('(').next().unwrap_or_default().trim().to_owned();
    }
    head.name_at = written.byte_range();
    head.owner = owner.map(|owner| text_of(type_name(owner), text).to_owned());
    Some(head)
}

/// `TEST(Suite, Name) { … }` and its like.
fn test_macro(node: Node, text: &str) -> Option<Head> {
    let written = text.get(node.start_byte()..field(node, &["body"])?.start_byte())?;
    let (name, title) = written.split_once('(')?;
    if !name.contains("TEST") || !name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_') {
        return None;
    }
    let mut head = Head::test(field(node, &["declarator"])?, title, text);
    head.name_at = node.start_byte()..node.start_byte() + written.len();
    Some(head)
}

/// A global with a value, a constant of a type, or a pure virtual method. A prototype is no definition.
fn variable(node: Node, within: Option<Kind>, text: &str) -> Option<Head> {
    if within == Some(Kind::Function) {
        return None;
    }
    if field(node, &["default_value"]).is_some_and(|value| text_of(value, text) == "0")
        && let Some(method) = function(node, text)
    {
        return Some(method);
    }
    let declarator =
        declarators(node).last().or_else(|| child(child(node, "variable_declaration")?, "variable_declarator"))?;
    let name = field(declarator, &["name"]).unwrap_or(declarator);
    let has =
        |word| identifiers(text.get(node.start_byte()..name.start_byte()).unwrap_or_default()).any(|it| it == word);
    let is_constant = match node.kind() {
        "field_declaration" => (has("static") || has("const")) && text_of(node, text).contains('='),
        "declaration" => field(node, &["declarator"])?.kind() == "init_declarator",
        _ => true,
    };
    let is_prototype = declarators(node).any(|it| it.kind() == "function_declarator");
    (is_constant && !is_prototype).then(|| Head::new(Kind::Constant, type_name(name), text))
}

fn child<'n>(node: Node<'n>, kind: &str) -> Option<Node<'n>> {
    node.children(&mut node.walk()).find(|child| child.kind() == kind)
}

/// The text with `API` blanked in `class API Name {`, which the grammar would read as a function. Offsets are kept.
pub(super) fn without_export_macros(text: &str) -> String {
    let is_macro = |word: &str| word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let blank = |line: &str| {
        let mut words = line.split_whitespace();
        match (words.next(), words.next(), words.next()) {
            (Some("class" | "struct"), Some(word), Some(name))
                if is_macro(word) && name.starts_with(char::is_uppercase) && !line.contains(';') =>
            {
                line.replacen(word, &" ".repeat(word.len()), 1)
            }
            _ => line.to_owned(),
        }
    };
    text.split_inclusive('\n').map(blank).collect()
}
