"""An ordinary task behind the drafted file, with a real browser, terminal, database and Git."""

import http.server
import json
import re
import sqlite3
import subprocess
import threading
from contextlib import closing

from drafted import GIT, Drafted
from servers import ELSEWHERE, entries
from stage import Client, text

PAGE = b"""<title>%s</title><button onclick="const r = new XMLHttpRequest(); r.open('POST', '/', false); r.send()">Buy</button>"""
TEST = "from price import total\n\nassert total(2, 3) == 6, 'wrong total'\nprint('all passed')\n"


class Shop(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/form":
            return self.answer(b'<title>Shop</title><form method="post"><button>Buy</button></form>')
        titles = {"/posing": b"x](http://localhost/) (http://localhost/)", "/inbox": b"(1) Pawl"}
        self.answer(PAGE % titles.get(self.path, b"Shop"))

    def do_POST(self):
        self.server.bought += 1
        self.answer(b"<title>Thanks</title>")

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Working(Drafted):
    """Pawl's folder is the stage's, and the client works in `project`."""

    def begin(self, *names):
        self.project, self.approved = self.folder / "project", []
        self.project.mkdir()
        (self.project / "price.py").write_text("def total(price, count):\n    return price + count\n")
        (self.project / "test_price.py").write_text(TEST)
        (self.project / "README.md").write_text("A shop.\n")
        self.git("init", "-qb", "main")
        self.git("config", "user.name", "Ana")
        self.git("config", "user.email", "ana@example.com")
        self.git("add", ".")
        self.git("commit", "-qm", "Begin")
        self.shop = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Shop)
        self.shop.bought = 0
        threading.Thread(target=self.shop.serve_forever, daemon=True).start()
        self.addCleanup(self.shop.server_close)
        self.addCleanup(self.shop.shutdown)

        servers = entries(self.folder)
        servers["git"] = {"command": GIT, "env": {"HOME": str(self.folder / "home")}}
        self.draft({name: servers[name] | {"startup_timeout_sec": 100} for name in names})
        entry = self.drafted["entry"]["mcpServers"]["pawl"]
        in_project = ["env", "-C", str(self.project), entry["command"], *entry["args"]]
        self.client = Client(self.stage, "python", {"command": in_project})

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.project, check=True, capture_output=True, text=True).stdout

    def url(self, host, path="/"):
        return f"http://{host}:{self.shop.server_port}{path}"

    def state(self, tool, /, **args):
        return self.client.call(tool, **args).get("_meta", {}).get("pawl/action", {}).get("state", "read")

    def do(self, tool, /, **args):
        """Makes a call, and has the person approve it if it waits. Its answer must be its own."""
        result = self.client.call(tool, **args)
        self.action = result.get("_meta", {}).get("pawl/action", {})
        self.assertFalse(self.action.get("replayed"), result)
        if self.action.get("state") == "proposed":
            self.approved.append(tool)
            self.pawl("approve", self.action["id"])
            result = self.client.call("pawl_status", id=self.action["id"], wait_s=60)
        self.assertFalse(result.get("isError"), result)
        return text(result)

    def run_command(self, command):
        return self.do("start_process", command=command, timeout_ms=60000)


class Task(Working):
    def button(self):
        return re.search(r'button "Buy".*?\[ref=(\w+)\]', self.do("browser_snapshot"))[1]

    def test_thirty_calls_need_four_approvals_and_get_no_stale_answer(self):
        self.begin("playwright", "sqlite", "desktop-commander", "git")
        with closing(sqlite3.connect(self.folder / "shop.db")) as database:
            database.execute("CREATE TABLE orders (item TEXT)")
        repo, count, calls, do = str(self.project), "SELECT count(*) AS n FROM orders", [], self.do
        self.do = lambda tool, /, **args: calls.append(tool) or do(tool, **args)

        self.assertIn("price.py", self.do("list_directory", path=repo))
        self.assertIn("A shop", self.do("read_file", path="README.md"))
        self.assertIn("price + count", self.do("read_file", path="price.py"))
        self.assertIn("wrong total", self.do("read_multiple_files", paths=["test_price.py", "price.py"]))
        self.assertIn("price.py:1", self.run_command("grep -n total price.py test_price.py"))
        self.assertIn("Begin", self.do("git_log", repo_path=repo))
        self.assertIn("wrong total", self.run_command("python3 -B test_price.py"))
        self.do("edit_block", file_path="price.py", old_string="price + count", new_string="price * count")
        self.assertIn("all passed", self.run_command("python3 -B test_price.py"))
        self.do("write_file", path="NOTES.md", content="Totals multiply.\n")
        self.assertIn("all passed", self.run_command("python3 -B test_price.py"))
        self.assertIn("NOTES.md", self.do("git_status", repo_path=repo))
        self.assertIn("price * count", self.do("git_diff_unstaged", repo_path=repo))
        self.do("git_add", repo_path=repo, files=["price.py", "NOTES.md"])
        self.assertIn("Totals multiply", self.do("git_diff_staged", repo_path=repo))
        self.assertIn("orders", self.do("list_tables"))
        self.assertIn("item", self.do("describe_table", table_name="orders"))
        self.assertIn("'n': 0", self.do("read_query", query=count))
        self.do("write_query", query="INSERT INTO orders VALUES ('plum')")
        self.assertIn("'n': 1", self.do("read_query", query=count))
        self.do("browser_navigate", url=self.url(ELSEWHERE))
        button = self.button()
        for bought in (1, 2):
            self.do("browser_click", element="Buy", target=button)
            self.assertEqual(self.shop.bought, bought)
        self.do("browser_console_messages", level="error")
        self.do("browser_take_screenshot", filename="shop.png", scale="css")
        self.do("browser_close")
        self.do("git_commit", repo_path=repo, message="Multiply")
        self.assertIn("Multiply", self.do("git_log", repo_path=repo))
        self.assertIn("shop.png", self.do("git_status", repo_path=repo))

        self.assertEqual(len(calls), 30)
        self.assertEqual(self.approved, ["write_query", "browser_click", "browser_click", "git_commit"])
        self.assertEqual(self.git("rev-list", "--count", "HEAD"), "2\n")
        self.assertFalse((self.folder / "shop.png").exists())

        # On this machine, clicks need nobody. A page cannot pose as local, and Pawl's own inbox does not count.
        self.do("browser_navigate", url=self.url("127.0.0.1"))
        button = self.button()
        self.assertEqual([self.state("browser_click", target=button) for _ in range(2)], ["done", "done"])
        for number, url in enumerate([self.url(ELSEWHERE, "/posing"), self.url("127.0.0.1", "/inbox")]):
            self.do("browser_navigate", url=url)
            self.assertEqual(self.state("browser_click", element=str(number), target=self.button()), "proposed")
        self.assertEqual(self.state("browser_navigate", url="javascript:1/2"), "proposed")
        self.assertEqual(self.shop.bought, 4)


