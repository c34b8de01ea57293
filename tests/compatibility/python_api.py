"""The Python package's public names and parameters. They are read from its source, so no framework need be installed."""

import ast

from shop_project import ROOT

PACKAGE = ROOT / "packages/python/pawl"


def read(facts):
    modules = {file.stem: ast.parse(file.read_text()).body for file in PACKAGE.glob("*.py")}
    defined = {node.name: node for body in modules.values() for node in body if hasattr(node, "name")}
    for stem, body in modules.items():
        module = "pawl" if stem == "__init__" else f"pawl.{stem}"
        listed = [
            node.value for node in body if isinstance(node, ast.Assign) and ast.unparse(node.targets) == "__all__"
        ]
        own = defined | {node.name: node for node in body if hasattr(node, "name")}
        for name in ast.literal_eval(listed[0]) if listed else ():
            facts.add(f"{module}.{name}", "exists")
            describe(facts, f"{module}.{name}", own.get(name))


def describe(facts, heading, node):
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        facts.add(heading, "is async" if isinstance(node, ast.AsyncFunctionDef) else "is plain")
        by_place = [it.arg for it in node.args.posonlyargs + node.args.args if it.arg not in ("self", "cls")]
        facts.add(heading, *(f"field {name} at {place}" for place, name in enumerate(by_place)))
        facts.add(
            heading,
            *(f"field {it.arg}" for it in node.args.args + node.args.kwonlyargs if it.arg not in ("self", "cls")),
        )
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        if isinstance(member, ast.AnnAssign):
            facts.add(heading, f"field {member.target.id}")
        elif getattr(member, "name", "_") == "__init__":
            describe(facts, heading, member)
        elif not getattr(member, "name", "_").startswith("_"):
            describe(facts, f"{heading}.{member.name}", member)
