//! One pass over a syntax tree that collects its outline.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::{Node, TreeCursor};

use super::definition::{Head, head, is_require, signature, text_of};
use super::language::NodeRole;
use super::syntax::parse;
use super::{Definition, Kind, Language, Outline, Qualifier, Reference, Usage, identifiers, is_word_character};
use crate::limits::NESTED_DEFINITIONS_MAX;
use crate::tree::{Role, Source};

/// Empty if the file is in no known language or the parser gives up. Syntax errors lose only what they touch.
pub(crate) fn outline(source: &Source) -> Outline {
    let Some((language, syntax)) =
        source.language.and_then(|language| Some((language, parse(language, &source.text)?)))
    else {
        return Outline::default();
    };
    let outline = Outline { is_prose: vec![false; source.line_count()], ..Outline::default() };
    let mut reader = Reader {
        source,
        language,
        outline,
        path: Vec::new(),
        open: Vec::new(),
        preamble: 0..0,
        locals: FxHashSet::default(),
        id_counts: FxHashMap::default(),
        importing_until: 0,
    };
    reader.walk(syntax.walk());
    reader.finish()
}

/// A node that the walk is inside.
struct Step<'a> {
    node: Node<'a>,
    meaning: NodeRole,
    /// Whether it is the left side of an assignment or a loop.
    is_target: bool,
    references_before: usize,
}

/// A definition that the walk is inside.
struct Open {
    index: usize,
    depth: usize,
    head: Head,
}

struct Reader<'a> {
    source: &'a Source,
    language: Language,
    outline: Outline,
    /// Kept here, since asking a node for its parent walks down from the root.
    path: Vec<Step<'a>>,
    open: Vec<Open>,
    /// The latest run of comment and annotation lines.
    preamble: Range<usize>,
    /// The names that each definition binds, which hide definitions of the same name.
    locals: FxHashSet<(usize, &'a str)>,
    id_counts: FxHashMap<String, usize>,
    /// The offset at which the latest import ends.
    importing_until: usize,
}

impl<'a> Reader<'a> {
    /// A loop, not recursion: the depth of a tree is up to the file.
    fn walk(&mut self, mut cursor: TreeCursor<'a>) {
        let meanings = self.language.meanings();
        loop {
            let node = cursor.node();
            let meaning = meanings.get(usize::from(node.kind_id())).copied().unwrap_or(NodeRole::Nothing);
            let references_before = self.outline.references.len();
            self.enter(node, meaning, &cursor);
            if meaning != NodeRole::Comment && node.child_count() > 0 {
                let is_target = self.language == Language::Go
                    && node.kind() == "expression_list"
                    && cursor.field_name() == Some("left");
                if cursor.goto_first_child() {
                    self.path.push(Step { node, meaning, is_target, references_before });
                    continue;
                }
            }
            self.close_definition();
            while !cursor.goto_next_sibling() {
                let Some(step) = self.path.pop().filter(|_| cursor.goto_parent()) else { return };
                self.close_definition();
                let can_run = !self.language.is_c_like() || step.node.kind() == "global_statement";
                if self.path.len() == 1 && step.meaning != NodeRole::Annotation && can_run {
                    self.add_statement(&step);
                }
            }
        }
    }

