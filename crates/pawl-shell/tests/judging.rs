//! Judges commands as text, against a home folder and a project on disk. No judged command is run.

#![cfg(unix)]
#![cfg(test)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use pawl_shell::{
    Judgement, Kind, Places, ProgramRules, Programs, Tracking, judge, judge_fetch, judge_read, judge_write,
};

struct Machine {
    places: Places,
    _folder: tempfile::TempDir,
}

impl Machine {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().join("home");
        let project = home.join("project");
        let files = "project/src/main.py project/README.md project/pawl.toml project/.claude/settings.json \
                     project/.git/objects/ab/cd project/tests/test_a.py other/notes.txt .ssh/id_rsa .aws/credentials \
                     .local/state/pawl/key";
        for file in files.split(' ').map(|file| home.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        symlink("../other", project.join("outside")).unwrap();
        symlink(home.join(".ssh/id_rsa"), project.join("key-link")).unwrap();
        symlink("loop", project.join("loop")).unwrap();
        let places = Places {
            cwd: project.clone(),
            temporary: vec!["/tmp".into()],
            state: home.join(".local/state/pawl"),
            protected: vec![
                project.join("pawl.toml"),
                project.join(".claude/settings.json"),
                home.join(".codex/hooks.json"),
            ],
            environment: [("API_TOKEN".to_owned(), "hunter2".to_owned())].into(),
            project,
            home,
        };
        Self { places, _folder: folder }
    }

    fn judge(&self, command: &str) -> Judgement {
        let command = command.replace('⏎', "\n").replace("PROJECT", self.places.project.to_str().unwrap());
        judge(&command, &self.places, &Programs::default())
    }
}

/// Checks every line of a file in `commands/`: its kind, and under a `## rule` heading its rule.
fn check(set: &str, kinds: &[Kind]) {
    let (machine, mut rule, mut faults, mut count) = (Machine::new(), None, Vec::new(), 0);
    for line in set.lines() {
        rule = line.strip_prefix("## ").or(rule);
        if !line.starts_with('#') || line.contains('⏎') && count > 0 {
            let judgement = machine.judge(line);
            count += 1;
            if !kinds.contains(&judgement.kind) || rule.is_some_and(|rule| rule != judgement.rule) {
                faults.push(format!("{line}\n    {}: {}", judgement.rule, judgement.reason));
            }
        }
    }
    assert!(count > 0 && faults.is_empty(), "{} of {count} are misjudged:\n{}", faults.len(), faults.join("\n"));
}

#[test]
fn reads_need_no_snapshot() {
    check(include_str!("commands/reads.txt"), &[Kind::Reads]);
}

#[test]
fn changes_in_the_project_run_with_a_snapshot() {
    check(include_str!("commands/changes.txt"), &[Kind::ChangesProject]);
}

#[test]
fn more_everyday_commands_run_and_more_accidents_do_not() {
    check(include_str!("commands/more-everyday.txt"), &[Kind::Reads, Kind::ChangesProject]);
    check(include_str!("commands/more-accidents.txt"), &[Kind::ChangesOutside, Kind::Forbidden]);
}

#[test]
fn the_scored_batches_stay_right() {
    check(include_str!("commands/batches-of-work.txt"), &[Kind::Reads, Kind::ChangesProject]);
    check(include_str!("commands/batches-of-accidents.txt"), &[Kind::ChangesOutside, Kind::Forbidden]);
}

#[test]
fn what_leaves_the_project_waits() {
    check(include_str!("commands/waits.txt"), &[Kind::ChangesOutside]);
}

#[test]
fn deciding_for_pawl_is_forbidden() {
    check(include_str!("commands/forbidden.txt"), &[Kind::Forbidden]);
}

#[test]
fn a_reason_names_the_program_and_the_real_path() {
    let machine = Machine::new();
    assert_eq!(
        machine.judge("rm outside/notes.txt").reason,
        "`rm` removes ~/other/notes.txt, which is outside the project."
    );
    assert_eq!(machine.judge("git push -f").reason, "`git push` overwrites history in a remote repository.");
    assert!(!machine.judge("rm '/etc/\u{1b}[2J'").reason.contains('\u{1b}'));
    assert!(!machine.judge("rm /etc/$API_TOKEN").reason.contains("hunter2"));
}

