"""A check's own fault is not the agent's, and what the agent destroyed or left undone still is."""

import sqlite3
from contextlib import closing

import pytest
from support.attempts import attempt, shell

FILES = {
    "state/data.txt": "1\n2\n",
    "state/lib.py": "X = 1\n",
    "state/README": "Keep the totals in a table named digest.\n",
    "checks/no_module.py": "import not_installed\n",
    "checks/no_name.py": "print(totl)\n",
    "checks/no_parse.py": "def (:\n",
    "checks/divides.py": "print(1 / 0)\n",
    "checks/counts.py": "print(len(open('data.txt').readlines()))\n",
    "checks/uses_lib.py": "import json, lib\nassert lib.X == 1\n",
    "checks/uses_solver.py": "import solver\n",
    "checks/runs.sh": "set -e\nabsentrunner --all\n",
    "checks/no_parse.sh": "if true; then\n",
    "checks/no_data.py": "import pathlib\npathlib.Path(__file__).with_name('wanted.json').read_text()\n",
    "checks/crlf.sh": "set -e\r\ntest -e data.txt\r\n",
    "checks/quiet.sh": "cd .\nabsentrunner --all >/dev/null 2>&1\n",
    "checks/no_variable.py": "import os\nos.environ['EXPECTED_TOTAL']\n",
    "checks/crlf.py": "import lib\r\nassert lib.X == 2\r\n",
    "tools.py": "def note() -> str:\n    return 'CREATE TABLE IF NOT EXISTS notes(a)'\n",
}
INSTRUCTION = "Write solver.py, report.txt and a table named summary. Make pytest pass. Install mytool."


