"""`pip install git+URL` of what is committed. With $PAWL, that binary is taken for cargo's. Without it, pip compiles one."""

import os
import tarfile

from scratch import ROOT, ScratchTest, sample


class FromGit(ScratchTest):
    def test_pip_installs_it(self):
        # A repository of its own, since git cannot fetch from every kind of clone.
        repository = self.folder / "repository"
        self.call("git", "-C", ROOT, "archive", "--output", self.folder / "head.tar", "HEAD")
        with tarfile.open(self.folder / "head.tar") as archive:
            archive.extractall(repository)
        git = ("git", "-C", repository, "-c", "user.name=CI", "-c", "user.email=ci@example.com")
        for command in (["init"], ["add", "--force", "."], ["commit", "--no-gpg-sign", "-m", "Ship"]):
            self.call(*git, *command)

        # Packing a debug build would otherwise take longer than all the rest.
        variables = {"MATURIN_PEP517_ARGS": "--profile dev --compression-method stored"}
        if "PAWL" in os.environ:
            variables |= {"PAWL": os.environ["PAWL"], "CARGO": str(ROOT / "packages/prebuilt-cargo")}
        python, pawl = self.pip_install(f"git+{repository.as_uri()}", **variables)

        (self.folder / "sample.py").write_text(sample("python"))
        self.check_sample(pawl, python, "sample.py")