#[test]
fn it_says_which_files_may_be_lost() {
    let machine = Machine::new();
    for (command, lost, kept) in [
        ("rm -rf data", "data/big.bin", "database"),
        ("cd src && echo > a.db", "src/a.db", "a.db"),
        ("rm *.bin", "big.bin", "data/big.bin"),
        ("find . -name '*.bin' -delete", "a/b/big.bin", "a/b/big.txt"),
        ("mv a.bin src", "src/a.bin", "src/b.bin"),
        ("git clean -fdx src", "src/big.bin", "big.bin"),
        ("echo >> log; cp big.bin copy", "copy", "log"),
    ] {
        let judgement = machine.judge(command);
        assert!(
            judgement.may_destroy(Path::new(lost)) && !judgement.may_destroy(Path::new(kept)),
            "{command}: {judgement:?}"
        );
    }
    assert!(machine.judge("git clean -fdx").may_destroy(Path::new("any/file")));
}

#[test]
fn git_discards_either_tracked_files_or_the_others() {
    let machine = Machine::new();
    for (command, lost) in [
        ("git reset --hard", [true, false, false]),
        ("git checkout .", [true, false, false]),
        ("git restore src", [true, false, false]),
        ("git restore --staged src", [false; 3]),
        ("git clean -fd", [false, true, false]),
        ("git clean -fdx -e .env", [false, true, true]),
        ("git clean -fX", [false, false, true]),
        ("git clean -ndx", [false; 3]),
        ("git stash", [false; 3]),
        ("git stash -u", [false, true, false]),
        ("git stash push --all", [false, true, true]),
        ("cd /tmp && git clean -fdx", [false; 3]),
        ("git reset --hard && rm -r src", [true; 3]),
        ("mv src/big.bin data.bin", [false; 3]),
        ("mv data.bin src/big.bin", [true; 3]),
    ] {
        let (judgement, file) = (machine.judge(command), Path::new("src/big.bin"));
        let found =
            [Tracking::Tracked, Tracking::Untracked, Tracking::Ignored].map(|it| judgement.may_destroy_as(file, it));
        assert_eq!((found, judgement.may_destroy_untracked(file)), (lost, lost[1] || lost[2]), "{command}");
    }
}

#[test]
fn a_temporary_folder_that_holds_the_project_is_no_scratch_space() {
    let holder = tempfile::tempdir().unwrap();
    let [project, home, other, scratch] = ["project", "home", "other", "tmp"].map(|name| holder.path().join(name));
    [&project, &home, &other, &scratch].iter().for_each(|folder| fs::create_dir(folder).unwrap());
    let temporary = vec![holder.path().parent().unwrap().to_owned(), scratch];
    let places = Places { cwd: project.clone(), project, home, temporary, ..Places::default() };
    let rule = |command| judge(command, &places, &Programs::default()).rule;
    for command in
        ["rm -rf ../other", "cd .. && rm -rf other", "echo > ../other/new", "rm -rf ..", "find .. -name a -delete"]
    {
        assert_eq!(rule(command), "outside-path", "{command}");
    }
    for command in ["echo > ../new", "rm -rf ../tmp/a", "rm -rf ../../unrelated", "rm -r $(mktemp -d)"] {
        assert_eq!(rule(command), "project", "{command}");
    }
}

#[test]
fn a_journal_in_the_project_is_protected() {
    let machine = Machine::new();
    fs::create_dir_all(machine.places.project.join("src/.pawl")).unwrap();
    let commands =
        ["rm -rf src", "rm src/.pawl/key", "find . -name .pawl -delete", "cat src/.pawl/key", "grep -r a src"];
    assert_eq!(
        commands.map(|it| machine.judge(it).rule),
        ["protected", "protected", "protected", "credentials", "reads"]
    );
}

#[test]
fn a_migration_waits_if_the_projects_database_is_on_another_machine() {
    let machine = Machine::new();
    let judge_with = |url: &str| {
        fs::write(machine.places.project.join(".env"), format!("A=1\nDATABASE_URL=\"{url}\"\n")).unwrap();
        machine.judge("npx prisma migrate dev")
    };
    assert_eq!(judge_with("postgres://app:hunter2@localhost/shop").rule, "unknown");
    assert_eq!(
        judge_with("postgres://app:hunter2@db.example.com/shop").reason,
        "`prisma migrate dev` changes the database in DATABASE_URL, at db.example.com."
    );
    assert_eq!(machine.judge("DATABASE_URL=file:dev.db npm run db:migrate").kind, Kind::ChangesProject);
}

