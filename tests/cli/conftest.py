import json
import shlex

import pytest

from fastsvm.cli import main


class Shell:
    """Runs `fastsvm ...` in this process, and keeps what it printed in `out` and `err`."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, code=0):
        actual = main(shlex.split(line))
        self.out, self.err = self._capsys.readouterr()
        assert actual == code, self.err
        return self.out

    def json(self, line, code=0):
        return json.loads(self(line + " --json", code))

    def error(self, line, code=1):
        assert self(line, code) == ""
        assert self.err.startswith("fastsvm: error: ")
        assert self.err.count("\n") == 1
        return self.err


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)
