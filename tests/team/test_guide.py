"""docs/guides/team.md, from an empty folder to its end."""

import json
import os
import re
import shlex

import slack
from playwright.sync_api import expect
from stack import REPLICAS, SOURCE, TOOLS, Team, guide_commands, image, instruction, run
from stage import eventually


class Guide(Team):
    def typed(self, commands):
        """Runs shell commands in the team's folder. `docker compose exec` runs its command as that replica would."""
        inside = self.inside("pawl-1")
        variables = shlex.join(f"{name}={value}" for name, value in inside["env"].items())
        user = f"setpriv --reuid {inside['user']} --regid {inside['group']} --clear-groups"
        there = f"cd {inside['cwd']}; {user} env -i {variables}"
        docker = f"""docker() (
            [ "$2" = exec ] || exit 0
            shift 2; more=()
            [ "$1" = --env ] && {{ more=("$2=${{!2}}"); shift 2; }}
            shift; {there} "${{more[@]}}" "$@"
        )"""
        script = f"{docker}\n. ./.env\n{self.on_loopback(commands)}"
        return run(
            "bash",
            "-ec",
            script,
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "CURL_CA_BUNDLE": image() / "pawl.crt"},
        )

    def test_from_nothing_to_an_approved_refund(self):
        self.start()
        self.typed(
            f"docker compose exec pawl-1 {shlex.join(self.services['pawl-1']['healthcheck']['test'][1:])}".replace(
                "127.0.0.1", "pawl-1"
            )
        )
        self.assertNotIn("warning", self.typed(*guide_commands("6.")))
        first = json.loads(self.typed(*guide_commands("7.")))
        self.assertEqual((first["state"], self.refunded()), ("proposed", []))
        self.assertIn("c_42", slack.words(self.message(first["id"], "Refund 180 on order A-1042?")))
        page, session = self.sign_in("sub-finance-1")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator("article .badge")).to_have_text("done")
        self.assertEqual(slack.buttons(self.message(first["id"], "It is done. Approved by first@example.com#")), {})

        [principal] = re.findall(
            r"```toml\n(\[principals.*?)```", (SOURCE / "docs/guides/team.md").read_text(), re.DOTALL
        )
        self.save(lambda settings: settings + principal)
        second = self.propose(300)
        self.assertEqual(self.press("U012AB3CDE", self.message(second), "Approve"), 200)
        self.message(second, "It is done. Approved by controller.")
        self.assertEqual(self.refunded(), [180, 300])

        watch, _, erase, rotate, _ = guide_commands("9.")
        self.assertIn("pawl_store_up 1", self.typed(watch))
        self.typed(erase)
        self.assertEqual([self.action(it)["args"] is None for it in (first["id"], second)], [True, False])
        waiting = self.propose(400)
        message = self.message(waiting)
        self.typed(rotate)
        self.restart(*REPLICAS)
        self.assertEqual(self.statuses(session), [401, 401])
        self.sign_in("sub-finance-1")
        self.press("U012AB3CDE", message, "Approve")
        self.message(waiting, "It is done.")
        self.assertEqual(self.refunded(), [180, 300, 400])
        self.typed(watch)

    def test_a_token_is_changed_with_no_gap_while_the_replicas_restart(self):
        self.start()
        old, new = self.env["BOT_TOKEN"], "n" * 48

        def restart_with(token, **variables):
            self.set(**variables)
            for name in ("pawl-1", "pawl-2"):
                self.stop(name)
                self.assertEqual({self.api(token, "/me")["name"] for _ in range(4)}, {"support-bot"})
                self.restart(name)

        waiting = self.propose(50)
        restart_with(old, BOT_NEXT_TOKEN=new)
        restart_with(new, BOT_TOKEN=new, BOT_NEXT_TOKEN="")
        self.api(old, "/me", status=401)
        self.approve(self.jwt("sub-lead"), waiting)
        eventually(lambda: self.api(new, f"/actions/{waiting}")["state"] == "done")
        self.assertEqual(self.refunded(), [50])

    def test_the_containerfile_passes_hadolint_and_agrees_with_the_compose_file(self):
        run(TOOLS / "venv/bin/hadolint", SOURCE / "Containerfile")
        self.assertNotEqual(int(instruction("USER").split(":")[0]), 0)
        [rust] = re.findall(r'rust-version = "(.*)"', (SOURCE / "Cargo.toml").read_text())
        self.assertIn(f"/rust:{rust}-", (SOURCE / "Containerfile").read_text())
        self.restart()
        for name in ("pawl-1", "pawl-2"):
            mounts = [(it["source"], it["target"], it.get("read_only")) for it in self.services[name]["volumes"]]
            home = instruction("WORKDIR")
            self.assertEqual(mounts, [(str(self.file.parent), home, True), (name, f"{home}/.pawl", None)])
        for mount in self.services["proxy"]["volumes"]:
            self.assertTrue(os.path.exists(mount["source"]), mount)