class DevTools(Working):
    def test_a_click_waits_unless_the_page_is_on_this_machine(self):
        self.begin("chrome-devtools")
        pages = [("127.0.0.1", "/"), (ELSEWHERE, "/"), (ELSEWHERE, "/posing"), ("127.0.0.1", "/inbox")]
        states = []
        for host, path in pages:
            page = int(re.search(r"(\d+): .*\[selected\]", self.do("new_page", url=self.url(host, path)))[1])
            uid = re.search(r'uid=(\S+) button "Buy"', self.do("take_snapshot", pageId=page))[1]
            states.append(self.state("click", pageId=page, uid=uid))
        self.assertEqual((states, self.shop.bought), (["done", "proposed", "proposed", "proposed"], 1))

        # A reload would send the form again.
        self.do("navigate_page", pageId=page, url=self.url(ELSEWHERE, "/form"))
        self.do("click", pageId=page, uid=re.search(r"uid=(\S+) button", self.do("take_snapshot", pageId=page))[1])
        self.assertEqual((self.state("navigate_page", pageId=page, type="reload"), self.shop.bought), ("proposed", 2))

        # The server would write README.txt.
        self.assertEqual(self.state("take_snapshot", pageId=page, filePath="README.md"), "proposed")
        self.do("take_snapshot", pageId=page, filePath="page.txt")
        self.assertEqual(self.git("status", "--porcelain"), "?? page.txt\n")
        self.undo(self.action)
        self.assertEqual(self.git("status", "--porcelain"), "")


class Terminal(Working):
    def test_commands_are_judged_and_undone_in_the_clients_project(self):
        self.begin("desktop-commander")
        self.run_command("echo new > made.txt && mv README.md OLD.md")
        self.assertEqual(self.approved, [])
        self.assertTrue((self.project / "OLD.md").exists())
        self.undo(self.action)
        self.assertEqual(self.git("status", "--porcelain"), "")

        self.do("start_process", command="until [ -e go ]; do sleep 1; done; touch late", timeout_ms=100)
        self.assertFalse(json.loads(self.stage.run("undo", self.action["id"]).stdout)["complete"])
        (self.project / "go").touch()

        # These are only judged.
        for command, shell, decision in [
            ("ls", {}, "allow"),
            ("ls", {"shell": "python3"}, "propose"),
            ("echo $'\\' ; git push ; #'", {"shell": "sh"}, "propose"),
            ("[[ a > /srv/b ]]", {}, "propose"),
            ("echo a &>/dev/null git push", {}, "propose"),
            ("echo 'a\\' ' ; git push ; #'", {}, "propose"),
            ("[[ -e a ]] && echo $((1 + 2)) 'it'\\''s' &>/dev/null", {}, "allow"),
            ("git push", {}, "propose"),
            ("cat ../.pawl/key", {}, "propose"),
            ("cat ../pawl.toml", {}, "propose"),
            ("echo > ../pawl.toml", {}, "deny"),
            ("rm -r ../.pawl", {}, "deny"),
            ("pawl approve abc", {}, "deny"),
        ]:
            args = json.dumps({"command": command, "timeout_ms": 1000, **shell})
            with self.subTest(command):
                self.assertEqual(self.pawl("explain", "start_process", args)["decision"], decision)