    fn enter(&mut self, node: Node<'a>, meaning: NodeRole, cursor: &TreeCursor) {
        let text = &self.source.text;
        match meaning {
            NodeRole::Name if node.start_byte() >= self.importing_until => self.add_name(node, cursor.field_name()),
            NodeRole::Comment | NodeRole::Annotation if self.starts_its_line(node) => {
                let lines = self.lines_of(node);
                if meaning == NodeRole::Comment && self.ends_its_line(node) {
                    self.outline.is_prose[lines.clone()].fill(true);
                }
                let start =
                    if lines.start <= self.preamble.end && !self.preamble.is_empty() { &self.preamble } else { &lines }
                        .start;
                self.preamble = start..lines.end.max(self.preamble.end);
            }
            NodeRole::String if self.path.last().is_some_and(|step| step.node.kind() == "expression_statement") => {
                let lines = self.lines_of(node);
                self.outline.is_prose[lines].fill(true);
            }
            NodeRole::Imports => self.add_import(node),
            NodeRole::Assigns if is_require(node, text) => self.add_import(node),
            NodeRole::Aliases => {
                let last_word = |field| identifiers(text_of(node.child_by_field_name(field)?, text)).next_back();
                if let (Some(alias), Some(original)) = (last_word("alias"), last_word("name").or(last_word("path"))) {
                    self.outline.imports.aliases.insert(alias.to_owned(), original.to_owned());
                }
            }
            NodeRole::Defines(_) | NodeRole::Declares(_) | NodeRole::Assigns | NodeRole::Calls
                if self.open.len() < NESTED_DEFINITIONS_MAX =>
            {
                let parent = self.path.last().map_or(node, |step| step.node);
                if let Some(head) = head(node, parent, meaning, self.open.last().map(|open| open.head.kind), text) {
                    self.open_definition(node, head);
                }
            }
            _ => {}
        }
    }

    fn lines_of(&self, node: Node) -> Range<usize> {
        let (start, end) = (node.start_position(), node.end_position());
        let after = if end.column == 0 && end.row > start.row { end.row } else { end.row + 1 };
        start.row.min(self.source.line_count())..after.min(self.source.line_count())
    }

    fn starts_its_line(&self, node: Node) -> bool {
        let before = self.source.text.get(..node.start_byte()).unwrap_or_default().trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with('\n')
    }

    fn ends_its_line(&self, node: Node) -> bool {
        let after = self.source.text.get(node.end_byte()..).unwrap_or_default().trim_start_matches([' ', '\t']);
        node.end_position().column == 0 || after.is_empty() || after.starts_with('\n')
    }

    fn add_import(&mut self, node: Node) {
        let (written, lines) = (text_of(node, &self.source.text), self.lines_of(node));
        let imports = &mut self.outline.imports;
        imports.words.extend(identifiers(written).map(str::to_owned));
        imports.has_wildcard |= written.contains("::*") || written.ends_with('*');
        if self.open.is_empty() {
            imports.lines.push(lines);
        }
        self.importing_until = node.end_byte();
    }

    fn open_definition(&mut self, node: Node, head: Head) {
        let text = &self.source.text;
        let index = self.outline.definitions.len();
        let parent_index = self.open.last().map(|open| open.index);
        let parent = parent_index.map(|index| &self.outline.definitions[index]);

        let mut lines = self.lines_of(node);
        let signature_line = lines.start;
        if let Some(template) = self.path.last().filter(|step| step.node.kind() == "template_declaration") {
            lines.start = self.lines_of(template.node).start;
        }
        let mut is_test = head.is_test || self.source.role == Role::Test || parent.is_some_and(|parent| parent.is_test);
        if self.preamble.end == lines.start && parent.is_none_or(|parent| parent.signature_line < self.preamble.start) {
            let preamble = std::mem::take(&mut self.preamble);
            if !preamble.is_empty() {
                lines.start = preamble.start;
            }
            is_test |= self.source.lines(preamble.clone()).lines().any(is_test_attribute);
            let in_preamble = |reference: &&mut Reference| reference.line >= preamble.start && !preamble.is_empty();
            self.outline.references.iter_mut().rev().take_while(in_preamble).for_each(|it| it.from = Some(index));
        }

        let holder = parent.filter(|parent| matches!(parent.kind, Kind::Type | Kind::Impl | Kind::Constant));
        let owner = head.owner.clone().or_else(|| Some(holder?.name.clone()));
        let prefix = head.owner.as_deref().or_else(|| parent?.id.split(['+', '~']).next());
        let mut id = prefix.map_or_else(|| head.name.clone(), |prefix| format!("{prefix}.{}", head.name));
        if head.kind == Kind::Impl {
            id = format!("{id}+{}", text.get(head.bases_at.clone()).filter(|name| !name.is_empty()).unwrap_or("impl"));
        }
        let id = self.unique(id);
        let is_constructor = head.kind == Kind::Function
            && owner.as_ref().is_some_and(|owner| match self.language.is_c_like() {
                true => *owner == head.name,
                false => matches!(head.name.as_str(), "__init__" | "__new__" | "constructor"),
            });
        self.outline.definitions.push(Definition {
            name: head.name.clone(),
            id,
            kind: head.kind,
            owner,
            parent: parent_index,
            lines,
            signature: signature(node, text),
            signature_line,
            is_test,
            is_constructor,
        });
        self.open.push(Open { index, depth: self.path.len(), head });
    }

