"""The packages in the folder $PACKAGES install with no network and no scripts, and run the README's samples.

The release workflow runs this file on each system.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path

from scratch import ROOT, WINDOWS, ScratchTest, sample

PACKAGES = Path(os.environ["PACKAGES"]).resolve()
# ELF, Mach-O and PE.
NATIVE = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ")


class Installed(ScratchTest):
    def test_the_wheel(self):
        [wheel] = PACKAGES.glob("pawl_boundary-*.whl")
        python, pawl = self.pip_install("--no-index", wheel)
        self.assertTrue(pawl.read_bytes().startswith(NATIVE))
        self.assertTrue(list(self.folder.glob("venv/**/site-packages/pawl/py.typed")))
        if sys.platform == "linux":
            needed = max(map(int, re.findall(r"GLIBC_2\.(\d+)", self.call("objdump", "-p", pawl))))
            self.assertIn(f"-manylinux_2_{needed}_", wheel.name)

        (self.folder / "sample.py").write_text(sample("python"), encoding="utf-8")
        self.check_sample(pawl, python, "sample.py")

    def test_the_npm_tarballs(self):
        tarballs = sorted(PACKAGES.glob("*.tgz"))
        for tarball in tarballs:
            with tarfile.open(tarball) as archive:
                self.assertFalse(
                    json.load(archive.extractfile("package/package.json")).keys() & {"scripts", "dependencies"}
                )
        (self.folder / "package.json").write_text('{"type": "module"}')
        self.call(shutil.which("npm"), "install", "--offline", "--ignore-scripts", "--cache", "empty-cache", *tarballs)
        pawl = self.folder / "node_modules/.bin" / ("pawl.cmd" if WINDOWS else "pawl")
        self.call(pawl, "no-such-command", codes=(2,))

        # The compiler checks the sample against the installed types.
        (self.folder / "sample.ts").write_text(sample("ts"), encoding="utf-8")
        tsc = ROOT / "packages/typescript/node_modules/typescript/bin/tsc"
        self.call("node", tsc, "--strict", "--module", "nodenext", "--target", "es2022", "sample.ts")
        self.check_sample(pawl, "node", "sample.js")
        if not WINDOWS:
            self.check_signals_reach_pawl(pawl)
            self.check_hooks_skip_node(pawl)

    def check_hooks_skip_node(self, pawl):
        with tempfile.TemporaryDirectory() as home:
            self.env = {"PATH": self.env["PATH"], "HOME": home}
            self.call(pawl, "hook", "install", "claude")
        [native] = self.folder.glob("node_modules/pawl-boundary-*/bin/pawl")
        self.assertIn(str(native), (self.folder / ".claude/settings.json").read_text())

    def check_signals_reach_pawl(self, pawl):
        (self.folder / "pawl.toml").touch()
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(
            [pawl, "serve", "--listen", "127.0.0.1:0"], cwd=self.folder, env=self.env, **streams
        ) as serve:
            self.assertTrue(any(b"listening" in line for line in serve.stdout))
            serve.send_signal(signal.SIGTERM)
            serve.communicate(timeout=60)
        self.assertEqual(serve.returncode, 0)


if __name__ == "__main__":
    unittest.main()
