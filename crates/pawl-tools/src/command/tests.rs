use std::fs;
use std::net::{TcpListener, UdpSocket};

use tempfile::TempDir;

use super::confine::{Plan, Support};
use super::*;

const PATIENCE: Duration = Duration::from_secs(120);
/// For tests that are not about confinement, so that they hold on any kernel.
const ANYWHERE: &str = "allow_unconfined = ['write', 'network']";

/// A folder with `work`, `other/kept`, and an own file `pawl.toml`.
struct Scene(TempDir);

fn scene() -> Scene {
    let folder = TempDir::new().unwrap();
    ["work", "other"].iter().for_each(|name| fs::create_dir(folder.path().join(name)).unwrap());
    ["other/kept", "pawl.toml"].iter().for_each(|name| fs::write(folder.path().join(name), "mine").unwrap());
    Scene(folder)
}

impl Scene {
    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn program(&self, table: &str) -> Result<Program, SettingError> {
        let own_files = ["pawl.toml", "state/key"].map(|name| self.path(name));
        let expand = |text: &str| Ok(text.replace("${TOKEN}", "{{args.x}}"));
        let around = Environment { own_files: &own_files, expand: &expand, ..Environment::new(self.0.path()) };
        Program::read(&toml::from_str(table).unwrap(), &mut Reader::new(&around, &["args"], None))
    }

    async fn run(&self, table: &str, x: &str) -> (&'static str, String) {
        let args = Json::object([("x", Json::parse(x, 8).unwrap())]);
        let program = self.program(&format!("{table}\n{ANYWHERE}")).unwrap();
        state(program.run(&Scope::default().with("args", &args), PATIENCE).await)
    }

