import json

from drafted import MEMORY, Drafted


def entity(name, *observations):
    return {"name": name, "entityType": "thing", "observations": list(observations)}


def relation(source, target):
    return {"from": source, "to": target, "relationType": "knows"}


# `c` has a relation, but does not exist yet.
ENTITIES, RELATIONS = [entity("a", "z", "y"), entity("b", "x")], [relation("a", "b"), relation("b", "c")]
# Each has a part that is already so, which its undo must leave alone.
CHANGES = {
    "create_entities": {"entities": [entity("a", "other"), entity("c", "w")]},
    "create_relations": {"relations": [relation("a", "b"), relation("b", "a")]},
    "add_observations": {"observations": [{"entityName": "a", "contents": ["z", "new"]}]},
    "delete_observations": {"deletions": [{"entityName": name, "observations": ["z", "never"]} for name in "aq"]},
    "delete_relations": {"relations": [relation("a", "b"), relation("q", "r")]},
    "delete_entities": {"entityNames": ["b", "q"]},
}


class Memory(Drafted):
    def setUp(self):
        super().setUp()
        self.file = self.folder / "memory.jsonl"
        rows = [{"type": "entity"} | row for row in ENTITIES] + [{"type": "relation"} | row for row in RELATIONS]
        self.file.write_text("\n".join(map(json.dumps, rows)))
        self.original = self.graph()
        self.draft({"memory": {"command": MEMORY, "env": {"MEMORY_FILE_PATH": str(self.file)}}})

    def graph(self):
        """What the server has stored, whatever the order."""
        rows = map(json.loads, self.file.read_text().splitlines())
        return sorted(json.dumps(row | {"observations": sorted(row.get("observations", []))}) for row in rows)

    def test_each_read_changes_nothing(self):
        self.assert_all_known()
        reads = {"read_graph": {}, "search_nodes": {"query": "x"}, "open_nodes": {"names": ["a"]}}
        self.assertEqual(set(reads), self.tools_of_tier("read"))
        agent, stored = self.agent(), self.file.read_bytes()
        for tool, args in reads.items():
            self.assertIn("knows", agent.says(tool, **args))
        self.assertEqual(self.file.read_bytes(), stored)

    def test_each_change_is_undone(self):
        self.assertEqual(set(CHANGES), self.tools_of_tier("reversible"))
        agent = self.agent()
        for tool, args in CHANGES.items():
            with self.subTest(tool):
                action = self.change(agent, tool, **args)
                self.assertNotEqual(self.graph(), self.original)
                self.assertTrue(self.change(agent, tool, **args)["replayed"])
                self.undo(action)
                self.assertEqual(self.graph(), self.original)

    def test_all_are_undone_together_in_either_order(self):
        agent = self.agent()
        for changes in (CHANGES.items(), reversed(CHANGES.items())):
            for tool, args in changes:
                self.change(agent, tool, **args)
            self.undo_all()
            self.assertEqual(self.graph(), self.original)

    def test_later_work_conflicts_only_where_it_would_be_lost(self):
        agent = self.agent()
        made = {name: self.change(agent, "create_entities", entities=[entity(name)]) for name in "mno"}
        self.change(agent, "add_observations", observations=[{"entityName": "m", "contents": ["later"]}])
        self.change(agent, "create_relations", relations=[relation("a", "n")])
        later = self.graph()
        self.undo(made["m"], code=1)
        self.undo(made["n"], code=1)
        self.assertEqual(self.graph(), later)
        self.undo(made["o"])
        self.assertEqual(self.graph(), [row for row in later if '"name": "o"' not in row])


class SwitchedOff(Drafted):
    def test_a_change_whose_undo_is_switched_off_waits(self) -> None:
        file = self.folder / "memory.jsonl"
        server = {"command": MEMORY, "env": {"MEMORY_FILE_PATH": str(file)}, "disabledTools": ["delete_entities"]}
        self.draft({"memory": server})
        tools = {tool["name"]: tool for tool in self.pawl("tools")}
        self.assertNotIn("delete_entities", tools)
        self.assertEqual(tools["create_relations"]["tier"], "reversible")
        self.pawl("check")
        self.pawl("call", "create_entities", json.dumps({"entities": ENTITIES}), code=3)
        self.assertFalse(file.exists())