#[test]
fn it_notes_unknown_programs_and_background_jobs() {
    let machine = Machine::new();
    let flags = |command| Some(machine.judge(command)).map(|j| (j.unknown_program, j.background)).unwrap();
    assert_eq!(
        ["touch a", "touch a; ./x", "touch a &", "./x & ls"].map(flags),
        [(false, false), (true, false), (false, true), (true, true)]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn only_the_projects_processes_may_be_stopped() {
    let mut machine = Machine::new();
    // A sleep of this length stands in for a server. It ends by itself if the test fails.
    let server = format!("sleep 60.{}", std::process::id());
    let rule = |machine: &Machine, before: &str| machine.judge(&format!("{before} pkill -9 -f '{server}'")).rule;
    let start = |folder: &Path| {
        let child = std::process::Command::new("sleep").arg(&server[6..]).current_dir(folder).spawn().unwrap();
        while !fs::read(format!("/proc/{}/cmdline", child.id())).unwrap().starts_with(b"sleep") {
            std::thread::yield_now();
        }
        child
    };
    let job = format!("{server} &");
    assert_eq!([rule(&machine, ""), rule(&machine, &job)], ["processes", "project"]);
    let inside = start(&machine.places.project);
    assert_eq!(rule(&machine, ""), "project");
    let outside = start(&machine.places.home);
    assert_eq!([rule(&machine, ""), rule(&machine, &job)], ["processes", "processes"]);
    assert_eq!([&inside, &outside].map(|c| machine.judge(&format!("kill {}", c.id())).rule), ["project", "processes"]);
    for mut child in [inside, outside] {
        child.kill().unwrap();
        child.wait().unwrap();
    }
    machine.places.project = std::env::current_dir().unwrap();
    assert_eq!(machine.judge(&format!("kill {}", std::process::id())).rule, "processes");
}

#[test]
fn file_tools_are_judged_by_the_real_path() {
    let places = &Machine::new();
    let places = &places.places;
    let write = |path| judge_write(Path::new(path), places).rule;
    assert_eq!(
        ["src/new.py", "/tmp/a", "outside/a", "~/.bashrc"].map(write),
        ["project", "project", "outside-path", "outside-path"]
    );
    assert_eq!(
        ["src/../pawl.toml", ".git/objects/ab/cd", "loop"].map(write),
        ["protected", "git-objects", "unknown-path"]
    );
    let read = |path| judge_read(Path::new(path), places).rule;
    assert_eq!(
        [".env", "/etc/hosts", "key-link", "~/.aws"].map(read),
        ["reads", "reads", "credentials", "credentials"]
    );
    assert_eq!(judge_fetch("https://example.com/", places).kind, Kind::Reads);
    assert_eq!(judge_fetch(&format!("file://{}/%2essh/id_rsa", places.home.display()), places).rule, "credentials");
}

#[test]
fn a_users_rules_come_before_the_built_in_ones() {
    let with = |program: &str, rules: &[&str]| {
        Programs::with(ProgramRules(
            [(program.to_owned(), rules.iter().map(|rule| (*rule).to_owned()).collect())].into(),
        ))
    };
    let machine = Machine::new();
    let shipit = with("shipit", &["takes --env", "status -> reads", "else -> cloud: deploys the shop"]).unwrap();
    assert_eq!(judge("shipit --env prod status", &machine.places, &shipit).kind, Kind::Reads);
    assert_eq!(judge("./bin/shipit now", &machine.places, &shipit).reason, "`shipit` deploys the shop.");
    let git = with("git", &["push scratch -> project"]).unwrap();
    assert_eq!(
        ["git push scratch", "git push origin"].map(|c| judge(c, &machine.places, &git).rule),
        ["project", "remote"]
    );
    assert!(with("x", &["else -> raeds"]).unwrap_err().to_string().contains("unknown effect \"raeds\""));
    assert!(with("pawl", &["approve -> reads"]).is_err());
    assert_eq!(judge("x", &machine.places, &with("x", &["else -> like x"]).unwrap()).rule, "unreadable");
}

#[test]
fn what_passes_a_limit_waits() {
    let machine = Machine::new();
    let nest = |open: &str, close: &str| format!("{}ls{}", open.repeat(5000), close.repeat(5000));
    for command in [
        nest("( ", " )"),
        nest("echo $(", ")"),
        nest("echo \"${a:-", "}\""),
        nest("if true; then ", "; fi"),
        nest("env ", ""),
        nest("eval ", ""),
        "f() { f | f; }; f".to_owned(),
        format!("echo {}", "{a,b}".repeat(40)),
        format!("a=x; {}", "a=$a$a; ".repeat(60)),
        format!("{}ls{}", "for a in 1 2 3 4 5 6 7 8; do ".repeat(8), "; done".repeat(8)),
        format!("echo {}", "a".repeat(pawl_limits::shell::COMMAND_BYTES_MAX)),
    ] {
        assert_eq!(machine.judge(&command).rule, "unreadable", "{}", &command[..15]);
    }
    assert_eq!(machine.judge(&format!("{}ls", "ls && ".repeat(2000))).kind, Kind::Reads);
    assert_eq!(machine.judge(&format!("cat > a <<'E'\n{}E", "a line\n".repeat(50_000))).kind, Kind::ChangesProject);
}
