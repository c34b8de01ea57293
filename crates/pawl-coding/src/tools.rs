//! A coding agent's tools as a source: their definitions, and the default policy for each call.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use pawl_config::terminal::{NOT_COVERED, may_destroy};
use pawl_config::{CODING_TOOLS, FILE_NAME};
use pawl_core::{Definition, Json, Reason, Refusal, Tier, cut};
use pawl_engine::{Grant, Judged, Outcome, Reach, Read, Source, SourceSettings};
use pawl_limits::coding::REPORT_WAIT_DEFAULT;
use pawl_shell::{Judgement, Kind, Places, Programs};

use crate::project::Project;

pub(crate) const SHELL: &str = CODING_TOOLS[0];
pub(crate) const WRITE: &str = CODING_TOOLS[1];
pub(crate) const READ: &str = CODING_TOOLS[2];
pub(crate) const FETCH: &str = CODING_TOOLS[3];
pub(crate) const OTHER: &str = CODING_TOOLS[4];
pub(crate) const GUARD: &str = CODING_TOOLS[5];

pub(crate) struct AgentTools {
    project: Project,
    programs: Programs,
    settings: SourceSettings,
    definitions: std::sync::OnceLock<Arc<[Definition]>>,
}

/// The argument that says most about a call of `tool`, and one that may come with it.
pub(crate) fn arguments_of(tool: &str) -> (&'static str, &'static str) {
    match tool {
        SHELL | GUARD => ("command", "cwd"),
        WRITE | READ => ("path", "paths"),
        FETCH => ("url", "urls"),
        _ => ("name", "cwd"),
    }
}

fn definition(tool: &str) -> Definition {
    let description = match tool {
        SHELL => "A coding agent runs a shell command.",
        WRITE => "A coding agent writes or edits files.",
        READ => "A coding agent reads or searches files.",
        FETCH => "A coding agent fetches pages.",
        OTHER => "A coding agent calls one of its other tools, such as an MCP server's.",
        _ => "A program runs under `pawl guard`.",
    };
    let (first, second) = arguments_of(tool);
    let text = || Json::object([("type", "string".into())]);
    let more = if second == "cwd" { text() } else { Json::object([("type", "array".into()), ("items", text())]) };
    let schema = Json::object([
        ("type", "object".into()),
        ("properties", Json::object([(first, text()), (second, more)])),
        ("required", Json::Array(vec![first.into()])),
    ]);
    Definition::new(tool, description, schema)
}

impl AgentTools {
    pub(crate) fn new(project: &Project, programs: Programs) -> Self {
        let settings = SourceSettings {
            root: Some(project.folder().to_owned()),
            timeout: REPORT_WAIT_DEFAULT,
            by_caller: true,
            ..SourceSettings::new("the coding agent")
        };
        Self { project: project.clone(), programs, settings, definitions: Default::default() }
    }

    fn places(&self, cwd: Option<&str>) -> Places {
        let (machine, project) = (&self.project.machine, self.project.folder());
        let cwd = cwd.map_or(project.to_owned(), |cwd| project.join(cwd));
        let mut protected = pawl_hooks::settings_files(project, &machine.home, &|name| machine.variable(name));
        protected.extend(cwd.ancestors().chain(project.ancestors()).map(|folder| folder.join(FILE_NAME)));
        protected.extend(["pawl.lock", ".pawl"].map(|name| project.join(name)));
        protected.extend(std::env::current_exe());
        Places {
            project: project.to_owned(),
            cwd,
            home: machine.home.clone(),
            temporary: machine.temporary.clone(),
            state: machine.state.clone(),
            protected,
            environment: machine.variables.clone(),
        }
    }

