"""Any client with any server: each generation and transport of one, through Pawl, to each of the other."""

import itertools
import unittest

from stage import Client, Stage, until

SERVERS = list(itertools.product(("stdio", "http"), ("session", "stateless")))


class Scenario:
    @classmethod
    def setUpClass(cls):
        stage = cls.enterClassContext(Stage())
        cls.prefixes = [f"{transport}_{generation}_" for transport, generation in SERVERS]
        stage.configure(
            "\n".join(
                f'[servers.{prefix}]\n{stage.fixture(*server)}\nprefix = "{prefix}"\ntrust_annotations = true'
                for prefix, server in zip(cls.prefixes, SERVERS, strict=True)
            )
        )
        cls.client = Client(stage, cls.name, stage.door(cls.transport))
        wanted = {prefix + "test_simple_text" for prefix in cls.prefixes}
        until(lambda: wanted <= {tool["name"] for tool in cls.client.do("tools")}, "every server")

    def each(self, check):
        for prefix in self.prefixes:
            with self.subTest(prefix):
                self.client.heard.clear()
                check(prefix)

    def test_progress(self):
        def check(prefix):
            self.client.says(prefix + "test_tool_with_progress")
            self.assertEqual(
                [params["progress"] for params in self.client.hears("notifications/progress")], [0, 50, 100]
            )

        self.each(check)

    def test_logs(self):
        def check(prefix):
            self.client.says(prefix + "test_tool_with_logging")
            self.assertEqual(len(self.client.hears("notifications/message")), 3)

        self.each(check)

    def test_sampling(self):
        self.each(lambda prefix: self.assertIn("a sample", self.client.says(prefix + "test_sampling", prompt="hello")))

    def test_two_rounds_of_elicitation(self):
        def check(prefix):
            self.assertIn("a name", self.client.says(prefix + "test_input_required_result_multi_round"))
            self.assertEqual(len(self.client.hears("elicitation/create")), 2)

        self.each(check)

    def test_a_prompt_that_elicits(self):
        def check(prefix):
            self.assertTrue(self.client.do("prompt", prefix + "test_input_required_result_prompt", {})["messages"])
            self.assertEqual(len(self.client.hears("elicitation/create")), 1)

        self.each(check)

    def test_an_argument_that_is_mirrored_in_a_header(self):
        self.each(lambda prefix: self.assertEqual(self.client.says(prefix + "test_headers", region=" é "), "mirrored"))

    def test_a_resource_from_a_template(self):
        self.assertEqual(
            self.client.do("read", "test://template/7/data")["contents"][0]["text"], "test://template/7/data"
        )


for name, transport in itertools.product(("typescript2", "typescript2_stateless"), ("stdio", "http")):
    title = f"{name}_{transport}"
    globals()[title] = type(title, (Scenario, unittest.TestCase), {"name": name, "transport": transport})
