import re
from pathlib import Path


def test_the_python_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(Path(__file__).parents[1])
    (example,) = re.findall(r"```python\n(.*?)```", Path("docs/python.md").read_text(), re.DOTALL)
    exec(example, {})
    assert "radius_m" in capsys.readouterr().out
