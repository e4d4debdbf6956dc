import json
import sys
from dataclasses import dataclass

import pytest
import yaml

from ppdata.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command in `tmp_path`. A dict among the arguments is given as a config file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def command(*arguments):
        words = []
        for argument in arguments:
            if isinstance(argument, dict):
                config = argument if "DataLoader" in argument else {"DataLoader": argument}
                (tmp_path / "given.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
            words += ["-c", "given.yaml"] if isinstance(argument, dict) else [str(argument)]
        with pytest.raises(SystemExit) as stopped:
            main(words)
        code, (out, err) = stopped.value.code, capsys.readouterr()
        return Outcome(1, out, err + code) if isinstance(code, str) else Outcome(code, out, err)

    return command