    fn close_definition(&mut self) {
        self.open.pop_if(|open| open.depth == self.path.len());
    }

    fn unique(&mut self, id: String) -> String {
        let count = self.id_counts.entry(id.clone()).or_default();
        *count += 1;
        if *count == 1 { id } else { format!("{id}~{count}") }
    }

    /// Gives the calls of a top-level statement somewhere to come from.
    fn add_statement(&mut self, step: &Step) {
        let (index, lines) = (self.outline.definitions.len(), self.lines_of(step.node));
        let references = &mut self.outline.references[step.references_before..];
        if !references.iter().any(|reference| reference.from.is_none() && reference.usage == Usage::Call) {
            return;
        }
        references.iter_mut().for_each(|reference| reference.from = reference.from.or(Some(index)));
        let name = format!("line-{}", lines.start + 1);
        let id = self.unique(name.clone());
        self.outline.definitions.push(Definition {
            name,
            id,
            kind: Kind::Statement,
            owner: None,
            parent: None,
            signature: String::new(),
            signature_line: lines.start,
            lines,
            is_test: self.source.role == Role::Test,
            is_constructor: false,
        });
    }

    fn add_name(&mut self, node: Node, field: Option<&str>) {
        let (text, mut name) = (self.source.text.as_str(), node.byte_range());
        let (open, Some(parent)) = (self.open.last(), self.path.last()) else { return };
        if open.is_some_and(|open| open.head.name_at.contains(&name.start)) {
            return;
        }
        let (before, after) = (text.get(..name.start).unwrap_or_default(), text.get(name.end..).unwrap_or_default());
        let qualifier = qualifier(before, open.and_then(|open| open.head.receiver.as_deref()), self.language);
        let is_tag = field == Some("name") && parent.node.kind().starts_with("jsx_");
        if qualifier == Qualifier::None && !is_tag {
            if is_label(node, parent.node, field) {
                return;
            }
            if binds(node, parent, field) {
                self.locals.extend(open.map(|open| (open.index, text_of(node, text))));
                return;
            }
        }
        let extends = |step: &Step| step.meaning == NodeRole::Extends;
        let is_wrapped_base = || {
            matches!(parent.node.kind(), "member_expression" | "generic_type" | "nested_type_identifier")
                && self.path.iter().nth_back(1).is_some_and(extends)
        };
        let is_type_argument = || {
            self.path.iter().rev().take(2).any(|step| {
                matches!(step.node.kind(), "type_arguments" | "type_argument_list" | "template_argument_list")
            })
        };
        // `name<T>(…)`
        let is_generic_call = || {
            self.language.is_c_like()
                && after.starts_with('<')
                && matches!(
                    parent.node.kind(),
                    "generic_name" | "generic_type" | "template_function" | "template_method"
                )
                && text.as_bytes().get(parent.node.end_byte()) == Some(&b'(')
        };
        let usage = if open.is_some_and(|open| open.head.bases_at.contains(&name.start) && !is_type_argument())
            || extends(parent)
            || is_wrapped_base()
        {
            Usage::Base
        } else if is_tag
            || ["(", "::<", "!(", "![", "?.("].iter().any(|call| after.starts_with(call))
            || field == Some("function")
            || is_generic_call()
        {
            Usage::Call
        } else {
            Usage::Mention
        };
        name.start += usize::from(text_of(node, text).starts_with('#'));
        let from = open.map(|open| open.index);
        self.outline.references.push(Reference { name, qualifier, usage, line: node.start_position().row, from });
    }