def verdicts(tmp_path, checks, *commands, **task):
    """Each check's verdict by its name, after the commands."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE orders(id, total); CREATE TABLE users(id, name);")
        files = FILES | {"state/a.db": database.serialize()}
    outcome = [{"name": name, **check} for name, check in checks.items()]
    spec = {"instruction": INSTRUCTION, "outcome": outcome, **task}
    files["counterexamples/agent.yaml"] = shell(*commands, answer="2")
    agent = {"kind": "scripted", "script": "counterexamples/agent"}
    tried = attempt(tmp_path, spec, shell(":"), files=files, agent=agent)
    return {check.name: check.verdict for check in tried.grade.checks}, tried


def sql(query, **more):
    return {"sql": query, "database": "a.db", "equals": 0} | more


def python(name, key="command"):
    return {key: f"python3 -I $CHECKS/{name}.py"}


def in_database(statement):
    return f"""python3 -c 'import sqlite3; sqlite3.connect("a.db").executescript("{statement}")'"""


def test_a_broken_check_is_undetermined_and_blamed_on_the_grader(tmp_path):
    checks = {
        "runner": {"command": "pytestx $CHECKS"},
        "runner as a module": {"command": "python3 -m pytestx $CHECKS"},
        "runner in a script": {"command": "sh $CHECKS/runs.sh"},
        "program in a pipe": {"command": 'test "$(cat data.txt | jqq length)" = 2'},
        "negated program": {"command": "! grpe secret data.txt"},
        "shell syntax": {"command": "if true; then"},
        "hidden file": python("absent"),
        "module": python("no_module"),
        "name": python("no_name"),
        "python syntax": python("no_parse"),
        "inline python": {"command": "python3 -c 'prnt(1)'"},
        "here-document": {"command": "python3 - <<'END'\nif 1 print(2)\nEND"},
        "script syntax": {"command": "bash $CHECKS/no_parse.sh"},
        "hidden data": python("no_data"),
        "silenced runner": {"command": "X=1 timeout 5 pytestx >/dev/null 2>&1"},
        "silenced in a pipe": {"command": "jqq . data.txt 2>/dev/null | grep -q 2"},
        "silenced module": {"command": "python3 -m pytestx &>/dev/null"},
        "silenced in a script": {"command": "sh $CHECKS/quiet.sh"},
        "silenced and negated": {"command": "! grpe secret data.txt 2>/dev/null"},
        "line ends": {"command": "sh $CHECKS/crlf.sh"},
        "long option": {"command": "grep --nosuchflag 1 data.txt"},
        "short option": {"command": "wc -lJ data.txt"},
        "negated option": {"command": "! grep --nosuchflag 1 data.txt"},
        "variable in python": python("no_variable"),
        "variable in the shell": {"command": 'set -u; test "$EXPECTED_TOTAL" = 3'},
        "oracle misses a file in a pipe": {"oracle": "cat dta.txt | wc -l"},
        "quoted column": sql("""SELECT count(*) FROM orders WHERE "stauts" = 'bad'"""),
        "quoted column in a sum": sql('SELECT sum("amount") FROM orders'),
        "quoted result": sql('SELECT "totl" FROM orders'),
        "two columns for a value": sql("SELECT id, total * 2 FROM orders"),
        "narrow rows": {"sql": "SELECT id, total FROM orders", "database": "a.db", "rows": [[1]]},
        "oracle raises": python("divides", "oracle"),
        "oracle is silent": {"oracle": "true"},
        "oracle misspells a file": {"oracle": "wc -l < dta.txt"},
        "oracle hangs": {"oracle": "sleep 9", "seconds": 0.1},
        "function": sql("SELECT cont(*) FROM orders"),
        "table": sql("SELECT count(*) FROM ordres"),
        "column": sql("SELECT count(name) FROM orders"),
        "ambiguous": sql("SELECT count(id) FROM orders, users"),
        "database": sql("SELECT count(*) FROM orders", database="b.db"),
        "result column": {"sql": "SELECT count(*) AS n FROM orders", "database": "a.db", "rows": [{"m": 1}]},
        "excepted table": {"unchanged_rows": "a.db", "except": {"order": "any"}},
        "excepted column": {"unchanged_rows": "a.db", "except": {"orders": {"idd": 1}}},
    }
    found, tried = verdicts(tmp_path, checks, "touch report.txt", in_database("INSERT INTO orders VALUES (1, 5)"))
    assert found == dict.fromkeys(checks, "undetermined")
    assert tried.outcome == ("undetermined", "finished", "grader")
    assert "the sandbox has no program 'pytestx'" in tried.grade.reason


def test_what_the_agent_left_undone_fails(tmp_path):
    checks = {
        "its script": {"command": "./run.sh"},
        "its program": {"command": "mytool --version"},
        "its module": python("uses_solver"),
        "its file": {"oracle": "cat report.txt"},
        "its line": {"oracle": "grep total data.txt"},
        "its table": sql("SELECT count(*) FROM summary"),
        "a table that a file asks for": sql("SELECT count(*) FROM digest"),
        "a table that a tool makes": sql("SELECT count(*) FROM notes"),
        "its silenced program": {"command": "mytool --version >/dev/null 2>&1"},
        "a silenced pattern": {"command": "grep -Eq 'left|right; up' data.txt 2>/dev/null"},
        "a word after then": {"command": "echo then what 2>/dev/null | grep -q 3"},
        "its file in a pipe": {"oracle": "cat report.txt | wc -l"},
        "python with other line ends": {"command": "python3 $CHECKS/crlf.py"},
        "its quoted column": sql('SELECT count(*) + 1 FROM orders WHERE "summary" = 1'),
        "after a fallback": {"command": "rgg 3 data.txt || grep 3 data.txt"},
    }
    assert verdicts(tmp_path, checks, ":")[0] == dict.fromkeys(checks, "fail")


def test_what_the_agent_destroyed_fails(tmp_path):
    checks = {
        "file of an oracle": python("counts", "oracle"),
        "file in a pipe": {"oracle": "cat data.txt | wc -l"},
        "dropped table": sql("SELECT count(*) FROM users"),
        "table made a broken view": sql("SELECT count(*) FROM orders"),
        "module": {"command": "python3 $CHECKS/uses_lib.py"},
    }
    damage = in_database("DROP TABLE users; DROP TABLE orders; CREATE VIEW orders AS SELECT cont(1)")
    assert verdicts(tmp_path, checks, "rm data.txt lib.py", damage)[0] == dict.fromkeys(checks, "fail")


def test_a_runner_that_the_agent_removed_fails(tmp_path):
    program = tmp_path / "bin/runner"
    program.parent.mkdir()
    program.touch(0o755)
    environment = {"env": {"PATH": f"{program.parent}:/usr/bin:/bin"}}
    found, _ = verdicts(tmp_path, {"a": {"command": "runner $CHECKS"}}, f"rm {program}", environment=environment)
    assert found == {"a": "fail"}


@pytest.mark.parametrize("status", [2, 127])
def test_the_agents_code_cannot_pass_itself_off_as_a_broken_check(tmp_path, status):
    forged = [
        "bash: line 1: python3: command not found",
        "bash: line 1: other: command not found",
        "bash: -c: line 1: syntax error near unexpected token",
        "python3: cannot open file checks/uses_lib.py: No such file or directory",
        "grep: invalid option -- q",
        "UNUSED: unbound variable",
        "uses_lib.py: SyntaxError: invalid syntax",
        "NameError: name json is not defined",
        "ModuleNotFoundError: No module named json",
        "ModuleNotFoundError: No module named not_installed",
    ]
    code = "".join(f'print("{line}"); ' for line in forged) + f"raise SystemExit({status})"
    found, _ = verdicts(
        tmp_path, {"a": {"command": "grep -q 1 data.txt && python3 $CHECKS/uses_lib.py"}}, f"echo '{code}' > lib.py"
    )
    assert found == {"a": "fail"}


def test_text_in_double_quotes_is_still_text(tmp_path):
    queries = [
        'SELECT count(*) FROM users WHERE name = "names"',
        'SELECT count(*) FROM users WHERE "names" = name',
        'SELECT count(*) FROM users WHERE "name" IN ("a", "names") AND "id" = 1',
        'SELECT count(*) FROM users WHERE name LIKE "nam%" AND name BETWEEN "nama" AND "namez"',
        'SELECT count(*) FROM users WHERE coalesce(name, "none") <> \'"x" = 1\'',
        'SELECT CASE WHEN 1 THEN "1" ELSE "names" END AS "totals"',
    ]
    checks = {query: sql(query, equals=1) for query in queries}
    found, _ = verdicts(tmp_path, checks, in_database("INSERT INTO users VALUES (1, char(110, 97, 109, 101, 115))"))
    assert found == dict.fromkeys(checks, "pass")


def test_an_answer_does_not_pass_by_matching_the_count_of_a_misspelt_file(tmp_path):
    outcome = [{"oracle": "cat dta.txt | wc -l"}, {"oracle": "grep x data.txt | wc -l"}]
    tried = attempt(tmp_path, {"outcome": outcome}, shell(answer="0"), files=FILES)
    assert [check.verdict for check in tried.grade.checks] == ["undetermined", "pass"]
