"""Each dependency has a licence that Pawl can be shipped under, and each that a crate names is one that it uses."""

import json
import re
import subprocess
import sys
from pathlib import Path

PERMISSIVE = {
    "0BSD",
    "Apache-2.0",
    "Apache-2.0 WITH LLVM-exception",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "CC0-1.0",
    "CDLA-Permissive-2.0",
    "ISC",
    "MIT",
    "MIT-0",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
}


def allowed(expression):
    """Evaluates an SPDX expression, innermost brackets first. Old manifests write `/` for OR."""

    def flat(text):
        return any(all(name.strip() in PERMISSIVE for name in both.split(" AND ")) for both in re.split(" OR |/", text))

    while (inner := re.search(r"\(([^()]*)\)", expression)) is not None:
        expression = expression.replace(inner[0], "MIT" if flat(inner[1]) else "other")
    return flat(expression)


def source(files):
    """Their text, and that of the files that they take from elsewhere."""
    whole = ""
    for file in files:
        text = file.read_text()
        whole += text
        for taken in (file.parent / path for path in re.findall(r'#\[path = "(.*?)"\]', text)):
            modules = taken.rglob("*.rs") if taken.is_dir() else [taken]
            whole += "".join(module.read_text() for module in modules)
    return whole


def unused(package):
    own = source((Path(package["manifest_path"]).parent / "src").rglob("*.rs"))
    tested = source({file for target in package["targets"] for file in Path(target["src_path"]).parent.rglob("*.rs")})
    for dependency in package["dependencies"]:
        name = (dependency["rename"] or dependency["name"]).replace("-", "_")
        if not re.search(rf"\b{name}(::|!)", tested if dependency["kind"] else own):
            yield dependency["name"]


def main():
    assert allowed("(MIT OR GPL-3.0) AND ISC") and not allowed("MIT AND (GPL-3.0 OR MPL-2.0)") and not allowed("")
    command = ["cargo", "metadata", "--format-version=1", "--locked", "--all-features"]
    metadata = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    faults = []
    for package in metadata["packages"]:
        if not allowed(package["license"] or ""):
            faults.append(f"{package['name']} {package['version']} is under {package['license']}.")
        if package["id"] in metadata["workspace_members"]:
            faults += [f"{package['name']} does not use {name}." for name in unused(package)]
    print("\n".join(faults) or f"All {len(metadata['packages'])} packages have a permissive licence.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