    /// Waits for the process whose id the command wrote to `work/pid` to be gone.
    async fn sees_it_end(&self) {
        let stat = format!("/proc/{}/stat", fs::read_to_string(self.path("work/pid")).unwrap().trim());
        until(|| fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z "))).await;
    }
}

async fn until(holds: impl Fn() -> bool) {
    let deadline = Deadline::after(PATIENCE);
    while !holds() {
        assert!(!deadline.passed());
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

fn state(outcome: Outcome) -> (&'static str, String) {
    match outcome {
        Outcome::Done(answer) => ("done", result::text(&answer)),
        Outcome::InputRequired(asked) => ("proposed", asked.question.clone()),
        Outcome::Failed(answer) | Outcome::Rejected(answer) => ("failed", result::text(&answer)),
        Outcome::Unsent(why) => ("unsent", why),
        Outcome::Unknown(why) => ("unknown", why),
    }
}

fn shell(script: &str) -> String {
    format!("run = ['sh', '-c', {script:?}]\nwrite = ['work']")
}

#[tokio::test]
async fn a_value_is_one_argument_and_a_list_is_several() {
    let (scene, table) = (scene(), "run = ['printf', '<%s>', '{{args.x}}']");
    assert_eq!(scene.run(table, r#""a b; $(c) * {{1}}\n""#).await, ("done", "<a b; $(c) * {{1}}\n>".into()));
    assert_eq!(scene.run(table, r#"["a b", "", 9007199254740993]"#).await.1, "<a b><><9007199254740993>");
    for x in ["null", "{}", "[[]]", r#""a\u0000b""#] {
        assert_eq!(scene.run(table, x).await.0, "unsent", "{x}");
    }
}

#[tokio::test]
async fn a_value_becomes_an_option_only_where_that_is_meant() {
    let scene = scene();
    for (rest, x, expected) in [
        ("'{{args.x}}']", r#""-f""#, "unsent"),
        ("'{{args.x}}']", "-1", "unsent"),
        ("'{{args.x}}']", r#"["a", "-f"]"#, "unsent"),
        ("'{{args.x}}.txt', '--']", r#""-f""#, "unsent"),
        ("'{{\"\"}}{{args.x}}']", r#""-f""#, "unsent"),
        ("'--', '{{args.x}}']", r#""-f""#, "done"),
        ("'--name={{args.x}}']", r#""-f""#, "done"),
        ("'{{args.x}}']\nallow_options = true", r#""-f""#, "done"),
    ] {
        assert_eq!(scene.run(&format!("run = ['printf', '%s', {rest}"), x).await.0, expected, "{rest} {x}");
    }
}

#[tokio::test]
async fn the_environment_is_clean_and_its_values_stay_literal() {
    let (_, listed) = scene().run("run = ['env']\nenv = { A = '${TOKEN}', B = '{{args.x}}' }", r#""${TOKEN}""#).await;
    let is_base = |line: &&str| BASE_ENV.iter().chain(&["TMPDIR"]).any(|name| line.split('=').next() == Some(name));
    assert_eq!(listed.lines().filter(|line| !is_base(line)).collect::<Vec<_>>(), ["A={{args.x}}", "B=${TOKEN}"]);
    let scratch = listed.lines().find_map(|line| line.strip_prefix("TMPDIR=")).unwrap();
    assert!(!Path::new(scratch).exists());
}

#[tokio::test]
async fn how_it_ends_decides_the_state() {
    let scene = scene();
    assert_eq!(scene.run(&shell("echo a; echo b >&2"), "1").await, ("done", "a\n\nStandard error:\nb\n".into()));
    let failed = scene.run(&shell("echo no >&2; exit 3"), "1").await;
    assert_eq!(failed, ("failed", "`sh` exited with status 3.\nStandard error:\nno\n".into()));
    assert_eq!(scene.run(&shell("kill -KILL $$"), "1").await.0, "unknown");
    let (absent, why) = scene.run("run = ['./absent']", "1").await;
    assert!(absent == "unsent" && why.contains("Install it"), "{why}");
    let late = scene.program(&format!("{}\n{ANYWHERE}", shell("echo > work/late"))).unwrap();
    assert_eq!(state(late.run(&Scope::default(), Duration::ZERO).await).0, "unsent");
    assert!(!scene.path("work/late").exists());
}

#[tokio::test]
async fn long_input_and_output_neither_block_nor_grow_without_bound() {
    let x = format!("{:?}", "x".repeat(3 << 20));
    let (done, text) = scene().run("run = ['cat']\nstdin = '{{args.x}}'", &x).await;
    assert_eq!((done, text.trim_start_matches('x')), ("done", "…\n[2097152 more bytes were not kept]"));
    assert_eq!(scene().run("run = ['true']\nstdin = '{{args.x}}'", &x).await.0, "done");
    assert_eq!(scene().run("run = ['cat']", "1").await, ("done", String::new()));
}

const LEAVES_A_CHILD: &str = "sleep 1000 & echo $! > work/new; mv work/new work/pid";

#[tokio::test]
async fn the_whole_group_ends_when_the_command_exits_is_cancelled_or_runs_out_of_time() {
    let exits = scene();
    assert_eq!(exits.run(&shell(LEAVES_A_CHILD), "1").await.0, "done");
    exits.sees_it_end().await;

    for cancel in [true, false] {
        let scene = scene();
        let table = shell(&format!("{LEAVES_A_CHILD}; trap '' TERM; wait"));
        let mut run = Box::pin(scene.run(&table, "1"));
        tokio::select! {
            ended = &mut run => panic!("{ended:?}"),
            () = until(|| scene.path("work/pid").exists()) => {}
        }
        if cancel {
            drop(run);
        } else {
            tokio::time::pause();
            assert!(matches!(run.await, ("unknown", why) if why.contains("ran out of time")));
            tokio::time::resume();
        }
        scene.sees_it_end().await;
    }
}

/// Whether `script` succeeds when confined as `table` says. Where the kernel cannot, it sees the refusal instead.
async fn confined(scene: &Scene, table: &str) -> Option<bool> {
    let (state, text) = state(scene.program(table).unwrap().run(&Scope::default(), PATIENCE).await);
    let support = linux::support();
    assert_eq!(state == "unsent", support.write.is_err() || support.network.is_err(), "{text}");
    assert!(state != "unsent" || text.contains("allow_unconfined"), "{text}");
    (state != "unsent").then_some(state == "done")
}

#[tokio::test]
async fn it_writes_only_where_it_is_declared_to() {
    let scene = scene();
    std::os::unix::fs::symlink("../other", scene.path("work/link")).unwrap();
    let allowed = "mkdir work/d && echo a > work/d/f && mv work/d/f work/f && : > work/f && rm -r work/d \
                   && cat other/kept > /dev/null && echo a > $TMPDIR/f && echo a > /dev/stdout";
    assert_ne!(confined(&scene, &shell(allowed)).await, Some(false));
    for script in [
        "echo a > other/new",
        "echo a >> other/kept",
        ": > other/kept",
        "rm other/kept",
        "mv other/kept work/",
        "mkdir other/d",
        "echo a > work/link/kept",
        "ln other/kept work/hard",
        "python3 -c 'import os; os.truncate(\"other/kept\", 0)'",
    ] {
        assert_ne!(confined(&scene, &shell(script)).await, Some(true), "{script}");
    }
    assert_eq!(fs::read_dir(scene.path("other")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(scene.path("other/kept")).unwrap(), "mine");
    // Pawl itself is not confined by having started it.
    fs::write(scene.path("other/new"), "a").unwrap();
    let one_file = "run = ['sh', '-c', 'echo b > other/new && ! echo b > other/kept']\nwrite = ['other/new']";
    assert_ne!(confined(&scene, one_file).await, Some(false));
}

#[tokio::test]
async fn it_reaches_the_network_only_if_it_is_declared_to() {
    let (scene, tcp, udp) =
        (scene(), TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    for network in [false, true] {
        for (kind, address) in [("STREAM", tcp.local_addr()), ("DGRAM", udp.local_addr())] {
            let port = address.unwrap().port();
            let script = format!(
                "from socket import *; s = socket(type=SOCK_{kind}); s.connect(('127.0.0.1', {port})); s.send(b'x')"
            );
            let table = format!("run = ['python3', '-c', {script:?}]\nnetwork = {network}");
            let Some(succeeded) = confined(&scene, &table).await else { continue };
            assert_eq!(succeeded, network, "{kind}");
            let arrived = || if kind == "STREAM" { tcp.accept().is_ok() } else { udp.recv(&mut [0]).is_ok() };
            if network { until(arrived).await } else { assert!(!arrived()) }
        }
    }
}

#[test]
fn what_a_kernel_cannot_enforce_is_refused_unless_it_is_waived_by_name() {
    let scene = scene();
    let lacking = Support { write: Err("too old".into()), network: Err("too old".into()) };
    let plan =
        |rest: &str| scene.program(&format!("run = ['true']\n{rest}")).unwrap().confinement.unwrap().plan_for(&lacking);
    assert!(plan("").unwrap_err().contains("`write` cannot be enforced: too old"));
    assert!(plan("allow_unconfined = ['network']").unwrap_err().contains("add \"write\""));
    assert!(plan("allow_unconfined = ['write']").unwrap_err().contains("add \"network\""));
    assert_eq!(plan(ANYWHERE), Ok(Plan { write: None, secrets: Vec::new(), network: true }));
    assert_eq!(
        plan("allow_unconfined = ['write']\nnetwork = true"),
        Ok(Plan { write: None, secrets: Vec::new(), network: true })
    );
    let able = Support { write: Ok(()), network: Ok(()) };
    let waived = scene.program(&format!("run = ['true']\n{ANYWHERE}")).unwrap().confinement.unwrap();
    assert_eq!(waived.plan_for(&able), Ok(Plan { write: Some(Vec::new()), secrets: Vec::new(), network: false }));
}

#[tokio::test]
async fn a_setting_that_cannot_work_is_refused() {
    let scene = scene();
    for (table, key, cause) in [
        ("run = []", "run", "empty"),
        ("run = ['ls {{args.x}}']", "run", "cannot choose the program"),
        ("run = ['true']\nenv.'A=B' = ''", "env.A=B", "not a variable's name"),
        ("run = ['true']\nwrite = ['.']", "write", "pawl.toml, one of Pawl's own files"),
        ("run = ['true']\nwrite = ['work/..']", "write", "Pawl's own files"),
        ("run = ['true']\nwrite = ['state']", "write", "Pawl's own files"),
    ] {
        let error = scene.program(table).err().expect(table);
        assert!(error.key == key && error.why.contains(cause), "{table}: {error:?}");
    }
    assert!(scene.program("run = ['true']\ncwd = 'none'").unwrap().ready().unwrap_err().contains("not a folder"));
    let program = scene.program("run = ['true']\nwrite = ['work/out']").unwrap();
    assert!(program.ready().unwrap_err().contains("Make it first"));
    std::os::unix::fs::symlink("..", scene.path("work/out")).unwrap();
    assert!(
        matches!(state(program.run(&Scope::default(), PATIENCE).await), ("unsent", why) if why.contains("own files"))
    );
}

#[tokio::test]
async fn a_place_that_has_become_a_link_is_not_followed() {
    let scene = scene();
    std::fs::create_dir(scene.path("work/out")).unwrap();
    let programs = ["work/out", "work/out/", "work/out/kept"]
        .map(|place| scene.program(&format!("run = ['rm', 'work/out/kept']\nwrite = ['{place}']")).unwrap());
    std::fs::remove_dir(scene.path("work/out")).unwrap();
    std::os::unix::fs::symlink("../other", scene.path("work/out")).unwrap();
    for program in programs {
        let (state, why) = state(program.run(&Scope::default(), PATIENCE).await);
        assert!(state == "unsent" && why.contains("through the link"), "{why}");
    }
    assert!(scene.path("other/kept").exists());
}
