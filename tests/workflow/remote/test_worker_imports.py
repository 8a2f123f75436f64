import ast
import sys

from shelftune.workflow.remote.job import MODULES, PACKAGE
from worker_packages import worker_packages


def imports(statements):
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def test_what_runs_on_the_box_imports_only_its_packages():
    """Our modules are followed wherever they are imported. A library counts at a module's top."""
    files = (file for package in worker_packages().values() for file in package.files)
    allowed = {file.parts[0].partition(".")[0] for file in files} | sys.stdlib_module_names
    entries = [f"shelftune.{name}" for name in (*MODULES.values(), "workflow.remote.worker")]
    waiting, seen, lacking = [*entries, *(f"{name}.__main__" for name in entries)], set(), {}
    while waiting:
        stem = PACKAGE.parent.joinpath(*waiting.pop().split("."))
        for path in {stem.with_suffix(".py"), stem / "__init__.py"} - seen:
            if path.is_file():
                seen.add(path)
                tree = ast.parse(path.read_bytes())
                waiting += [
                    name for name in imports(ast.walk(tree)) if name.startswith("shelftune")
                ]
                libraries = {name.partition(".")[0] for name in imports(tree.body)}
                lacking |= dict.fromkeys(libraries - allowed - {"shelftune"}, str(path))
    assert PACKAGE / "publish/recompute.py" in seen
    assert lacking.keys() <= {"triton"}, lacking  # It comes with a GPU's torch.
