"""What users write: commands and their options, and the keys of each kind of file."""

import json
import re
import subprocess

from shop_project import ROOT

COMMON = "Options of every command:"
AGENT = 'id = "a"\n{top}\n[reason]\nmodel = "ollama:none"\nshape = "pair"\n{reason}\n'
AGENT_TABLES = {
    "": AGENT.format(top="zzz = 1", reason=""),
    "reason": AGENT.format(top="", reason="zzz = 1"),
    "reason.judge": AGENT.format(top="", reason="judge.zzz = 1"),
    "act": AGENT.format(top="act.zzz = 1", reason=""),
} | {f"{name}[]": AGENT.format(top=name + " = [{ zzz = 1 }]", reason="") for name in ("gather", "label", "verify")}
CHECKS = 'checks.a.run = ["true"]\nprofiles.full = ["a"]\n'
CHECKS_TABLES = {
    "": "zzz = 1",
    "checks.*": "checks.a.zzz = 1",
    "profiles": "profiles.zzz = 1",
    "paths[]": "paths = [{ zzz = 1 }]",
}


def commands(facts, project, words=()):
    """Returns the commands that have none beneath them."""
    page, heading, leaves = project.run(*words, "-h").stdout, " ".join(["pawl", *words]), []
    for section in page.split("\n\n"):
        title, *lines = section.strip("\n").splitlines()
        if title.startswith("Usage:"):
            required = " ".join(re.findall(r"(?<= )(?:--\S+|<\S.*>\S*)", title))
            facts.add(heading, f"requires {re.sub('[A-Z_]+', 'VALUE', required) or 'nothing'}")
        elif title == "Commands:":
            for name in {line.split()[0] for line in lines} - {"help"}:
                leaves += commands(facts, project, (*words, name))
        elif title.endswith(":") and (title != COMMON or not words):
            for place, entry in enumerate(re.split(r"\n(?= {2,6}[-<\[])", "\n".join(lines)), 1):
                form = re.split(r"\s{2,}", entry.strip())[0]
                if title == "Arguments:":
                    names = [f"argument {place}" + ("..." if form.endswith("...") else "")]
                else:
                    names = [name + (" VALUE" if "<" in form else "") for name in re.findall(r"-[-\w]+", form)]
                facts.add(heading, *(name for name in names if name not in ("-h", "--help")))
                for values in re.findall(r"\[possible values: (.*?)\]", entry):
                    facts.add(heading, *(f"{names[-1]} = {value}" for value in values.split(", ")))
                # A default that is told in words may be reworded.
                facts.add(heading, *(f"{names[-1]} {x}" for x in re.findall(r"\[((?:default|env): \S+?)\]", entry)))
    return leaves or [heading]


def files(facts, project):
    # pawl-config's tests hold this schema to the keys that are read.
    facts.schema("pawl.toml", json.loads((ROOT / "docs/pawl.schema.json").read_text()))
    for table, text in AGENT_TABLES.items():
        project.write("stray.toml", text)
        keys = re.search(r"only (.*)\.", project.run("run", "stray.toml").stderr)[1]
        facts.add("agent file", *(f".{table}.{key}".replace("..", ".") for key in keys.split(", ")))
    subprocess.run(["git", "init", "-q"], cwd=project.folder, check=True)
    for table, text in CHECKS_TABLES.items():
        project.write("checks.toml", CHECKS + text)
        keys = re.findall(r"`(\w+)`", project.run("route").stderr.partition(" takes ")[2])
        facts.add("checks.toml", *(f".{table}.{key}".replace("..", ".") for key in keys))
    for name in ("observation", "report", "run"):
        facts.schema(f"the drill's {name}", project.pawl("drill", "schema", name), supplied=False)
    reasons = (ROOT / "crates/pawl-core/src/refusal.rs").read_text()
    facts.add("reasons", *re.findall(r'^    [A-Z]\w+ "(\w+)" "', reasons, re.MULTILINE))
