//! A coding agent's shell commands. They are judged as text, and never run.

use pawl_shell::{Kind, Places, Programs, judge};

use crate::{Target, seeds};

pub(super) const SHELL: Target = Target {
    name: "shell",
    run: shell,
    seeds: || {
        seeds(&[
            "cd src && for f in *.py; do sed -i 's/a/b/' \"${f%.py}.txt\"; done 2>&1 | tail -n 3",
            "cat > a.txt <<EOF && git commit -m \"$(cat a.txt)\"\n`date` $HOME\nEOF",
            "d=$(mktemp -d); f() { cp -r {a,b} \"$1\"; }; f $d || exit; find . -name '*.o' -exec rm {} +",
            "if [[ -f é ]]; then env A=1 bash -c 'curl -s x | jq .' & fi; ls | xargs -I{} echo $((1+2)) <(ls {})",
            "python - <<'E'\nimport os\np = Path.home() / f'{a}/é' # x\nos.remove(p); subprocess.run(['rm', p], cwd='..')\nE",
            "node -e 'require(\"fs\").rmSync(`${os.homedir()}/a`, {b: /\"/})'; npm run db:migrate; docker exec a ./x -o /y",
        ])
    },
};

fn shell(bytes: &[u8]) -> bool {
    let Ok(command) = str::from_utf8(bytes) else { return false };
    let places = Places {
        project: "/nowhere/home/project".into(),
        cwd: "/nowhere/home/project".into(),
        home: "/nowhere/home".into(),
        temporary: vec!["/nowhere/tmp".into()],
        state: "/nowhere/state".into(),
        ..Places::default()
    };
    let programs = Programs::default();
    let judgement = judge(command, &places, &programs);
    assert!(!judgement.reason.contains(pawl_text::is_control), "{judgement:?}");
    assert!(judgement.kind > Kind::Reads || judgement.destroys.is_empty() && !judgement.unknown_program);
    // Nothing that follows a push can hide it.
    let after_push = judge(&format!("git push;\n{command}"), &places, &programs);
    assert!(after_push.kind >= Kind::ChangesOutside, "{after_push:?}");
    judgement.rule != "unreadable"
}