    /// What the default policy makes of a call. Arguments that are not as the schema has them are the gate's to refuse.
    pub(crate) fn judge_call(&self, tool: &str, args: &Json) -> Judged {
        let (first, second) = arguments_of(tool);
        let subject = args.get(first).and_then(Json::as_str).unwrap_or_default();
        let others = args.get(second).map_or(&[][..], Json::items).iter().filter_map(Json::as_str);
        let subjects: Vec<_> = [subject].into_iter().chain(others.filter(|other| *other != subject)).collect();
        let places = self.places(args.get("cwd").and_then(Json::as_str));
        let judge = |subject: &&str| match tool {
            SHELL => pawl_shell::judge(subject, &places, &self.programs),
            WRITE => pawl_shell::judge_write(Path::new(subject), &places),
            READ => pawl_shell::judge_read(Path::new(subject), &places),
            FETCH => pawl_shell::judge_fetch(subject, &places),
            _ => unknown_program(),
        };
        let judgement = subjects.iter().rev().map(judge).max_by_key(|it| it.kind).unwrap_or_else(unknown_program);
        let Judgement { kind, rule, reason, .. } = judgement.clone();
        let (tier, reach) = match (tool, kind) {
            (_, Kind::Forbidden) => (Tier::Irreversible, Reach::Nothing),
            (READ | FETCH, _) | (SHELL, Kind::Reads) => (Tier::Read, Reach::Nothing),
            (WRITE, _) => {
                let paths = subjects.iter().map(|path| self.project.folder().join(path)).collect();
                (if kind == Kind::ChangesOutside { Tier::External } else { Tier::Reversible }, Reach::Paths(paths))
            }
            (_, Kind::ChangesOutside) => (Tier::Irreversible, Reach::Project),
            _ => (Tier::Reversible, Reach::Project),
        };
        let mut judged = Judged {
            tier,
            rule,
            is_forbidden: kind == Kind::Forbidden,
            waits: (kind == Kind::ChangesOutside).then(|| Refusal::new(Reason::OutsideProject, &reason)),
            ask: question(tool, &subjects, args.get("cwd").and_then(Json::as_str)),
            reach,
            project: None,
            destroys: None,
            background: judgement.background,
            runs_git: subject.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == "git"),
            beyond_undo: (tier == Tier::Irreversible).then(|| reason.clone()),
            not_covered: judgement.unknown_program.then(|| NOT_COVERED.to_owned()),
            why: reason,
        };
        if tier != Tier::Read && self.project.is_too_wide() {
            let why = self.project.why_too_wide();
            judged.waits = Some(Refusal::new(Reason::NotRestorable, why));
            if judged.reach == Reach::Project {
                let beyond = "It ran in the home folder, with no snapshot.".to_owned();
                (judged.tier, judged.reach, judged.beyond_undo) = (Tier::Irreversible, Reach::Nothing, Some(beyond));
            }
        } else if !judgement.destroys.is_empty() {
            judged.waits = judged.waits.or_else(|| self.would_end_hooks(&judgement, &places.protected));
            judged.destroys = Some(Box::new(move |path, tracking| may_destroy(&judgement, path, tracking)));
        }
        judged
    }

    /// `git clean` takes an agent's settings along if they are not tracked, and nothing after it would be guarded.
    fn would_end_hooks(&self, judgement: &Judgement, protected: &[PathBuf]) -> Option<Refusal> {
        let project = self.project.folder();
        let holds = |file: &Path, text: &str| {
            std::fs::read(file).is_ok_and(|bytes| bytes.windows(text.len()).any(|part| part == text.as_bytes()))
        };
        let in_folders =
            protected.iter().flat_map(|at| at.read_dir().into_iter().flatten().flatten()).map(|it| it.path());
        let files = protected.iter().cloned().chain(in_folders).filter(|file| file.is_file());
        let mut settings = files.filter_map(|file| Some(file.strip_prefix(project).ok()?.to_owned()));
        let lost = settings.find(|file| {
            !file.starts_with(".pawl")
                && file.extension().is_some_and(|ending| ending == "json" || ending == "js")
                && judgement.may_destroy_untracked(file)
                && holds(&project.join(file), "pawl")
                && !holds(&project.join(".git/index"), &file.to_string_lossy())
        })?;
        let why = format!(
            "It would remove {}, which holds Pawl's hooks and is not in Git. Commit that file, or install the hooks with \
             --user, and this will run unasked.",
            lost.display()
        );
        Some(Refusal::new(Reason::OutsideProject, why))
    }
}

fn unknown_program() -> Judgement {
    Judgement {
        kind: Kind::ChangesProject,
        rule: "unknown",
        reason: "Pawl does not know what it does, so it runs between two snapshots of the project.".to_owned(),
        unknown_program: true,
        background: false,
        destroys: Vec::new(),
    }
}

fn question(tool: &str, subjects: &[&str], cwd: Option<&str>) -> String {
    let (subject, place) = (cut(&subjects.join(", ")), cwd.map(|cwd| format!(" in {}", cut(cwd))).unwrap_or_default());
    match tool {
        SHELL => format!("Run `{subject}`{place}?"),
        WRITE => format!("Write {subject}?"),
        READ => format!("Read {subject}?"),
        FETCH => format!("Fetch {subject}?"),
        OTHER => format!("Call {subject}?"),
        _ => format!("Run `{subject}` under guard?"),
    }
}

#[async_trait]
impl Source for AgentTools {
    fn settings(&self) -> &SourceSettings {
        &self.settings
    }

    async fn definitions(&self) -> Result<Arc<[Definition]>, String> {
        Ok(self.definitions.get_or_init(|| CODING_TOOLS.map(definition).into()).clone())
    }

    fn judge(&self, tool: &str, args: &Json) -> Option<Judged> {
        Some(self.judge_call(tool, args))
    }

    async fn read(&self, read: Read) -> Outcome {
        Outcome::Unsent(format!("`{}` is a coding agent's own tool, which Pawl cannot call.", read.tool()))
    }

    async fn change(&self, grant: Grant) -> Outcome {
        Outcome::Unsent(format!("`{}` is a coding agent's own tool, which Pawl cannot call.", grant.tool()))
    }

    fn may_respell(&self) -> bool {
        false
    }

    fn is_pinned(&self) -> bool {
        false
    }
}