    fn finish(self) -> Outline {
        let Self { mut outline, locals, source, .. } = self;
        let mut references = std::mem::take(&mut outline.references);
        references.retain(|reference| {
            let name = source.text.get(reference.name.clone()).unwrap_or_default();
            let is_local =
                |index: usize| outline.definitions[index].kind == Kind::Function && locals.contains(&(index, name));
            reference.qualifier != Qualifier::None || !outline.ancestry(reference.from).any(is_local)
        });
        outline.references = references;
        outline.holders = vec![None; source.line_count()];
        for (index, definition) in outline.definitions.iter().enumerate() {
            if definition.kind != Kind::Statement {
                outline.holders[definition.lines.clone()].fill(Some(index));
            }
        }
        outline
    }
}

fn is_test_attribute(line: &str) -> bool {
    let Some(attribute) = line.trim().strip_prefix("#[") else { return false };
    let name = attribute.split(['(', ']']).next().unwrap_or_default();
    name == "test"
        || name.ends_with("::test")
        || attribute.starts_with("cfg(test)")
        || attribute.starts_with("cfg(all(test")
}

/// Read from the text, not the tree, so that it also works among the bare tokens of a Rust macro.
fn qualifier(before: &str, receiver: Option<&str>, language: Language) -> Qualifier {
    let word_ending = |text: &str| text.trim_end_matches(is_word_character).len()..text.len();
    if let Some(rest) = before.strip_suffix("::") {
        let word = word_ending(rest);
        return match &rest[word.clone()] {
            "Self" | "this" => Qualifier::Own,
            _ => Qualifier::Path(word),
        };
    }
    let arrow = || before.strip_suffix("->").filter(|rest| language.family() == Language::C && !rest.ends_with(' '));
    let Some(rest) = before.strip_suffix('.').filter(|rest| !rest.ends_with('.')).or_else(arrow) else {
        return Qualifier::None;
    };
    let call =
        rest.strip_suffix(", self)").or(rest.strip_suffix(", cls)")).map(|it| it.trim_end_matches(is_word_character));
    if call.or(rest.strip_suffix(')')).is_some_and(|call| call.ends_with("super(")) {
        return Qualifier::Super;
    }
    let word = word_ending(rest.trim_end_matches(['?', '!']));
    match &rest[word.clone()] {
        "self" | "this" | "cls" => Qualifier::Own,
        "super" => Qualifier::Super,
        "base" if language == Language::CSharp => Qualifier::Super,
        name if Some(name) == receiver => Qualifier::Own,
        _ => Qualifier::Dot(word),
    }
}

/// Whether a bare name labels a field, a key or an argument.
fn is_label(node: Node, parent: Node, field: Option<&str>) -> bool {
    let is_property = matches!(node.kind(), "field_identifier" | "property_identifier");
    (is_property && !matches!(field, Some("field" | "property")))
        || (field == Some("name") && matches!(parent.kind(), "keyword_argument" | "enum_variant"))
}

/// Whether a bare name is being given a value.
fn binds(node: Node, parent: &Step, field: Option<&str>) -> bool {
    let is_assignment = || {
        ["assignment", "for_", "foreach", "enhanced_for", "variable_declarator"]
            .iter()
            .any(|kind| parent.node.kind().starts_with(kind))
    };
    node.kind() == "identifier"
        && match field {
            Some("pattern" | "parameter" | "declarator") => true,
            Some("left") => is_assignment(),
            Some("name") => {
                is_assignment() || parent.node.kind().contains("parameter") || parent.node.kind().ends_with("_spec")
            }
            _ => parent.meaning == NodeRole::Binds || parent.is_target,
        }
}
